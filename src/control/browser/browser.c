/* The methods are hutch-browser's, in the sandbox, where all that pages and Chromium say is parsed.
 * This end carries a call there, and bounds what comes back. */
#include "control/browser/browser.h"

#include "base/fields.h"
#include "control/browser/protocol.h"
#include "sandbox/conversation.h"

enum {
    TIMEOUT_MS = 30000,
    TIMEOUT_MAX_MS = 600000,
    SLACK_MS = 60000, /* for Chromium's start, and for calls that came first */
    REQUEST_MAX = 1 << 20,
    PICTURE_MAX = 48 << 20,
    MESSAGE_LENGTH_MAX = 4096,
};

typedef struct {
    char *provider, *downloads;
    int64_t width, height;
} BrowserConfig;

static const Field config_fields[] = {
    FIELD(BrowserConfig, provider, read_string),
    FIELD(BrowserConfig, downloads, read_string),
    FIELD(BrowserConfig, width, read_integer, .min = 200, .max = 3840),
    FIELD(BrowserConfig, height, read_integer, .min = 200, .max = 2160),
    {0},
};

static void browser_config_clear(BrowserConfig *config)
{
    fields_clear(config_fields, config);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BrowserConfig, browser_config_clear)

static bool configure(json_t *table, G_GNUC_UNUSED Blueprint *blueprint, GError **error)
{
    g_auto(BrowserConfig) config = {0};
    return fields_read(config_fields, table, &config, error);
}

static char *compose(json_t *table, const ControlCall *call, int64_t *timeout, GError **error)
{
    static const Field common[] = {{"timeout", read_duration, .min = 1, .max = TIMEOUT_MAX_MS},
                                   {0}};
    g_auto(BrowserConfig) config = {0};
    if (!fields_read(config_fields, table, &config, error) ||
        !fields_read_key(common, "timeout",
                         json_object_get(call->arguments, "timeout") ?: json_null(), timeout,
                         error))
        return NULL;
    json_t *arguments = json_copy(call->arguments);
    json_object_del(arguments, "timeout");
    json_auto_t *request =
        json_pack("{s:o, s:o, s:i, s:i, s:i, s:s}", "method", json_from_text(call->method),
                  "arguments", arguments, "timeout", (int)*timeout, "width", (int)config.width,
                  "height", (int)config.height, "downloads", config.downloads ?: "downloads");
    g_autofree char *text = json_text(request);
    if (strlen(text) > REQUEST_MAX)
        return fail_null(error, ERROR_TOO_LARGE, "the browser takes at most 1 MiB of arguments");
    return g_steal_pointer(&text);
}

static Conversation *send_call(const ControlCall *call, const char *request, Wait wait,
                               GError **error)
{
    g_autoptr(Conversation) link =
        conversation_open(call->sandbox, REQUEST_CONNECT, process_request_members,
                          &(ProcessRequest){.first = BROWSER_PORT}, wait, error);
    if (!link)
        return NULL;
    if (!conversation_expect(link, MESSAGE_OK, NULL, error)) {
        g_prefix_error(error, "the browser's service does not run (see `hutch logs`): ");
        return NULL;
    }
    if (!channel_send_frame(&link->channel, BROWSER_CALL, request, strlen(request)))
        return fail_errno_null(error, "cannot reach the browser");
    return g_steal_pointer(&link);
}

/* A guest cannot make a caller believe that hutchd has refused it, or has failed. Nor is a crash
 * of the browser the sandbox's end. */
static bool fail_as_told(const json_t *failure, GError **error)
{
    static const ErrorKind believed[] = {ERROR_INVALID, ERROR_NOT_FOUND, ERROR_TOO_LARGE,
                                         ERROR_TIMEOUT};
    ErrorKind told = error_kind_from_name(json_get_string(failure, "code") ?: "");
    ErrorKind kind = ERROR_CONFLICT;
    for (size_t i = 0; i < G_N_ELEMENTS(believed); i++)
        kind = told == believed[i] ? told : kind;
    return fail(error, kind, "%.*s", MESSAGE_LENGTH_MAX, json_get_string(failure, "message") ?: "");
}

static bool receive_value(Conversation *link, ControlResult *result, GError **error)
{
    Frame frame;
    if (!conversation_expect(link, (MessageType)BROWSER_ANSWER, &frame, error))
        return fail_prefix(error, "the browser's service: ");
    json_auto_t *answer =
        json_parse_object((const char *)frame.payload.data, frame.payload.left, NULL);
    if (json_object_get(answer, "error"))
        return fail_as_told(json_object_get(answer, "error"), error);
    result->value = json_incref(json_object_get(answer, "result"));
    return result->value || fail_protocol(error);
}

static bool receive_picture(Conversation *link, ControlResult *result, GError **error)
{
    g_autoptr(GByteArray) picture = g_byte_array_new();
    uint8_t chunk[16 << 10];
    for (ssize_t got; (got = conversation_read(link, chunk, sizeof chunk, error));) {
        if (got < 0)
            return false;
        if (g_byte_array_append(picture, chunk, (unsigned)got)->len > PICTURE_MAX)
            return fail_protocol(error);
    }
    if (!picture->len)
        return fail_protocol(error);
    result->media_type = g_strdup(picture->data[0] == 0xff ? "image/jpeg" : "image/png");
    result->data = g_byte_array_free_to_bytes(g_steal_pointer(&picture));
    return true;
}

static bool forward(json_t *config, const ControlCall *call, ControlResult *result, GError **error)
{
    int64_t timeout = TIMEOUT_MS;
    g_autofree char *request = compose(config, call, &timeout, error);
    /* An action has its timeout, and then the outline has it again. */
    Wait wait = wait_at_most(call->wait, 2 * timeout + SLACK_MS);
    g_autoptr(Conversation) link = request ? send_call(call, request, wait, error) : NULL;
    return link && receive_value(link, result, error) &&
           (!g_str_equal(call->method, "screenshot") || receive_picture(link, result, error));
}

static const NamedMethod methods[] = {
    {"navigate", forward, "Open `url`, and wait for its load."},
    {"back", forward, "Go to the tab's earlier page."},
    {"forward", forward, "Go to the tab's later page."},
    {"reload", forward, "Load the page again."},
    {"wait", forward, "Wait until the outline has `text`."},
    {"click", forward, "Click `target`, which is a ref or a CSS selector."},
    {"hover", forward, "Move the mouse over `target`."},
    {"fill", forward, "Replace the text of `target` with `text`."},
    {"select", forward, "Choose the `options` of `target`."},
    {"press", forward, "Press `keys`, such as ctrl+a."},
    {"upload", forward, "Give the files at `paths` to `target`."},
    {"open_tab", forward, "Open a tab, perhaps with `url`."},
    {"switch_tab", forward, "Make `tab` the current one."},
    {"close_tab", forward, "Close `tab`, or the current one."},
    {"page", forward, "Describe the page, and what has happened."},
    {"outline", forward, "Give the page as text, with refs."},
    {"tabs", forward, "List the tabs."},
    {"evaluate", forward, "Run the JavaScript `script`, and give its value."},
    {"screenshot", forward, "Take a picture of what is in view, or of the `full_page`."},
    {0},
};

const ControlProvider browser_provider = {"browser", configure, methods};
