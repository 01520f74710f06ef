/* The kernel's list of mounts, in which a guest chooses the names. This file stands in for /proc.
 */
#include "launcher/mountinfo.h"

#include "fuzz.h"
#include "launcher/proc.h"

enum {
    GUEST = INT_MAX - 1,
    FRESH_GUEST,
};

#define ROOT_LINE "1 0 0:1 / / rw shared:1 - overlay overlay rw\n"
#define FRESH_LINE "2 1 0:2 / /a\\040b rw - tmpfs none rw\n"

char *proc_read(pid_t pid, const char *file, G_GNUC_UNUSED GError **error)
{
    char *text = NULL;
    if (pid != GUEST)
        return g_strdup(pid == FRESH_GUEST ? ROOT_LINE FRESH_LINE : ROOT_LINE);
    g_assert_true(g_file_get_contents(file, &text, NULL, NULL));
    return text;
}

static char *as_the_kernel_writes(const char *name)
{
    GString *text = g_string_new(NULL);
    for (; *name; name++)
        g_string_append_printf(text, strchr(" \t\n\\", *name) ? "\\%03o" : "%c", *name);
    return g_string_free(text, false);
}

/* The parts are a mount's place, its root and its source. No name passes for another. */
static bool mount_names(const Input *input, GError **error)
{
    g_auto(GStrv) names = g_strsplit(input->text, "\n~~\n", 3);
    if (g_strv_length(names) < 3)
        return false;
    g_autofree char *place = as_the_kernel_writes(names[0]);
    g_autofree char *root = as_the_kernel_writes(names[1]);
    g_autofree char *source = as_the_kernel_writes(names[2]);
    g_autofree char *text =
        g_strdup_printf(ROOT_LINE "2 1 0:3 /%s /a%s rw - tmpfs %s rw\n", root, place, source);
    lay_file("mountinfo", reader_of(text));

    g_autoptr(GPtrArray) fresh = mountinfo_read(FRESH_GUEST, NULL);
    g_autoptr(GPtrArray) found = mountinfo_read(GUEST, NULL);
    g_assert_cmpuint(found->len, ==, 2);
    g_assert_cmpstr(((Mounted *)found->pdata[1])->place + strlen("/a"), ==, names[0]);
    bool is_same = mountinfo_compare(fresh, found, error);
    g_assert_cmpint(is_same, ==, g_str_equal(names[0], " b") && !*names[1]);
    g_assert_true(is_same || is_sound(json_string((*error)->message)));
    return is_same;
}

const Target mountinfo_targets[] = {{"mount-names", mount_names}, {0}};
