/* The methods that send input, take a picture, or do both. */
#include "control/desktop/link.h"
#include "control/desktop/methods.h"

enum {
    TIMEOUT_MS = 2000,
    SETTLE_MS = 200,
    QUALITY = 85,
};

typedef struct {
    json_t *action;
    double scale;
    Format format;
    int64_t quality, timeout, settle;
    Rectangle region;
} Arguments;

#define ARGUMENTS(...) ((Arguments){.scale = 1, .quality = QUALITY, __VA_ARGS__})

static void arguments_clear(Arguments *arguments)
{
    json_decref(arguments->action);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

#define SCALE_FIELD FIELD(Arguments, scale, read_number, .min = 0.01, .max = 1)
#define PICTURE_FIELDS                                                                             \
    SCALE_FIELD, FIELD(Arguments, format, read_choice, .choices = format_names),                   \
        FIELD(Arguments, quality, read_integer, .min = 1, .max = 100)

static Act act_from(const Arguments *arguments)
{
    uint32_t scale = (uint32_t)(arguments->scale * FULL_SCALE + 0.5);
    return (Act){
        .space = scale,
        .timeout = (uint32_t)arguments->timeout,
        .settle = (uint32_t)arguments->settle,
        .format = arguments->format,
        .quality = (uint32_t)arguments->quality,
        .scale = scale,
        .region = arguments->region,
    };
}

static json_t *report_to_json(const Report *report, const Act *act)
{
    json_t *value = json_pack("{s:[i, i], s:[i, i], s:i}", "screen", report->screen_width,
                              report->screen_height, "pointer", report->pointer_x,
                              report->pointer_y, "held", report->held);
    if (act->format != FORMAT_NONE)
        json_object_update_new(
            value, json_pack("{s:i, s:i}", "width", report->width, "height", report->height));
    if (act->timeout)
        json_object_update_new(
            value, json_pack("{s:b, s:b}", "changed", report->changed, "settled", report->settled));
    return value;
}

static bool perform(const ControlCall *call, const Act *act, const Script *script,
                    ControlResult *result, GError **error)
{
    Report report;
    if (!link_act(call->sandbox, act, script, &report, &result->data, call->wait, error))
        return false;
    result->value = report_to_json(&report, act);
    result->media_type = g_strdup(format_media_types[act->format]);
    return true;
}

bool desktop_screenshot(G_GNUC_UNUSED json_t *config, const ControlCall *call,
                        ControlResult *result, GError **error)
{
    static const Field fields[] = {PICTURE_FIELDS, FIELD(Arguments, region, read_rectangle), {0}};
    Arguments arguments = ARGUMENTS();
    if (!fields_read(fields, call->arguments, &arguments, error))
        return false;
    g_auto(Script) nothing = SCRIPT_EMPTY;
    Act act = act_from(&arguments);
    act.space = FULL_SCALE;
    return perform(call, &act, &nothing, result, error);
}

static bool play(const ControlCall *call, const Arguments *arguments, ControlResult *result,
                 GError **error)
{
    g_auto(Script) script = SCRIPT_EMPTY;
    if (arguments->action && !script_read(&script, arguments->action, error))
        return false;
    g_autofree char *note = script.events->len ? json_text(arguments->action) : NULL;
    Act act = act_from(arguments);
    act.note = note;
    act.expects_change = script_has_input(&script);
    if (script.zoom.width) {
        act.region = script.zoom;
        act.scale = FULL_SCALE;
    }
    return perform(call, &act, &script, result, error);
}

bool desktop_action(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                    GError **error)
{
    static const Field fields[] = {FIELD(Arguments, action, read_json), SCALE_FIELD, {0}};
    g_auto(Arguments) arguments = ARGUMENTS(.format = FORMAT_NONE);
    return fields_read(fields, call->arguments, &arguments, error) &&
           play(call, &arguments, result, error);
}

bool desktop_step(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                  GError **error)
{
    static const Field fields[] = {
        FIELD(Arguments, action, read_json),
        PICTURE_FIELDS,
        FIELD(Arguments, timeout, read_duration, .max = PAUSE_MAX_MS),
        FIELD(Arguments, settle, read_duration, .max = PAUSE_MAX_MS),
        {0},
    };
    g_auto(Arguments) arguments = ARGUMENTS(.timeout = TIMEOUT_MS, .settle = SETTLE_MS);
    return fields_read(fields, call->arguments, &arguments, error) &&
           play(call, &arguments, result, error);
}

bool desktop_settle(const ControlCall *call, const char *note, GError **error)
{
    g_auto(Script) nothing = SCRIPT_EMPTY;
    Act act =
        act_from(&ARGUMENTS(.format = FORMAT_NONE, .timeout = TIMEOUT_MS, .settle = SETTLE_MS));
    act.note = note;
    return link_act(call->sandbox, &act, &nothing, &(Report){0}, NULL, call->wait, error);
}
