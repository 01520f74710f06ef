/* The commands about what already runs in a sandbox. */
#include <stdio.h>
#include <unistd.h>

#include "cli/actions.h"
#include "cli/api.h"
#include "cli/relay.h"
#include "cli/report.h"
#include "cli/terminal.h"

static char *cell_argv(const json_t *process, const char *key)
{
    const json_t *argv = json_object_get(process, key);
    GString *line = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(argv); i++) {
        const char *word = json_string_value(json_array_get(argv, i)) ?: "";
        bool plain = *word && !strpbrk(word, " \t\n'\"\\$`;&|<>()*?#");
        g_autofree char *quoted = plain ? g_strdup(word) : g_shell_quote(word);
        g_string_append_printf(line, "%s%s", i > 0 ? " " : "", quoted);
    }
    return g_string_free(line, false);
}

bool do_ps(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"ID", cell_text, "id"},           {"PID", cell_text, "pid"},
        {"SERVICE", cell_text, "service"}, {"STATE", cell_process_state},
        {"COMMAND", cell_argv, "argv"},    {NULL},
    };
    g_autofree char *request =
        api_request("GET /v1/sandboxes/%s/processes", invocation->operands[0]);
    return report_listing(invocation, request, "processes", columns, error);
}

bool do_kill(Invocation *invocation, GError **error)
{
    const char *signal = json_string_value(invocation->values[OPTION_SIGNAL]) ?: "TERM";
    json_auto_t *number = value_count(signal, NULL);
    g_autofree char *name = g_ascii_strup(signal, -1);
    json_auto_t *body =
        number ? json_pack("{sO}", "signal", number) : json_pack("{ss}", "signal", name);
    g_autofree char *processes =
        api_request("POST /v1/sandboxes/%s/processes", invocation->operands[0]);
    g_autofree char *format = g_strconcat(processes, "/%s/signal", NULL);
    return request_each(invocation, format, invocation->operands + 1, body, error);
}

/* The name by which a user picks a process. */
static char *process_name(const json_t *process)
{
    return cell_text(process, "service") ?: cell_text(process, "id");
}

/* The process that is named, or else all those whose output is kept: one at least. */
static json_t *find_processes(const Invocation *invocation, bool only_running, GError **error)
{
    const char *sandbox = invocation->operands[0];
    if (invocation->operands[1]) {
        json_t *named = api_call(NULL, error, "GET /v1/sandboxes/%s/processes/%s", sandbox,
                                 invocation->operands[1]);
        return named ? json_pack("[o]", named) : NULL;
    }
    json_auto_t *answer = api_call(NULL, error, "GET /v1/sandboxes/%s/processes", sandbox);
    if (!answer)
        return NULL;
    const json_t *all = json_object_get(answer, "processes");
    json_auto_t *kept = json_array();
    json_auto_t *running = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *process = json_array_get(all, i);
        if (!json_is_true(json_object_get(process, "background")) &&
            !json_get_string(process, "service"))
            continue;
        json_array_append(kept, process);
        if (!json_is_object(json_object_get(process, "exit")))
            json_array_append(running, process);
    }
    if (json_array_size(kept) == 0)
        return fail_null(
            error, ERROR_NOT_FOUND,
            "%s has no service and no background command; `hutch exec --background` starts one",
            sandbox);
    return json_incref(only_running && json_array_size(running) > 0 ? running : kept);
}

static bool check_single(const json_t *processes, GError **error)
{
    if (json_array_size(processes) == 1)
        return true;
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(processes); i++) {
        g_autofree char *name = process_name(json_array_get(processes, i));
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", name);
    }
    return fail(error, ERROR_INVALID, "there are several to follow; name one of them: %s",
                names->str);
}

static char *attach_request(const Invocation *invocation, const json_t *process, bool follow)
{
    g_autofree char *name = process_name(process);
    return api_request("GET /v1/sandboxes/%s/processes/%s/attach?follow=%s",
                       invocation->operands[0], name ?: "", follow ? "true" : "false");
}

bool do_attach(Invocation *invocation, GError **error)
{
    json_auto_t *processes = find_processes(invocation, true, error);
    if (!processes || !check_single(processes, error))
        return false;
    const json_t *process = json_array_get(processes, 0);
    g_autofree char *request = attach_request(invocation, process, true);
    RelayPlan plan = {
        .request = request,
        .input = !invocation->values[OPTION_NO_STDIN] && !stdin_is_null(),
        .terminal = json_is_true(json_object_get(process, "pty")),
        .visiting = true,
    };
    if (plan.terminal && plan.input && isatty(STDIN_FILENO))
        print_notice("Ctrl-] detaches");
    RelayResult result = {0};
    bool attached = relay_run(&plan, &result, error);
    invocation->status = result.status;
    return attached;
}

bool do_logs(Invocation *invocation, GError **error)
{
    bool follow = invocation->values[OPTION_FOLLOW];
    json_auto_t *processes = find_processes(invocation, follow, error);
    if (!processes || (follow && !check_single(processes, error)))
        return false;
    for (size_t i = 0; i < json_array_size(processes) && invocation->status == 0; i++) {
        const json_t *process = json_array_get(processes, i);
        if (json_array_size(processes) > 1) {
            g_autofree char *name = process_name(process);
            print_line("==> %s <==", name);
            fflush(stdout);
        }
        g_autofree char *request = attach_request(invocation, process, follow);
        RelayPlan plan = {.request = request, .visiting = true, .quiet = true};
        RelayResult result = {0};
        if (!relay_run(&plan, &result, error))
            return false;
        invocation->status = result.exited ? 0 : result.status;
    }
    return true;
}
