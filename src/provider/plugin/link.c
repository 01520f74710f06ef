#include "base/fields.h"
#include "provider/plugin/internal.h"

Link *link_new(const Offer *offer, PluginProcess *process, const char *sandbox_id,
               const json_t *answer)
{
    Link *link = g_atomic_rc_box_new(Link);
    *link = (Link){offer, plugin_process_ref(process), g_strdup(sandbox_id),
                   .operations.release = (GDestroyNotify)link_unref};
    json_t *methods = json_object_get(answer, "methods");
    if (methods)
        read_strings(NULL, methods, &link->methods, NULL);
    commands_offer(link);
    files_offer(link);
    return link;
}

Link *link_ref(Link *link)
{
    return g_atomic_rc_box_acquire(link);
}

static void link_clear(void *pointer)
{
    Link *link = pointer;
    plugin_process_unref(link->process);
    g_strfreev(link->methods);
    g_free(link->sandbox_id);
}

void link_unref(Link *link)
{
    if (link)
        g_atomic_rc_box_release_full(link, link_clear);
}

bool link_serves(const Link *link, const char *method)
{
    return link->methods && g_strv_contains((const char *const *)link->methods, method);
}

json_t *link_call(const Link *link, const char *method, json_t *params, Wait wait, GError **error)
{
    if (!params)
        return fail_null(error, ERROR_INVALID, "a plugin takes only words and paths in UTF-8");
    json_object_set_new(params, "sandbox_id", json_string(link->sandbox_id));
    return plugin_ask(link->process, method, params, wait, error);
}

json_t *link_ask(const Link *link, const char *method, json_t *params, Wait wait, GError **error)
{
    return link_call(link, method, params, plugin_wait(link->offer->plugin, wait), error);
}

bool link_do(const Link *link, const char *method, json_t *params, Wait wait, GError **error)
{
    json_auto_t *answer = link_ask(link, method, params, wait, error);
    return answer != NULL;
}

bool link_fail_answer(const Link *link, const char *method, GError **error)
{
    return fail(error, ERROR_GUEST, "plugin %s gave an answer to \"%s\" that makes no sense",
                plugin_name(link->offer->plugin), method);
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
