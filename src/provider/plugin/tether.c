#include "base/fields.h"
#include "provider/plugin/internal.h"

Tether *tether_new(const Offer *offer, PluginProcess *process, const char *sandbox_id,
                   const json_t *answer)
{
    Tether *tether = g_atomic_rc_box_new(Tether);
    *tether = (Tether){offer, plugin_process_ref(process), g_strdup(sandbox_id),
                       .operations.release = (GDestroyNotify)tether_unref};
    json_t *methods = json_object_get(answer, "methods");
    if (methods)
        read_strings(NULL, methods, &tether->methods, NULL);
    commands_offer(tether);
    files_offer(tether);
    return tether;
}

Tether *tether_ref(Tether *tether)
{
    return g_atomic_rc_box_acquire(tether);
}

static void tether_clear(void *pointer)
{
    Tether *tether = pointer;
    plugin_process_unref(tether->process);
    g_strfreev(tether->methods);
    g_free(tether->sandbox_id);
}

void tether_unref(Tether *tether)
{
    if (tether)
        g_atomic_rc_box_release_full(tether, tether_clear);
}

bool tether_serves(const Tether *tether, const char *method)
{
    return tether->methods && g_strv_contains((const char *const *)tether->methods, method);
}

json_t *tether_call(const Tether *tether, const char *method, json_t *params, Wait wait,
                    GError **error)
{
    if (!params)
        return fail_null(error, ERROR_INVALID, "a plugin takes only words and paths in UTF-8");
    json_object_set_new(params, "sandbox_id", json_string(tether->sandbox_id));
    return plugin_ask(tether->process, method, params, wait, error);
}

json_t *tether_ask(const Tether *tether, const char *method, json_t *params, Wait wait,
                   GError **error)
{
    return tether_call(tether, method, params, plugin_wait(tether->offer->plugin, wait), error);
}

bool tether_do(const Tether *tether, const char *method, json_t *params, Wait wait, GError **error)
{
    json_auto_t *answer = tether_ask(tether, method, params, wait, error);
    return answer != NULL;
}

bool tether_fail_answer(const Tether *tether, const char *method, GError **error)
{
    return fail(error, ERROR_GUEST, "plugin %s gave an answer to \"%s\" that makes no sense",
                plugin_name(tether->offer->plugin), method);
}

json_t *base64_from(Reader data)
{
    g_autofree char *text = g_base64_encode(data.data, data.left);
    return json_string_nocheck(text);
}

void base64_take(const json_t *text, Buffer *bytes)
{
    size_t size = json_string_length(text);
    uint8_t *place = size ? buffer_reserve(bytes, size / 4 * 3 + 3) : NULL;
    if (place)
        bytes->length +=
            g_base64_decode_step(json_string_value(text), size, place, &(int){0}, &(unsigned){0});
}
