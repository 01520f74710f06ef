#include "control/desktop/desktop.h"

#include "control/desktop/link.h"
#include "control/desktop/methods.h"

/* Models aim worse on a larger picture, and some APIs shrink it without a word. */
enum {
    TOOL_WIDTH = 1280,
    TOOL_HEIGHT = 800,
};

static bool read_resolution(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
                            GError **error)
{
    Resolution *size = member;
    g_auto(GStrv) sides =
        g_regex_split_simple("^\\s*([0-9]{1,9})\\s*(?:x|\\*|×)\\s*([0-9]{1,9})\\s*$",
                             json_string_value(value) ?: "", G_REGEX_CASELESS, 0);
    json_auto_t *pair = g_strv_length(sides) > 2
                            ? json_pack("[I, I]", (json_int_t)g_ascii_strtoll(sides[1], NULL, 10),
                                        (json_int_t)g_ascii_strtoll(sides[2], NULL, 10))
                            : json_incref(value);
    if (json_array_size(pair) != 2)
        return fail(error, ERROR_INVALID, "expected a size such as \"1920x1080\"");
    return (read_integer(&(Field){.min = 320, .max = 3840}, json_array_get(pair, 0), &size->width,
                         error) ||
            fail_prefix(error, "the width: ")) &&
           (read_integer(&(Field){.min = 240, .max = 2160}, json_array_get(pair, 1), &size->height,
                         error) ||
            fail_prefix(error, "the height: "));
}

bool read_nothing(G_GNUC_UNUSED const Field *field, G_GNUC_UNUSED json_t *value,
                  G_GNUC_UNUSED void *member, G_GNUC_UNUSED GError **error)
{
    return true;
}

bool desktop_config_read(json_t *config, DesktopConfig *settings, GError **error)
{
    static const Field vnc_fields[] = {
        FIELD(Vnc, port, read_integer, .required = true, .min = 1, .max = UINT16_MAX),
        FIELD(Vnc, password_command, read_strings, .required = true),
        {0},
    };
    static const Field fields[] = {
        {"provider", read_nothing},
        FIELD(DesktopConfig, resolution, read_resolution),
        FIELD(DesktopConfig, tool_scale, read_number, .min = 0.01, .max = 1),
        FIELD(DesktopConfig, vnc, read_struct, .fields = vnc_fields),
        /* Sandweave's. Here the template's services choose the server, and say when it is ready. */
        {"backend", read_nothing},
        {"initial_overview", read_nothing},
        {"ready_timeout", read_nothing},
        {"wait_for_paint", read_nothing},
        {0},
    };
    settings->resolution = (Resolution){1920, 1080};
    return fields_read(fields, config, settings, error);
}

void desktop_config_clear(DesktopConfig *settings)
{
    g_strfreev(settings->vnc.password_command);
}

double desktop_tool_scale(json_t *config)
{
    g_auto(DesktopConfig) settings = {0};
    desktop_config_read(config, &settings, NULL);
    double fit = MIN(TOOL_WIDTH / (double)settings.resolution.width,
                     TOOL_HEIGHT / (double)settings.resolution.height);
    return settings.tool_scale > 0 ? settings.tool_scale : MIN(fit, 1);
}

static bool configure(json_t *config, Blueprint *blueprint, GError **error)
{
    g_auto(DesktopConfig) settings = {0};
    if (!desktop_config_read(config, &settings, error))
        return false;
    g_autofree char *size =
        g_strdup_printf("%dx%d", (int)settings.resolution.width, (int)settings.resolution.height);
    blueprint->env = g_environ_setenv(blueprint->env, "HUTCH_RESOLUTION", size, true);
    return true;
}

static const Field no_fields[] = {{0}};

static bool get_clipboard(G_GNUC_UNUSED json_t *config, const ControlCall *call,
                          ControlResult *result, GError **error)
{
    return fields_read(no_fields, call->arguments, NULL, error) &&
           (result->value = link_clipboard(call->sandbox, call->wait, error));
}

static bool set_clipboard(G_GNUC_UNUSED json_t *config, const ControlCall *call,
                          G_GNUC_UNUSED ControlResult *result, GError **error)
{
    static const Field fields[] = {{"text", read_string, .required = true}, {0}};
    g_autofree char *text = NULL;
    if (!fields_read(fields, call->arguments, &text, error))
        return false;
    if (strlen(text) > CLIPBOARD_MAX)
        return fail(error, ERROR_TOO_LARGE, "the clipboard takes at most 1 MiB; use a file");
    return peer_tell(&desktop_peer, call->sandbox, DESKTOP_WRITE_CLIPBOARD, text, strlen(text),
                     call->wait, error);
}

static bool list_windows(G_GNUC_UNUSED json_t *config, const ControlCall *call,
                         ControlResult *result, GError **error)
{
    return fields_read(no_fields, call->arguments, NULL, error) &&
           (result->value = link_windows(call->sandbox, call->wait, error));
}

static bool focus(G_GNUC_UNUSED json_t *config, const ControlCall *call,
                  G_GNUC_UNUSED ControlResult *result, GError **error)
{
    static const Field fields[] = {{"window", read_integer, .required = true, .max = UINT32_MAX},
                                   {0}};
    int64_t window = 0;
    return fields_read(fields, call->arguments, &window, error) &&
           peer_tell(&desktop_peer, call->sandbox, DESKTOP_FOCUS,
                     &(uint32_t){GUINT32_TO_LE(window)}, sizeof(uint32_t), call->wait, error);
}

static bool start_recording(G_GNUC_UNUSED json_t *config, const ControlCall *call,
                            G_GNUC_UNUSED ControlResult *result, GError **error)
{
    return peer_start_recording(&desktop_peer, call, error);
}

static bool stop_recording(G_GNUC_UNUSED json_t *config, const ControlCall *call,
                           G_GNUC_UNUSED ControlResult *result, GError **error)
{
    return peer_stop_recording(&desktop_peer, call, error);
}

static const NamedMethod methods[] = {
    {"screenshot", desktop_screenshot, "Take a picture of the screen, or of a region."},
    {"action", desktop_action, "Use the mouse and the keyboard."},
    {"step", desktop_step, "Act, wait for the screen to settle, and take a picture."},
    {"get_clipboard", get_clipboard, "Read the clipboard's text."},
    {"set_clipboard", set_clipboard, "Put text on the clipboard."},
    {"windows", list_windows, "List the windows."},
    {"focus", focus, "Give a window the focus."},
    {"launch", desktop_launch, "Start a program on the desktop."},
    {"start_recording", start_recording, "Record actions and pictures in a folder."},
    {"stop_recording", stop_recording, "End the recording."},
    {"vnc", desktop_vnc, "Open a live view, and give its address and password."},
    {0},
};

const ControlProvider desktop_provider = {"desktop", configure, methods};
