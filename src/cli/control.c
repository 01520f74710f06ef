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

bool do_control(Invocation *invocation, GError **error)
{
    const char *const *operands = invocation->operands;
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
