/* Settings, templates, and the tables of Field that read requests. */
#include "api/handlers.h"
#include "base/schema.h"
#include "config/document.h"
#include "config/file.h"
#include "fuzz.h"
#include "prepare/options.h"
#include "sandbox/command.h"
#include "sandbox/mounts.h"
#include "template/template.h"
#include "tool/table.h"

/* What holds can be written out in full, and read again. */
static bool config(const Input *input, GError **error)
{
    g_autoptr(GString) text = g_string_new(input->text);
    g_autoptr(Config) read = config_file_interpret("config.json", text, error);
    if (!json_is_object(input->json))
        return false;
    json_auto_t *patched = json_object();
    g_assert_true(!config_patch(patched, input->json, NULL) || config_check(patched, NULL));
    g_assert_true(is_sound(config_compare(patched, input->json)));
    json_auto_t *whole = read ? config_complete(input->json) : NULL;
    g_assert_true(!whole || config_check(whole, NULL));
    return read;
}

/* The parts are a file, and the one that it may extend. */
static bool template(const Input *input, GError **error)
{
    Reader rest = input->bytes;
    lay_file("builtins/coding.toml", reader_of("installation = 'debian'"));
    lay_file("project/setup.sh", reader_of("true"));
    lay_file("project/child.toml", next_part(&rest));
    lay_file("project/parent.toml", rest);
    g_autoptr(Template) loaded =
        template_load("/tmp/builtins", "/tmp/project/child.toml", NULL, error);
    g_assert_true(loaded ? is_sound(json_incref(loaded->controls)) : *error != NULL);
    return loaded;
}

/* What a request gives is stored, and must come back the same. */
static bool sandbox_options(const Input *input, GError **error)
{
    g_auto(SandboxOptions) options = SANDBOX_OPTIONS_DEFAULT;
    if (!input->json || !fields_read(sandbox_options_fields, input->json, &options, error) ||
        (options.mounts && !mounts_resolve(options.mounts, "/tmp/home", error)))
        return false;
    json_auto_t *stored = mounts_to_json(options.mounts);
    g_autoptr(GArray) mounts = NULL;
    g_assert_true(read_mounts(&(Field){0}, stored, &mounts, NULL));
    json_auto_t *again = mounts_to_json(mounts);
    g_assert_true(json_equal(stored, again));
    return true;
}

static bool command(const Input *input, GError **error)
{
    g_auto(Command) read = {0};
    return input->json && fields_read(command_fields, input->json, &read, error) &&
           command_check(&read, error);
}

/* A tool takes only what its schema names, and all that the schema requires. */
static bool takes_arguments(const Tool *tool, json_t *arguments)
{
    g_autofree void *values = g_malloc0(tool->size);
    bool taken = tool_read_arguments(tool, arguments, values, NULL);
    fields_clear(tool->parameters, values);
    if (!taken)
        return false;
    json_auto_t *schema = fields_schema(tool->parameters);
    const char *key;
    size_t index;
    json_t *value;
    json_object_foreach (arguments, key, value)
        g_assert_nonnull(json_object_get(json_object_get(schema, "properties"), key));
    json_array_foreach (json_object_get(schema, "required"), index, value)
        g_assert_nonnull(json_object_get(arguments, json_string_value(value)));
    return true;
}

static bool tool_arguments(const Input *input, G_GNUC_UNUSED GError **error)
{
    static const Tool *const tools[] = {
        &shell_tool,         &process_tool,   &python_tool,   &read_file_tool,
        &write_file_tool,    &edit_file_tool, &grep_tool,     &upload_file_tool,
        &download_file_tool, &mouse_tool,     &keyboard_tool, &browser_act_tool,
        &browser_tabs_tool,
    };
    bool taken = false;
    for (size_t i = 0; json_is_object(input->json) && i < COUNT(tools); i++)
        taken |= takes_arguments(tools[i], input->json);
    return taken;
}

const Target settings_targets[] = {
    {"config", config},
    {"template", template},
    {"sandbox-options", sandbox_options},
    {"command", command},
    {"tool-arguments", tool_arguments},
    {0},
};
