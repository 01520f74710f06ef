#include "tool/scratch.h"

enum {
    KEPT_FILES = 31,
    KEPT_BYTES = 48 << 20,
    REMOVED_MAX = 64, /* in one call */
    KEEP_MS = 60000,
};

static int newest_first(const void *a, const void *b)
{
    double first = json_real_value(json_object_get(*(json_t *const *)a, "modified"));
    double second = json_real_value(json_object_get(*(json_t *const *)b, "modified"));
    return (first < second) - (first > second);
}

static void trim(const Call *call, Wait wait)
{
    const char *folder = call->session->scratch;
    json_auto_t *entries = files_list(call->sandbox, (FileRequest){.path = folder}, wait, NULL);
    g_autoptr(GPtrArray) results = g_ptr_array_new();
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry)
        if (g_str_has_prefix(json_get_string(entry, "name"), "result-"))
            g_ptr_array_add(results, entry);
    g_ptr_array_sort(results, newest_first);

    uint64_t total = 0;
    for (unsigned i = 0, removed = 0; i < results->len && removed < REMOVED_MAX; i++) {
        total += (uint64_t)json_integer_value(json_object_get(results->pdata[i], "size"));
        if (i < KEPT_FILES && total <= KEPT_BYTES)
            continue;
        g_autofree char *path =
            g_build_filename(folder, json_get_string(results->pdata[i], "name"), NULL);
        files_change(call->sandbox, REQUEST_REMOVE, (FileRequest){.path = path}, wait, NULL);
        removed++;
    }
}

bool scratch_keep(const Call *call, const char *path, const void *data, size_t size, GError **error)
{
    Wait wait = wait_at_most(call->wait, KEEP_MS);
    trim(call, wait);
    return files_write(call->sandbox, (FileRequest){.path = path}, data, size, wait, error);
}

bool scratch_holds(const Call *call, const char *path)
{
    g_autofree char *start = g_strconcat(call->session->scratch, "/result-", NULL);
    return g_str_has_prefix(path, start);
}
