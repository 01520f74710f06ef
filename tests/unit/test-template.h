/* What the tests of templates share: a scratch folder, with built-ins of its own, as the working
 * directory. The template under test is project/t.toml. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "template/template.h"
#include "tree/tree.h"
#include "wire/fd.h"

static inline void put_bytes(const char *path, const void *data, size_t size)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_assert_no_errno(g_mkdir_with_parents(folder, 0755));
    /* In place, so that the inode stays the same. */
    auto_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    g_assert_cmpint(write(fd, data, size), ==, size);
}

static inline void put(const char *path, const char *text)
{
    put_bytes(path, text, strlen(text));
}

static inline Template *try_load(const char *reference, const char *image, GError **error)
{
    g_autofree char *builtins = g_canonicalize_filename("builtins", NULL);
    g_autofree char *path = reference && g_str_has_prefix(reference, "project")
                                ? g_canonicalize_filename(reference, NULL)
                                : g_strdup(reference);
    return template_load(builtins, path, image, error);
}

static inline Template *load(const char *reference, const char *image)
{
    g_autoptr(GError) error = NULL;
    Template *template = try_load(reference, image, &error);
    g_assert_no_error(error);
    return template;
}

static inline Template *load_text(const char *text)
{
    put("project/t.toml", text);
    return load("project/t.toml", NULL);
}

/* `pattern` may have * in it. */
static inline void assert_failure(const GError *error, ErrorKind kind, const char *pattern)
{
    if (!error || !g_pattern_match_simple(pattern, error->message))
        g_error("expected \"%s\", got \"%s\"", pattern, error ? error->message : "success");
    g_assert_error(error, HUTCH_ERROR, (int)kind);
}

static inline void enter_scratch(char **folder, G_GNUC_UNUSED const void *data)
{
    *folder = g_dir_make_tmp("hutch-template-XXXXXX", NULL);
    g_assert_no_errno(chdir(*folder));
    put("builtins/coding.toml", "installation = 'debian'\ndescription = 'Python'\n"
                                "workdir = '/workspace'\ncommand_shell = '/bin/bash'\n"
                                "[env]\nLANG = 'C.UTF-8'\n[resources]\nmemory = '1GiB'\n"
                                "[setup]\nscript = 'coding.sh'\n");
    put("builtins/coding.sh", "apt-get install python3\n");
    put("builtins/host.toml", "installation = 'host'\n");
    put("builtins/gnome.toml", "user = 'ga'\n[capabilities.desktop]\nwidth = 1280\n");
    put("builtins/vr/opensaber.toml", "extends = 'gnome'\n[controls.vr]\nprovider = 'monado'\n");
    put("project/install.sh", "#!/bin/sh\necho hi\n");
}

static inline void leave_scratch(char **folder, G_GNUC_UNUSED const void *data)
{
    g_assert_no_errno(chdir("/"));
    g_assert_true(tree_remove(AT_FDCWD, *folder));
    g_free(*folder);
}

static inline void run_in_scratch(G_GNUC_UNUSED char **folder, const void *test)
{
    ((void (*)(void))test)();
}

static inline void add_test(const char *name, void (*test)(void))
{
    g_test_add(name, char *, test, enter_scratch, run_in_scratch, leave_scratch);
}
