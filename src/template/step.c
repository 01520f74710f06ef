#include "template/step.h"

#include "template/file.h"
#include "template/values.h"

enum {
    INPUTS_MAX = 4096
};

static const Field step_fields[] = {
    FIELD(Step, script, read_text, .required = true),
    FIELD(Step, inputs, read_one_or_more),
    FIELD(Step, user, read_user),
    {0},
};

void step_free(Step *step)
{
    if (!step)
        return;
    g_free(step->folder);
    g_free(step->script);
    g_strfreev(step->inputs);
    g_free(step->user);
    g_strfreev(step->env);
    g_clear_pointer(&step->named, g_ptr_array_unref);
    g_free(step);
}

/* Gives `*name` its one spelling relative to `folder`. */
static bool settle_name(const char *folder, char **name, bool may_be_folder, GError **error)
{
    if (!**name)
        return fail(error, ERROR_INVALID, "is empty; write \".\" for the whole folder");
    if (!g_path_is_absolute(*name))
        g_strdelimit(*name, "\\", '/');
    g_autoptr(File) file = file_find_inside(folder, *name, error);
    if (!file)
        return false;
    mode_t mode = file->status.st_mode;
    if (!S_ISREG(mode) && !(may_be_folder && S_ISDIR(mode)))
        return fail(error, ERROR_INVALID, "\"%s\" is %s; name a file%s", *name,
                    file_type_name(mode), may_be_folder ? " or a folder" : "");
    g_autofree char *written = g_canonicalize_filename(*name, folder);
    g_free(*name);
    *name = g_strdup(path_inside(folder, written) ?: path_inside(folder, file->path));
    return true;
}

static bool settle(Step *step, GError **error)
{
    step->inputs = step->inputs ?: g_new0(char *, 1);
    if (!settle_name(step->folder, &step->script, false, error))
        return fail_prefix(error, "script: ");
    if (g_strv_length(step->inputs) > INPUTS_MAX)
        return fail(error, ERROR_TOO_LARGE, "inputs: more than %d; name their folders instead",
                    INPUTS_MAX);
    for (size_t i = 0; step->inputs[i]; i++)
        if (!settle_name(step->folder, &step->inputs[i], true, error))
            return fail_prefix(error, "inputs: item %zu: ", i + 1);
    return true;
}

bool step_read_table(Step *step, json_t *table, GError **error)
{
    return fields_read(step_fields, table, step, error) && settle(step, error);
}

/* Splits the script's absolute path into a folder and a name. */
static bool split_script(Step *step, GError **error)
{
    if (!g_path_is_absolute(step->script))
        return fail(error, ERROR_INVALID, "script: \"%s\" is not an absolute path", step->script);
    g_autoptr(File) script = file_find(step->script, error);
    if (!script)
        return fail_prefix(error, "script: ");
    step->folder = g_path_get_dirname(script->path);
    g_free(step->script);
    step->script = g_steal_pointer(&script->path);
    return true;
}

bool read_step(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    step_free(*(Step **)member);
    Step *step = *(Step **)member = g_new0(Step, 1);
    step->env = g_new0(char *, 1);
    g_autoptr(GError) failure = NULL;
    if (fields_read(step_fields, value, step, &failure) && split_script(step, &failure) &&
        settle(step, &failure))
        return true;
    return fail(error, mistake_kind(failure), "%s", failure->message);
}
