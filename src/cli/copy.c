/* `hutch cp`: works out what goes where, by the rules of `cp -r`. */
#include "cli/actions.h"
#include "cli/transfer.h"

/* The name that the source has inside a folder, or "." if it stands for its contents. */
static char *name_of(const Place *from)
{
    char *name = g_path_get_basename(from->path ?: ".");
    if (strcmp(name, "..") == 0 || strcmp(name, "/") == 0)
        strcpy(name, ".");
    return name;
}

/* On the host even a dot is added, since it leads through a link that the user named. */
static bool enter_folder(Place *to, const char *name, GError **error)
{
    if (strcmp(name, ".") == 0 && to->sandbox)
        return true;
    g_autofree char *folder = g_steal_pointer(&to->path);
    to->path = g_build_filename(folder, name, NULL);
    return place_examine(to, false, error);
}

static bool copy(Place *from, Place *to, GError **error)
{
    if (!place_examine(from, true, error) || !place_examine(to, false, error))
        return false;
    g_autofree char *name = name_of(from);
    bool slash = to->path && g_str_has_suffix(to->path, "/");
    if (!from->path && (slash || to->kind == PLACE_FOLDER))
        from->kind = PLACE_FOLDER;
    bool folder = from->kind == PLACE_FOLDER;
    if (to->kind == PLACE_MISSING && slash && !folder)
        return fail(error, ERROR_NO_SUCH_FILE,
                    "there is no folder %s; make it first, or give the copy's whole name",
                    to->path);
    if (to->kind == PLACE_FOLDER && !enter_folder(to, name, error))
        return false;
    if (to->path && to->kind != PLACE_MISSING && to->kind != from->kind)
        return fail(error, ERROR_FILE_EXISTS, "cannot replace the %s %s with a %s",
                    folder ? "file" : "folder", to->path, folder ? "folder" : "file");
    return folder ? transfer_folder(from, to, name, error) : transfer_file(from, to, error);
}

bool do_cp(Invocation *invocation, GError **error)
{
    const char *user = json_string_value(invocation->values[OPTION_USER]);
    g_auto(Place) from = place_parse(invocation->operands[0], user);
    g_auto(Place) to = place_parse(invocation->operands[1], user);
    if (!from.sandbox && !to.sandbox)
        return fail(error, ERROR_INVALID, "neither side is in a sandbox; write one as ID:PATH");
    return copy(&from, &to, error);
}
