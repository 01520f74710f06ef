#include "sandbox/mounts.h"

#include <errno.h>

#include "base/paths.h"
#include "base/text.h"
#include "wire/protocol.h"

enum {
    MOUNTS_MAX = 64
};

static void mount_clear(void *mount)
{
    g_free(((Mount *)mount)->source);
    g_free(((Mount *)mount)->destination);
}

GArray *mounts_new(void)
{
    GArray *mounts = g_array_new(false, false, sizeof(Mount));
    g_array_set_clear_func(mounts, mount_clear);
    return mounts;
}

bool read_mounts(const Field *field, json_t *value, void *member, GError **error)
{
    static const Field fields[] = {
        FIELD(Mount, source, read_string, .required = true),
        FIELD(Mount, destination, read_string, .required = true),
        FIELD(Mount, read_only, read_bool),
        {0},
    };
    if (!json_is_array(value))
        return fail_type("a list", value, error);
    if (json_array_size(value) > (field->max ? (size_t)field->max : MOUNTS_MAX))
        return fail(error, ERROR_TOO_LARGE, "more than %d", MOUNTS_MAX);
    GArray *mounts = *(GArray **)member = mounts_new();
    for (size_t i = 0; i < json_array_size(value); i++) {
        g_array_append_vals(mounts, &(Mount){.read_only = true}, 1);
        if (!fields_read(fields, json_array_get(value, i), &g_array_index(mounts, Mount, i), error))
            return fail_prefix(error, "item %zu: ", i + 1);
    }
    return true;
}

json_t *mounts_to_json(const GArray *mounts)
{
    json_t *list = json_array();
    for (unsigned i = 0; mounts && i < mounts->len; i++) {
        const Mount *mount = &g_array_index(mounts, Mount, i);
        json_array_append_new(list,
                              json_pack("{s:o, s:o, s:b}", "source", json_from_text(mount->source),
                                        "destination", json_from_text(mount->destination),
                                        "read_only", mount->read_only));
    }
    return list;
}

static bool is_in_the_kernels(const char *path)
{
    return path_is_within(path, "/proc") || path_is_within(path, "/sys");
}

static bool resolve_source(Mount *mount, const char *home, GError **error)
{
    if (!g_path_is_absolute(mount->source))
        return fail(error, ERROR_INVALID, "that is not an absolute path");
    g_autofree char *source = realpath(mount->source, NULL);
    if (!source)
        return fail(error, ERROR_INVALID, "%s", g_strerror(errno));
    if (path_is_within(source, home))
        return fail(error, ERROR_INVALID, "it lies in HUTCH_HOME, which controls every sandbox");
    /* The home itself is covered, but a folder between could be renamed, and the home replaced. */
    g_autofree char *above_home = g_path_get_dirname(home);
    if (!mount->read_only && path_is_within(above_home, source) && !g_str_equal(above_home, source))
        return fail(
            error, ERROR_INVALID,
            "HUTCH_HOME lies below it, and could be replaced; mount it read-only, or mount less");
    if (is_in_the_kernels(source) || g_str_equal(source, "/"))
        return fail(error, ERROR_INVALID, "it would show the host's processes or kernel");
    text_replace(&mount->source, source);
    return true;
}

static bool resolve_destination(Mount *mount, GError **error)
{
    if (!g_path_is_absolute(mount->destination))
        return fail(error, ERROR_INVALID, "its destination \"%s\" is not an absolute path",
                    mount->destination);
    /* From the root, as two leading slashes would otherwise stay. */
    g_autofree char *destination =
        g_canonicalize_filename(g_path_skip_root(mount->destination), "/");
    if (g_str_equal(destination, "/") || is_in_the_kernels(destination) ||
        path_is_within(destination, "/dev") || path_is_within(destination, GUEST_FOLDER))
        return fail(error, ERROR_INVALID, "the sandbox needs %s for itself", destination);
    text_replace(&mount->destination, destination);
    return true;
}

static int by_destination(const void *a, const void *b)
{
    return strcmp(((const Mount *)a)->destination, ((const Mount *)b)->destination);
}

bool mounts_resolve(GArray *mounts, const char *home, GError **error)
{
    if (!mounts)
        return true;
    for (unsigned i = 0; i < mounts->len; i++) {
        Mount *mount = &g_array_index(mounts, Mount, i);
        if (!resolve_source(mount, home, error) || !resolve_destination(mount, error))
            return fail_prefix(error, "cannot mount %s: ", mount->source);
    }
    g_array_sort(mounts, by_destination);
    for (unsigned i = 1; i < mounts->len; i++)
        if (by_destination(&g_array_index(mounts, Mount, i - 1),
                           &g_array_index(mounts, Mount, i)) == 0)
            return fail(error, ERROR_INVALID, "two mounts have the destination %s",
                        g_array_index(mounts, Mount, i).destination);
    return true;
}
