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

bool post_control(Request *request, GError **error)
{
    const Api *api = request_context(request);
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    json_auto_t *arguments = sandbox ? request_body(request, error) : NULL;
    ControlCall call = {request_principal(request),  sandbox,   request_segment(request, 1),
                        request_segment(request, 2), arguments, request_wait(request)};
    g_auto(ControlResult) result = {0};
    if (!arguments || !controls_call(api->preparer->controls, &call, &result, error))
        return false;
    return result.data
               ? respond_data(request, &result, error)
               : respond_json(request, STATUS_OK, json_pack("{s:O?}", "result", result.value));
}
