/* What the tests of src/image share. */
#pragma once

#include <ftw.h>
#include <glib.h>
#include <stdio.h>

static inline int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                               G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *place)
{
    return remove(path);
}

static inline void remove_folder(void *path)
{
    g_assert_no_errno(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
    g_free(path);
}

/* A new folder that lasts as long as the running test. */
static inline const char *test_folder(void)
{
    char *path = g_dir_make_tmp("test-image-XXXXXX", NULL);
    g_assert_nonnull(path);
    g_test_queue_destroy(remove_folder, path);
    return path;
}

static inline void assert_says(const GError *error, const char *pattern)
{
    if (!g_regex_match_simple(pattern, error->message, 0, 0))
        g_error("no \"%s\" in: %s", pattern, error->message);
}
