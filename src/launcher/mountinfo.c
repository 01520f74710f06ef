#include "launcher/mountinfo.h"

#include <unistd.h>

#include "base/text.h"
#include "launcher/proc.h"

enum {
    DEVICE = 2,
    ROOT,
    PLACE,
    OPTIONS,
    FIELDS_MIN = 10, /* the last three are the type, the source and the filesystem's options */
};

static void mounted_free(void *pointer)
{
    Mounted *mounted = pointer;
    g_free(mounted->place);
    g_free(mounted->device);
    g_free(mounted->terms);
    g_free(mounted);
}

static GPtrArray *read_table(pid_t pid, GError **error)
{
    g_autofree char *text = proc_read(pid, "mountinfo", error);
    if (!text)
        return NULL;
    GPtrArray *table = g_ptr_array_new_with_free_func(mounted_free);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", -1);
        unsigned count = g_strv_length(fields);
        if (count < FIELDS_MIN)
            continue;
        Mounted mounted = {g_strcompress(fields[PLACE]), g_strdup(fields[DEVICE]),
                           g_strjoin(" ", fields[count - 3], fields[ROOT], fields[OPTIONS],
                                     fields[count - 1], NULL)};
        g_ptr_array_add(table, g_memdup2(&mounted, sizeof mounted));
    }
    return table;
}

static int by_place(const void *a, const void *b)
{
    return strcmp((*(Mounted *const *)a)->place, (*(Mounted *const *)b)->place);
}

static gboolean has_device(const void *mounted, const void *device)
{
    return g_str_equal(((const Mounted *)mounted)->device, device);
}

GPtrArray *mountinfo_read(pid_t pid, GError **error)
{
    g_autoptr(GPtrArray) own = read_table(getpid(), error);
    GPtrArray *table = own ? read_table(pid, error) : NULL;
    if (!table)
        return NULL;
    for (unsigned i = 0; i < table->len; i++) {
        Mounted *mounted = table->pdata[i];
        mounted->from_host =
            g_ptr_array_find_with_equal_func(own, mounted->device, has_device, NULL);
    }
    g_ptr_array_sort(table, by_place);
    return table;
}

static char *describe(const GPtrArray *table, unsigned index)
{
    if (index >= table->len)
        return g_strdup("nothing");
    const Mounted *mounted = table->pdata[index];
    g_autofree char *text = g_strdup_printf("%s (%s%s%s)", mounted->place, mounted->terms,
                                            mounted->from_host ? " on " : "",
                                            mounted->from_host ? mounted->device : "");
    return text_escape(text, "");
}

bool mountinfo_compare(const GPtrArray *wanted, const GPtrArray *found, GError **error)
{
    for (unsigned i = 0; i < MAX(wanted->len, found->len); i++) {
        g_autofree char *due = describe(wanted, i);
        g_autofree char *there = describe(found, i);
        if (!g_str_equal(due, there))
            return fail(error, ERROR_UNSUPPORTED,
                        "its mounts have changed: it would have %s where a new sandbox has %s",
                        there, due);
    }
    return true;
}
