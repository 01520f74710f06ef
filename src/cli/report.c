#include "cli/report.h"

#include "cli/actions.h"
#include "cli/api.h"
#include "cli/daemon.h"

char *cell_process_state(const json_t *process, G_GNUC_UNUSED const char *key)
{
    const json_t *exit = json_object_get(process, "exit");
    GString *state = g_string_new("running");
    if (json_is_true(json_object_get(exit, "timed_out")))
        g_string_assign(state, "timed out");
    else if (json_is_true(json_object_get(exit, "oom_killed")))
        g_string_assign(state, "out of memory");
    else if (json_is_object(exit))
        g_string_printf(state, "exited with %d",
                        (int)json_integer_value(json_object_get(exit, "returncode")));
    int restarts = (int)json_integer_value(json_object_get(process, "restarts"));
    if (restarts > 0)
        g_string_append_printf(state, " (restarts: %d)", restarts);
    return g_string_free(state, false);
}

char *cell_origin(const json_t *thing, G_GNUC_UNUSED const char *key)
{
    return cell_text(thing, "image") ?: cell_text(thing, "template");
}

static void print_cell(Cell *cell, const json_t *row, const char *key)
{
    g_autofree char *text = cell(row, key);
    print_line("%s", text ?: "");
}

void report_rows(const Invocation *invocation, const Column *columns, const json_t *rows)
{
    if (invocation->values[OPTION_JSON])
        print_json(rows);
    else if (!invocation->values[OPTION_QUIET])
        print_table(columns, rows);
    else
        for (size_t i = 0; i < json_array_size(rows); i++)
            print_cell(columns->cell, json_array_get(rows, i), columns->key);
}

bool report_listing(const Invocation *invocation, const char *request, const char *key,
                    const Column *columns, GError **error)
{
    auto_http http = HTTP_CLOSED;
    json_auto_t *answer = api_open(&http, request, NULL, error) ? api_read(&http, error) : NULL;
    if (answer)
        report_rows(invocation, columns, json_object_get(answer, key));
    return answer != NULL;
}

bool report_record(const Invocation *invocation, const Column *lines, const json_t *thing)
{
    if (thing && invocation->values[OPTION_JSON])
        print_json(thing);
    else if (thing)
        print_record(lines, thing);
    return thing != NULL;
}

void report_created(const Invocation *invocation, const json_t *thing)
{
    if (invocation->values[OPTION_JSON])
        print_json(thing);
    else
        print_cell(cell_text, thing, "id");
}

void report_failure(Invocation *invocation, const GError *error)
{
    print_notice("%s", error->message);
    invocation->status = EXIT_HUTCH_FAILED;
}

bool request_each(Invocation *invocation, const char *format, const char *const *names,
                  const json_t *body, GError **error)
{
    for (; *names; names++) {
        auto_http http = HTTP_CLOSED;
        if ((http.fd = daemon_connect(true, error)) < 0)
            return false;
        g_autofree char *escaped = api_request("%s", *names);
        g_autoptr(GString) request = g_string_new(format);
        g_string_replace(request, "%s", escaped, 1);
        g_autoptr(GError) failure = NULL;
        if (!api_open(&http, request->str, body, &failure))
            report_failure(invocation, failure);
    }
    return true;
}
