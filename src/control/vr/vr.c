#include "control/vr/vr.h"

#include "base/units.h"
#include "control/desktop/pictures.h"
#include "control/vr/config.h"
#include "control/vr/state.h"

enum {
    TIMEOUT_MS = 5000,
    TIMEOUT_MAX_MS = 300000,
    QUALITY = 85,
    /* Many programs read the buttons before they wait for a frame, so the first may lack them. */
    FRAMES = 2,
};

static const Peer headset = {"headset", VR_PORT,
                             "another call may be waiting for a frame, or its X server may hang"};
static const Field no_fields[] = {{0}};
static const char *const eyes[] = {"both", "left", "right", NULL};

typedef struct {
    json_t *action;
    int64_t frames, after, timeout, quality;
    Eye eye;
    Format format;
    double scale;
} Arguments;

#define ARGUMENTS(...)                                                                             \
    ((Arguments){.timeout = TIMEOUT_MS, .quality = QUALITY, .scale = 1, __VA_ARGS__})

static void arguments_clear(Arguments *arguments)
{
    json_decref(arguments->action);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

#define LOOK_FIELDS                                                                                \
    FIELD(Arguments, timeout, read_duration, .max = TIMEOUT_MAX_MS),                               \
        FIELD(Arguments, eye, read_choice, .choices = eyes),                                       \
        FIELD(Arguments, format, read_choice, .choices = format_names),                            \
        FIELD(Arguments, quality, read_integer, .min = 1, .max = 100),                             \
        FIELD(Arguments, scale, read_number, .min = 0.01, .max = 1)

static bool put_action(Buffer *request, json_t *action, GError **error)
{
    Update update;
    if (!update_from_action(action, &update, error))
        return fail_prefix(error, "action: ");
    g_autofree char *note = action ? json_text(action) : NULL;
    size_t mark = frame_begin(request, VR_UPDATE);
    buffer_put(request, &update, sizeof update);
    buffer_put_string(request, note);
    frame_end(request, mark);
    return true;
}

static bool fail_unseen(const Sight *sight, const Arguments *arguments, GError **error)
{
    g_autofree char *limit = format_duration(arguments->timeout);
    const char *done = arguments->action ? "the action was taken, but " : "";
    if (sight->kind == SIGHT_NO_PROGRAM)
        return fail(error, ERROR_TIMEOUT,
                    "%sno OpenXR program has shown a frame within %s; start one, or see `hutch "
                    "logs` for why it ended",
                    done, limit);
    return fail(
        error, ERROR_TIMEOUT,
        "%sthe program has drawn no such frame within %s; its last is number %" G_GUINT64_FORMAT
        ". Give a longer "
        "timeout if it is slow",
        done, limit, sight->sequence);
}

static bool receive_record(Conversation *link, uint32_t type, const Member *members, void *record,
                           GError **error)
{
    Frame frame;
    return peer_expect(&headset, link, type, &frame, error) &&
           (record_get(frame.payload, members, record) || fail_protocol(error));
}

static bool receive_sight(Conversation *link, const Arguments *arguments, ControlResult *result,
                          GError **error)
{
    Sight sight = {0};
    Report report = {0};
    if (!receive_record(link, VR_SIGHT, sight_members, &sight, error))
        return false;
    if (sight.kind != SIGHT_FRAME)
        return fail_unseen(&sight, arguments, error);
    if (!receive_record(link, DESKTOP_REPORT, report_members, &report, error) ||
        !peer_receive_picture(&headset, link, &report, arguments->format, &result->data, error))
        return false;
    result->media_type = g_strdup(format_media_types[arguments->format]);
    result->value =
        json_pack("{s:I, s:i, s:i, s:s, s:f, s:f}", "sequence", (json_int_t)sight.sequence, "width",
                  report.width, "height", report.height, "eye", eyes[arguments->eye], "frame_time",
                  (double)sight.began / 1e9, "input_time", (double)sight.input / 1e9);
    return true;
}

static bool look(const ControlCall *call, const Arguments *arguments, ControlResult *result,
                 GError **error)
{
    Look wanted = {
        .frames = (uint32_t)arguments->frames,
        .after = (uint64_t)arguments->after,
        .timeout = (uint32_t)arguments->timeout,
        .eye = arguments->eye,
        .format = arguments->format,
        .quality = (uint32_t)arguments->quality,
        .scale = (uint32_t)(arguments->scale * FULL_SCALE + 0.5),
    };
    auto_buffer request = {0};
    record_put(&request, VR_STEP, look_members, &wanted);
    if (wanted.frames && !put_action(&request, arguments->action, error))
        return false;
    Wait wait = wait_at_most(call->wait, PEER_PATIENCE_MS + arguments->timeout);
    g_autoptr(Conversation) link = peer_open(&headset, call->sandbox, &request, wait, error);
    return receive_sight(link, arguments, result, error);
}

static bool observe(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                    GError **error)
{
    static const Field fields[] = {FIELD(Arguments, after, read_integer), LOOK_FIELDS, {0}};
    Arguments arguments = ARGUMENTS();
    return fields_read(fields, call->arguments, &arguments, error) &&
           look(call, &arguments, result, error);
}

static bool step(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                 GError **error)
{
    static const Field fields[] = {
        FIELD(Arguments, action, read_json),
        FIELD(Arguments, frames, read_integer, .min = 1, .max = VR_FRAMES_MAX),
        LOOK_FIELDS,
        {0},
    };
    g_auto(Arguments) arguments = ARGUMENTS(.frames = FRAMES);
    return fields_read(fields, call->arguments, &arguments, error) &&
           look(call, &arguments, result, error);
}

static bool send_action(const ControlCall *call, json_t *action, ControlResult *result,
                        GError **error)
{
    auto_buffer request = {0};
    if (!put_action(&request, action, error))
        return false;
    Wait wait = wait_at_most(call->wait, PEER_PATIENCE_MS);
    g_autoptr(Conversation) link = peer_open(&headset, call->sandbox, &request, wait, error);
    Frame frame;
    Rig rig;
    if (!peer_expect(&headset, link, MESSAGE_DATA, &frame, error))
        return false;
    if (reader_take(&frame.payload, &rig, sizeof rig) != sizeof rig)
        return fail_protocol(error);
    result->value = rig_to_json(&rig);
    return true;
}

static bool act(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                GError **error)
{
    static const Field fields[] = {{"action", read_json, .required = true}, {0}};
    json_auto_t *action = NULL;
    return fields_read(fields, call->arguments, &action, error) &&
           send_action(call, action, result, error);
}

static bool get_state(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                      GError **error)
{
    return fields_read(no_fields, call->arguments, NULL, error) &&
           send_action(call, NULL, result, error);
}

static bool reset(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                  GError **error)
{
    json_auto_t *action = rig_to_json(&rig_at_rest);
    return fields_read(no_fields, call->arguments, NULL, error) &&
           send_action(call, action, result, error);
}

static bool start_recording(G_GNUC_UNUSED json_t *config, const ControlCall *call,
                            G_GNUC_UNUSED ControlResult *result, GError **error)
{
    return peer_start_recording(&headset, call, error);
}

static bool stop_recording(G_GNUC_UNUSED json_t *config, const ControlCall *call,
                           G_GNUC_UNUSED ControlResult *result, GError **error)
{
    return peer_stop_recording(&headset, call, error);
}

static const NamedMethod methods[] = {
    {"observe", observe, "Take a picture of both eyes, side by side."},
    {"step", step, "Act, wait for a frame that was drawn afterwards, and take its picture."},
    {"action", act, "Set poses, buttons and axes."},
    {"state", get_state, "Give all poses, buttons and axes."},
    {"reset", reset, "Go back to the first poses, and let go of everything."},
    {"start_recording", start_recording, "Record actions and pictures in a folder."},
    {"stop_recording", stop_recording, "End the recording."},
    {0},
};

const ControlProvider vr_provider = {"vr", vr_configure, methods};
