#include "cli/caller.h"

#include "cli/request.h"

json_t *caller_options(const Invocation *invocation, GError **error)
{
    const char *other = invocation_first_of(invocation, SANDBOX_OPTIONS | WITH(PROJECT));
    if (other && invocation->values[OPTION_SANDBOX])
        return fail_null(error, ERROR_INVALID,
                         "--sandbox and %s exclude each other: that sandbox exists already", other);
    return request_sandbox(invocation, error);
}

static void add_parameter(GString *query, const char *key, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(query, query->len > 1 ? "&%s=" : "%s=", key);
    g_string_append_uri_escaped(query, value, NULL, false);
}

char *caller_query(const Invocation *invocation, const json_t *sandbox_options)
{
    json_t *const *values = invocation->values;
    GString *query = g_string_new("?");
    add_parameter(query, "user", json_string_value(values[OPTION_AS_USER]));
    add_parameter(query, "session", json_string_value(values[OPTION_SESSION]));
    add_parameter(query, "sandbox", json_string_value(values[OPTION_SANDBOX]));
    /* Sorted, since other options mean another sandbox, and another order should not. */
    g_autofree char *text = json_object_size(sandbox_options)
                                ? json_dumps(sandbox_options, JSON_COMPACT | JSON_SORT_KEYS)
                                : NULL;
    add_parameter(query, "options", text);
    return g_string_free(query, false);
}
