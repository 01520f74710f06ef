#include "control/gamepad/gamepad.h"

#include "control/gamepad/names.h"
#include "control/peer.h"

#define SERVICE "hutch-gamepad"
#define LIBRARY GUEST_FOLDER "/gamepad.so"

enum {
    HOLD_DEFAULT_MS = 200
};

_Static_assert(GAMEPAD_HOLD_MAX_MS * 2 < PEER_PATIENCE_MS, "an action is answered when it is over");

static const Peer gamepad = {"gamepad", GAMEPAD_PORT, "the service " SERVICE " may hang"};

/* Ours comes last, since it passes no call on to a later library. */
static void add_variables(Blueprint *blueprint)
{
    const char *others = g_environ_getenv(blueprint->env, "LD_PRELOAD") ?: "";
    g_autofree char *all = g_strconcat(others, *others ? ":" : "", LIBRARY, NULL);
    blueprint->env = g_environ_setenv(blueprint->env, "LD_PRELOAD", all, !strstr(others, LIBRARY));
    /* Or SDL would ask udev alone, and ignore the pad while no window of its own has the focus. */
    blueprint->env = g_environ_setenv(blueprint->env, "SDL_JOYSTICK_DEVICE", GAMEPAD_DEVICE, false);
    blueprint->env =
        g_environ_setenv(blueprint->env, "SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS", "1", false);
}

/* It starts first, so that the template's own services find the pad. */
static bool add_service(Blueprint *blueprint, GError **error)
{
    json_auto_t *services = json_pack("{s:{s:[s], s:s, s:s, s:s, s:{s:i}}}", SERVICE, "command",
                                      GUEST_FOLDER "/gamepad", "user", "0:0", "cwd", "/", "restart",
                                      "on-failure", "ready", "tcp", GAMEPAD_PORT);
    json_object_update_new(services, services_to_json(blueprint->services));
    return read_services(NULL, services, &blueprint->services, error);
}

static bool configure(json_t *config, Blueprint *blueprint, GError **error)
{
    g_autofree char *provider = NULL;
    if (!fields_read((Field[]){{"provider", read_string}, {0}}, config, &provider, error))
        return false;
    add_variables(blueprint);
    return add_service(blueprint, error);
}

static bool exchange(const ControlCall *call, GamepadMessage type, const Gesture *gesture,
                     PadReport *report, GError **error)
{
    g_autoptr(Conversation) link =
        peer_ask(&gamepad, call->sandbox, type, gesture, sizeof *gesture, call->wait, error);
    Frame frame;
    if (!peer_expect(&gamepad, link, GAMEPAD_REPORT, &frame, error))
        return false;
    if (frame.payload.left != sizeof *report)
        return fail_protocol(error);
    reader_take(&frame.payload, report, sizeof *report);
    return true;
}

typedef struct {
    Gesture gesture;
    int64_t hold;
} Request;

#define BUTTONS(key, ...) FIELD_AS(key, Request, gesture, read_pad_buttons, __VA_ARGS__)
#define AXES FIELD_AS("axes", Request, gesture, read_pad_axes)
#define DURATION FIELD(Request, hold, read_duration, .max = GAMEPAD_HOLD_MAX_MS)

/* Reads all the arguments before anything is sent. Every method gives the state that it leaves. */
static bool perform(const ControlCall *call, GamepadMessage type, const Field *fields,
                    ControlResult *result, GError **error)
{
    Request request = {.gesture.given = type == GAMEPAD_RELEASE ? ~(PadInputSet)0 : 0,
                       .hold = type == GAMEPAD_ACT ? HOLD_DEFAULT_MS : 0};
    if (!fields_read(fields, call->arguments, &request, error))
        return false;
    request.gesture.hold = (uint32_t)request.hold;
    PadReport report = {0};
    if (!exchange(call, type, &request.gesture, &report, error))
        return false;
    result->value = pad_report_to_json(&report);
    return true;
}

static bool press(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                  GError **error)
{
    static const Field fields[] = {BUTTONS("button", .required = true), DURATION, {0}};
    return perform(call, GAMEPAD_ACT, fields, result, error);
}

static bool act(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                GError **error)
{
    static const Field fields[] = {BUTTONS("buttons"), AXES, DURATION, {0}};
    return perform(call, GAMEPAD_ACT, fields, result, error);
}

static bool hold(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                 GError **error)
{
    static const Field fields[] = {BUTTONS("buttons"), AXES, {0}};
    return perform(call, GAMEPAD_HOLD, fields, result, error);
}

static bool release(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                    GError **error)
{
    static const Field fields[] = {FIELD_AS("names", Request, gesture, read_pad_names), {0}};
    return perform(call, GAMEPAD_RELEASE, fields, result, error);
}

static bool state(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                  GError **error)
{
    return perform(call, GAMEPAD_ASK, (Field[]){{0}}, result, error);
}

static const NamedMethod methods[] = {
    {"press", press, "Press a button, and let go of it."},
    {"action", act, "Press buttons and move axes for a time."},
    {"hold", hold, "Press buttons and move axes until they are released."},
    {"release", release, "Let go of some buttons and axes, or of all."},
    {"state", state, "Tell what is pressed, and how many programs read the pad."},
    {0},
};

const ControlProvider gamepad_provider = {"gamepad", configure, methods};
