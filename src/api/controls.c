#include "api/handlers.h"

enum {
    DESCRIPTION_SIZE_MAX = 8 << 10 /* it travels in a header */
};

static bool respond_data(Request *request, const ControlResult *result, GError **error)
{
    char text[DESCRIPTION_SIZE_MAX + 1] = "";
    size_t size = json_dumpb(result->value ?: json_null(), text, DESCRIPTION_SIZE_MAX,
                             JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    if (size > DESCRIPTION_SIZE_MAX)
        return fail(error, ERROR_TOO_LARGE,
                    "the control gave more than 8 KiB of JSON beside a binary result");
    request_add_response_header(request, "Hutch-Result", text);
    return respond_bytes(request, result->media_type, result->data);
}

static Controls *controls_of(const Request *request)
{
    return ((const Api *)request_context(request))->preparer->controls;
}

static bool read_version(const Request *request, char **version, GError **error)
{
    return request_read_query(request, (const Field[]){{"version", read_string}, {0}}, version,
                              error);
}

bool get_controls(Request *request, GError **error)
{
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    return sandbox && respond_list(request, STATUS_OK, "controls",
                                   controls_list(controls_of(request), sandbox_controls(sandbox),
                                                 request_wait(request), error));
}

bool get_control(Request *request, GError **error)
{
    g_autofree char *version = NULL;
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    return sandbox && read_version(request, &version, error) &&
           respond_json(request, STATUS_OK,
                        controls_describe(controls_of(request), sandbox_controls(sandbox),
                                          request_segment(request, 1), version,
                                          request_wait(request), error));
}

bool post_control(Request *request, GError **error)
{
    g_autofree char *version = NULL;
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    json_auto_t *arguments =
        sandbox && read_version(request, &version, error) ? request_body(request, error) : NULL;
    ControlCall call = {request_principal(request),
                        sandbox,
                        request_segment(request, 1),
                        request_segment(request, 2),
                        arguments,
                        request_wait(request),
                        version};
    g_auto(ControlResult) result = {0};
    if (!arguments || !controls_call(controls_of(request), &call, &result, error))
        return false;
    return result.data
               ? respond_data(request, &result, error)
               : respond_json(request, STATUS_OK, json_pack("{s:O?}", "result", result.value));
}
