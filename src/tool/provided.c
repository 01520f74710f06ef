#include "tool/provided.h"

enum {
    BLOCKS_MAX = 32,
    IMAGE_MAX = 8 << 20, /* in base64 */
    GRACE_MS = 5000,
};

/* Nothing says what such a tool does, so it is for those who may run code. */
Tool provided_tool(json_t *declaration)
{
    bool only_reads = json_is_true(json_object_get(declaration, "read_only"));
    return (Tool){
        .name = json_get_string(declaration, "name"),
        .description = json_get_string(declaration, "description"),
        .flags = TOOL_EXECUTES | (only_reads ? TOOL_READ_ONLY : 0),
        .schema = json_object_get(declaration, "parameters"),
    };
}

static bool check_type(const char *type, const json_t *value, GError **error)
{
    static const struct {
        const char *name, *in_words;
        unsigned types;
    } known[] = {
        {"string", "a string", 1U << JSON_STRING},
        {"integer", "a whole number", 1U << JSON_INTEGER},
        {"number", "a number", 1U << JSON_INTEGER | 1U << JSON_REAL},
        {"boolean", "true or false", 1U << JSON_TRUE | 1U << JSON_FALSE},
        {"array", "a list", 1U << JSON_ARRAY},
        {"object", "an object", 1U << JSON_OBJECT},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (g_strcmp0(known[i].name, type) == 0 && !(known[i].types >> json_typeof(value) & 1))
            return fail_type(known[i].in_words, value, error);
    return true;
}

bool provided_check(const Tool *tool, json_t *arguments, GError **error)
{
    const json_t *properties = json_object_get(tool->schema, "properties");
    const char *key;
    size_t index;
    json_t *value;
    json_object_foreach (arguments, key, value) {
        const char *type = json_get_string(json_object_get(properties, key), "type");
        if (!json_is_null(value) && !check_type(type, value, error))
            return fail_prefix(error, "%s: ", key);
    }
    json_array_foreach (json_object_get(tool->schema, "required"), index, value) {
        const json_t *given = json_object_get(arguments, json_string_value(value));
        if (json_is_string(value) && (!given || json_is_null(given)))
            return fail(error, ERROR_INVALID, "\"%s\" is required", json_string_value(value));
    }
    return true;
}

static void add_image(Call *call, const json_t *block)
{
    static const char *const types[] = {"image/png", "image/jpeg", "image/gif", "image/webp", NULL};
    const char *type = json_get_string(block, "mimeType") ?: "";
    const char *text = json_get_string(block, "data");
    if (!text || strlen(text) > IMAGE_MAX || !g_strv_contains(types, type)) {
        call_say(call, "[a part of the result is left out: it is neither text nor a small image]");
        return;
    }
    size_t size = 0;
    g_autofree uint8_t *data = g_base64_decode(text, &size);
    call_add_image(call, type, data, size);
}

/* Takes over `params`. All the text comes first, as one block, so that one limit holds for it. */
static bool ask(Call *call, const char *method, json_t *params, Wait wait, GError **error)
{
    Machine *machine = sandbox_machine(call->sandbox);
    json_auto_t *result = machine->provider->call(machine, method, params, wait, error);
    if (!result)
        return false;
    const json_t *blocks = json_object_get(result, "content");
    size_t count = MIN(json_array_size(blocks), BLOCKS_MAX);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        const json_t *part = json_object_get(json_array_get(blocks, i), "text");
        if (json_is_string(part))
            g_string_append_len(g_string_append(text, text->len ? "\n" : ""),
                                json_string_value(part), (gssize)json_string_length(part));
    }
    if (text->len)
        call_add_text(call, text->str, text->len);
    for (size_t i = 0; i < count; i++)
        if (!json_get_string(json_array_get(blocks, i), "text"))
            add_image(call, json_array_get(blocks, i));
    if (!json_array_size(call->content))
        call_say(call, "(no output)");
    call->is_error = json_is_true(json_object_get(result, "is_error"));
    return true;
}

bool provided_run(const Tool *tool, Call *call, json_t *arguments, GError **error)
{
    const Session *session = call->session;
    json_t *params =
        json_pack("{s:s, s:O, s:s, s:s?}", "name", tool->name, "arguments", arguments, "session",
                  session->id, "user", principal_user(&session->caller->principal));
    return ask(call, "tool.call", params, call->wait, error);
}

bool provided_python(Call *call, const char *code, int64_t timeout, GError **error)
{
    return ask(call, "python.exec",
               json_pack("{s:s, s:f}", "code", code, "timeout", (double)timeout / 1000),
               wait_at_most(call->wait, timeout + GRACE_MS), error);
}
