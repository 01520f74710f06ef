/* A live view: the sandbox's VNC server, forwarded to the host and given a fresh password. */
#include <sys/random.h>

#include "control/desktop/methods.h"
#include "sandbox/forward.h"
#include "sandbox/run.h"

enum {
    PASSWORD_BYTES = 6, /* eight characters, which is all that VNC reads */
    PATIENCE_MS = 10000,
};

static char *set_password(const ControlCall *call, const Vnc *vnc, GError **error)
{
    guchar bytes[PASSWORD_BYTES];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return fail_errno_null(error, "cannot make up a password");
    g_autofree char *password = g_strdelimit(g_base64_encode(bytes, sizeof bytes), "/", '-');
    g_autoptr(GBytes) line =
        g_bytes_new_take(g_strconcat(password, "\n", NULL), strlen(password) + 1);
    Command command = {{.argv = vnc->password_command}, .timeout = PATIENCE_MS};
    g_auto(Result) result = {{LAST_WORDS, LAST_WORDS}};
    if (!sandbox_run(call->sandbox, &command, line, &result, call->wait, error))
        return NULL;
    if (result.exit.returncode == 0)
        return g_steal_pointer(&password);
    g_autofree char *words = capture_last_words(&result.streams[1]);
    return fail_null(error, ERROR_GUEST, "%s exited with status %d%s", vnc->password_command[0],
                     result.exit.returncode, words);
}

/* 0 if it has none. */
static uint16_t find_forward(const ControlCall *call, int64_t port)
{
    json_auto_t *description = sandbox_describe(call->sandbox, false, call->wait);
    const json_t *forwards = json_object_get(description, "forwards");
    for (size_t i = 0; i < json_array_size(forwards); i++) {
        const json_t *forward = json_array_get(forwards, i);
        if (json_integer_value(json_object_get(forward, "port")) == port)
            return (uint16_t)json_integer_value(json_object_get(forward, "host_port"));
    }
    return 0;
}

bool desktop_vnc(json_t *config, const ControlCall *call, ControlResult *result, GError **error)
{
    g_auto(DesktopConfig) settings = {0};
    bool forward = true;
    if (!fields_read((Field[]){{"forward", read_bool}, {0}}, call->arguments, &forward, error) ||
        !desktop_config_read(config, &settings, error))
        return false;
    if (forward && !principal_is_operator(call->principal))
        return fail(error, ERROR_FORBIDDEN, "only the operator may open a port of the host");
    const Vnc *vnc = &settings.vnc;
    if (!vnc->port)
        return fail(error, ERROR_UNSUPPORTED, "this desktop's template has no VNC server");
    g_autofree char *password = set_password(call, vnc, error);
    if (password && !forward) {
        result->value =
            json_pack("{s:I, s:s}", "port", (json_int_t)vnc->port, "password", password);
        return true;
    }
    uint16_t host_port = find_forward(call, vnc->port);
    if (!password ||
        (!host_port && !forward_add(call->sandbox, (uint16_t)vnc->port, &host_port, error)))
        return false;
    result->value =
        json_pack("{s:s, s:i, s:s}", "host", "127.0.0.1", "port", host_port, "password", password);
    return true;
}
