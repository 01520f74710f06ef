#include "control/browser/program/element.h"

#define GROUP "hutch"

static const char page_script[] = {
#include "page.js.inc"
    0};

/* Takes over `reply`. What a script throws is `kind`. */
static json_t *outcome_of(json_t *reply, ErrorKind kind, GError **error)
{
    json_auto_t *owned = reply;
    const json_t *thrown = value_at(reply, "exceptionDetails");
    if (!thrown)
        return json_incref(value_at(owned, "result"));
    const char *text = json_string_value(value_at(thrown, "exception.value"))
                           ?: json_string_value(value_at(thrown, "exception.description"))
                                  ?: text_at(thrown, "text");
    return fail_null(error, kind, "%.2000s", text);
}

static json_t *call_script(Tab *tab, const char *object, const char *action, json_t *argument,
                           bool by_value, GError **error)
{
    return tab_ask(tab, "Runtime.callFunctionOn",
                   json_pack("{s:s, s:s, s:[{s:s}, {s:o?}], s:b, s:b}", "functionDeclaration",
                             page_script, "objectId", object, "arguments", "value", action, "value",
                             argument, "returnByValue", by_value, "awaitPromise", by_value),
                   error);
}

json_t *element_run(Tab *tab, const char *object, const char *action, json_t *argument,
                    GError **error)
{
    return outcome_of(call_script(tab, object, action, argument, false, error), ERROR_CONFLICT,
                      error);
}

static char *resolve(Tab *tab, const char *key, int id, GError **error)
{
    json_auto_t *reply = tab_ask(tab, "DOM.resolveNode",
                                 json_pack("{s:i, s:s}", key, id, "objectGroup", GROUP), error);
    return reply ? g_strdup(text_at(reply, "object.objectId")) : NULL;
}

static char *find_ref(Tab *tab, int ref, GError **error)
{
    g_autoptr(GError) failure = NULL;
    int node = GPOINTER_TO_INT(g_hash_table_lookup(tab->nodes, GINT_TO_POINTER(ref)));
    g_autofree char *object = node ? resolve(tab, "backendNodeId", node, &failure) : NULL;
    json_auto_t *live = object ? element_run(tab, object, "isLive", NULL, &failure) : NULL;
    if (failure && !is_refusal(&failure, error))
        return NULL;
    /* The next document may have come meanwhile, and may give the same id to another node. */
    if (json_is_true(value_at(live, "value")) &&
        g_hash_table_contains(tab->nodes, GINT_TO_POINTER(ref)))
        return g_steal_pointer(&object);
    return fail_null(error, ERROR_NOT_FOUND, "%s; take a ref from a new outline",
                     ref > tab->browser->last_ref
                         ? "no outline has had this ref"
                         : "the ref is stale, since its element has left the page or is in another "
                           "tab");
}

static char *find_match(Tab *tab, const char *selector, GError **error)
{
    json_auto_t *document = tab_ask(tab, "DOM.getDocument", json_pack("{s:i}", "depth", 0), error);
    if (!document)
        return NULL;
    g_autoptr(GError) failure = NULL;
    json_auto_t *match = tab_ask(
        tab, "DOM.querySelector",
        json_pack("{s:i, s:s}", "nodeId", number_at(document, "root.nodeId"), "selector", selector),
        &failure);
    if (!match && is_refusal(&failure, error))
        error_set(error, ERROR_INVALID, "it is neither a ref such as e12 nor a CSS selector");
    if (match && !number_at(match, "nodeId"))
        return fail_null(error, ERROR_NOT_FOUND, "nothing on the page matches this CSS selector");
    return match ? resolve(tab, "nodeId", number_at(match, "nodeId"), error) : NULL;
}

char *element_find(Tab *tab, const char *target, GError **error)
{
    const char *word = target + (*target == '@');
    guint64 ref = 0;
    return *word == 'e' && g_ascii_string_to_unsigned(word + 1, 10, 1, INT_MAX, &ref, NULL)
               ? find_ref(tab, (int)ref, error)
               : find_match(tab, target, error);
}

json_t *page_evaluate(Tab *tab, const char *script, GError **error)
{
    json_auto_t *outcome =
        outcome_of(tab_ask(tab, "Runtime.evaluate",
                           json_pack("{s:s, s:s, s:b, s:b}", "expression", script, "objectGroup",
                                     GROUP, "replMode", true, "userGesture", true),
                           error),
                   ERROR_INVALID, error);
    const char *object = json_get_string(outcome, "objectId");
    json_auto_t *plain =
        object ? outcome_of(call_script(tab, object, "plain", json_string(script), true, error),
                            ERROR_INVALID, error)
               : json_incref(outcome);
    return plain ? json_incref(value_at(plain, "value") ?: json_null()) : NULL;
}

void elements_release(Tab *tab)
{
    tab_tell(tab, "Runtime.releaseObjectGroup", json_pack("{s:s}", "objectGroup", GROUP));
}
