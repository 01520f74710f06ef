#include "control/vr/config.h"

#include "control/desktop/desktop.h"
#include "control/vr/vr.h"
#include "wire/protocol.h"

enum {
    NATIVE_WIDTH = 960, /* of an eye of Monado's remote headset */
    NATIVE_HEIGHT = 1080,
    /* Both eyes then fit in one request to the X server, which no capture can cut in two. */
    WIDTH_MAX = 1344,
    HEIGHT_MAX = 1512,
    RATE = 60,
    RATE_MAX = 240,
    READY_TIMEOUT_MS = 90000,
    TOOL_WIDTH = 640,
};

typedef struct {
    int64_t width, height, fps, hz, ready_timeout;
    bool wait_for_content;
} VrConfig;

/* The game's keys are a service's, and are read as those. */
static const Field fields[] = {
    {"provider", read_nothing},
    FIELD(VrConfig, width, read_integer, .min = NATIVE_WIDTH / 15.0, .max = WIDTH_MAX),
    FIELD(VrConfig, height, read_integer, .min = NATIVE_HEIGHT / 15.0, .max = HEIGHT_MAX),
    FIELD(VrConfig, fps, read_integer, .min = 1, .max = RATE_MAX),
    FIELD(VrConfig, hz, read_integer, .min = 1, .max = RATE_MAX),
    {"game_command", read_nothing},
    {"game_env", read_nothing},
    {"game_user", read_nothing},
    {"game_cwd", read_nothing},
    FIELD(VrConfig, ready_timeout, read_duration, .min = 1),
    FIELD(VrConfig, wait_for_content, read_bool),
    /* Sandweave's, about a stream of frames that is not kept here. */
    {"mirror", read_nothing},
    {"slots", read_nothing},
    {"transport", read_nothing},
    {0},
};

static bool config_read(json_t *config, VrConfig *settings, GError **error)
{
    *settings =
        (VrConfig){.fps = RATE, .ready_timeout = READY_TIMEOUT_MS, .wait_for_content = true};
    if (!fields_read(fields, config, settings, error))
        return false;
    if (!settings->width)
        settings->width = (settings->height ?: NATIVE_HEIGHT) * NATIVE_WIDTH / NATIVE_HEIGHT;
    if (!settings->height)
        settings->height = settings->width * NATIVE_HEIGHT / NATIVE_WIDTH;
    return true;
}

double vr_tool_scale(json_t *config)
{
    VrConfig settings;
    return config_read(config, &settings, NULL) ? MIN(TOOL_WIDTH / (double)settings.width, 1) : 1;
}

static json_t *game_service(json_t *config, const VrConfig *settings, GError **error)
{
    static const char *const keys[] = {"command", "env", "user", "cwd"};
    json_auto_t *game = json_pack("{s:{s:[s, s]}, s:f}", "ready", "exec", GUEST_FOLDER "/vr",
                                  settings->wait_for_content ? "--has-content" : "--has-frame",
                                  "ready_timeout", (double)settings->ready_timeout / 1000);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *key = g_strconcat("game_", keys[i], NULL);
        json_auto_t *part = json_pack("{s:O*}", keys[i], json_object_get(config, key));
        if (!service_check_part("game", part, error)) {
            g_prefix_error(error, "%s: ", key);
            return NULL;
        }
        json_object_update(game, part);
    }
    return g_steal_pointer(&game);
}

static bool add_game(json_t *config, const VrConfig *settings, Blueprint *blueprint, GError **error)
{
    json_auto_t *game = game_service(config, settings, error);
    json_t *command = json_object_get(game, "command");
    if (!command || json_is_null(command))
        return game;
    json_auto_t *services = services_to_json(blueprint->services);
    json_object_set(services, "game", game);
    return read_services(NULL, services, &blueprint->services, error);
}

static void set_number(Blueprint *blueprint, const char *name, int64_t number)
{
    g_autofree char *text = g_strdup_printf("%d", (int)number);
    blueprint->env = g_environ_setenv(blueprint->env, name, text, true);
}

static int64_t percent_of(int64_t part, int64_t whole)
{
    return (part * 100 + whole - 1) / whole;
}

bool vr_configure(json_t *config, Blueprint *blueprint, GError **error)
{
    VrConfig settings;
    if (!config_read(config, &settings, error))
        return false;
    g_autofree char *size = g_strdup_printf("%dx%d", (int)settings.width * 2, (int)settings.height);
    blueprint->env = g_environ_setenv(blueprint->env, "HUTCH_VR_RESOLUTION", size, true);
    /* Programs then draw as many pixels as are shown, where Monado would ask for twice that. */
    set_number(
        blueprint, "XRT_COMPOSITOR_SCALE_PERCENTAGE",
        MAX(percent_of(settings.width, NATIVE_WIDTH), percent_of(settings.height, NATIVE_HEIGHT)));
    set_number(blueprint, "XRT_COMPOSITOR_DEFAULT_FRAMERATE", settings.hz ?: settings.fps);
    return add_game(config, &settings, blueprint, error);
}
