/* `hutch control`. */
#include "cli/control.h"

#include <unistd.h>

#include "cli/actions.h"
#include "cli/api.h"
#include "cli/print.h"

static bool save(const Buffer *data, const char *file, GError **error)
{
    if (file && !g_str_equal(file, "-"))
        return g_file_set_contents_full(file, (const char *)data->data, (gssize)data->length,
                                        G_FILE_SET_CONTENTS_NONE, 0666, error);
    if (isatty(STDOUT_FILENO))
        return fail(error, ERROR_INVALID, "the result is binary; give --output FILE, or a pipe");
    return fd_write(STDOUT_FILENO, data->data, data->length, WAIT_FOREVER) ||
           fail_errno(error, "cannot write to stdout");
}

json_t *control_request(const Invocation *invocation, const char *control, const char *method,
                        const json_t *arguments, const char *file, GError **error)
{
    g_autofree char *request = api_request("POST /v1/sandboxes/%s/controls/%s/%s",
                                           invocation->operands[0], control, method);
    auto_http http = HTTP_CLOSED;
    if (!api_open(&http, request, arguments, error))
        return NULL;
    if (http.is_json) {
        json_auto_t *answer = api_read(&http, error);
        return json_incref(json_object_get(answer, "result"));
    }
    auto_buffer data = {0};
    return api_read_bytes(&http, &data, error) && save(&data, file, error) ? json_null() : NULL;
}

bool names_jpeg(const char *file)
{
    const char *extension = file ? strrchr(file, '.') : NULL;
    return extension &&
           (!g_ascii_strcasecmp(extension, ".jpg") || !g_ascii_strcasecmp(extension, ".jpeg"));
}

/* Of a text that may be NULL, on one line. */
static char *first_paragraph(const char *text)
{
    const char *end = text ? strstr(text, "\n\n") : NULL;
    return g_strdelimit(end ? g_strndup(text, (size_t)(end - text)) : g_strdup(text ?: ""), "\n",
                        ' ');
}

static void print_parameter(const char *name, const json_t *schema, const json_t *required)
{
    g_autoptr(GString) kind = g_string_new(json_get_string(schema, "type") ?: "any");
    const json_t *choices = json_object_get(schema, "enum");
    const json_t *usual = json_object_get(schema, "default");
    for (size_t i = 0; i < json_array_size(choices); i++) {
        g_autofree char *choice = json_text(json_array_get(choices, i));
        g_string_append_printf(kind, "%s%s", i ? " or " : ": ", choice);
    }
    for (size_t i = 0; i < json_array_size(required); i++)
        if (g_strcmp0(json_string_value(json_array_get(required, i)), name) == 0)
            g_string_append(kind, ", required");
    g_autofree char *text = usual ? json_text(usual) : NULL;
    g_autofree char *help = first_paragraph(json_get_string(schema, "description"));
    print_line("      %s (%s%s%s)%s%s", name, kind->str, text ? ", default " : "", text ?: "",
               *help ? "  " : "", help);
}

static void print_method(const char *name, const json_t *method, int width)
{
    g_autofree char *help = first_paragraph(json_get_string(method, "help"));
    print_line("  %-*s  %s", width, name, help);
    const json_t *parameters = json_object_get(method, "parameters");
    const char *key;
    json_t *schema;
    json_object_foreach (json_object_get(parameters, "properties"), key, schema)
        print_parameter(key, schema, json_object_get(parameters, "required"));
}

static void print_control(const json_t *control)
{
    const char *version = json_get_string(control, "version");
    g_autofree char *help =
        first_paragraph(json_get_string(control, "problem") ?: json_get_string(control, "help"));
    print_line("%s (%s%s%s)%s%s", json_get_string(control, "name"),
               json_get_string(control, "provider"), version ? " " : "", version ?: "",
               *help ? ": " : "", help);
    json_t *methods = json_object_get(control, "methods");
    const char *name;
    json_t *method;
    int width = 0;
    json_object_foreach (methods, name, method)
        width = MAX(width, (int)strlen(name));
    json_object_foreach (methods, name, method)
        print_method(name, method, width);
}

static bool list_controls(const Invocation *invocation, GError **error)
{
    const char *const *operands = invocation->operands;
    json_auto_t *answer =
        operands[1]
            ? api_call(NULL, error, "GET /v1/sandboxes/%s/controls/%s", operands[0], operands[1])
            : api_call(NULL, error, "GET /v1/sandboxes/%s/controls", operands[0]);
    if (!answer)
        return false;
    const json_t *all = json_object_get(answer, "controls");
    if (invocation->values[OPTION_JSON])
        print_json(all ?: answer);
    else if (!all)
        print_control(answer);
    else if (!json_array_size(all))
        print_notice("this sandbox's template declares no controls");
    else
        for (size_t i = 0; i < json_array_size(all); i++)
            print_control(json_array_get(all, i));
    return true;
}

bool do_control(Invocation *invocation, GError **error)
{
    const char *const *operands = invocation->operands;
    if (!operands[1] || !operands[2])
        return list_controls(invocation, error);
    const char *text = operands[3] ?: "{}";
    json_auto_t *arguments = json_parse_object(text, strlen(text), error);
    if (!arguments)
        return fail_prefix(error, "the arguments: ");
    json_auto_t *result =
        control_request(invocation, operands[1], operands[2], arguments,
                        json_string_value(invocation->values[OPTION_OUTPUT]), error);
    if (result && !json_is_null(result))
        print_json(result);
    return result != NULL;
}
