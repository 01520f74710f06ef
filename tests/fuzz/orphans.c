/* CRIU's list of processes, whose shape a guest chooses. */
#include "launcher/orphans.h"

#include "fuzz.h"

static GBytes *read_list(void)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new("pstree.img", false, NULL);
    return g_bytes_new(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
}

/* A list that is refused stays as it was, and one that is mended can be read again. */
static bool process_list(const Input *input, GError **error)
{
    lay_file("pstree.img", input->bytes);
    g_autoptr(GBytes) before = read_list();
    bool is_taken = orphans_give_sessions(".", error);
    g_autoptr(GBytes) after = read_list();
    g_assert_true(is_taken ? orphans_give_sessions(".", NULL) : g_bytes_equal(before, after));
    return is_taken;
}

const Target orphans_targets[] = {{"process-list", process_list}, {0}};
