/* The commands that start a program in a sandbox. */
#include <unistd.h>

#include "cli/actions.h"
#include "cli/api.h"
#include "cli/relay.h"
#include "cli/report.h"
#include "cli/request.h"
#include "cli/terminal.h"
#include "cli/work.h"

#define COMMAND_KEYS (WITH(COMMAND) | WITH(CWD) | WITH(TIMEOUT) | WITH(LOGIN))

static void give_terminal(json_t *command)
{
    json_object_set_new(command, "pty", terminal_describe());
    json_t *env = json_pack("{ss}", "TERM", g_getenv("TERM") ?: "xterm");
    json_object_update(env, json_object_get(command, "env"));
    json_object_set_new(command, "env", env);
}

static bool wants_input(const Invocation *invocation)
{
    if (invocation->values[OPTION_BACKGROUND])
        return invocation->values[OPTION_INTERACTIVE] != NULL;
    return !invocation->values[OPTION_NO_STDIN] && !stdin_is_null();
}

/* `shared` is the options that belong to the command only where there is no new sandbox. */
static json_t *describe_command(const Invocation *invocation, OptionSet shared, bool terminal)
{
    json_t *command = invocation_body(invocation, COMMAND_KEYS | shared);
    if (wants_input(invocation))
        json_object_set_new(command, "stdin", json_true());
    if (terminal)
        give_terminal(command);
    return command;
}

static json_t *describe_program(const Invocation *invocation, const char **argv, OptionSet shared,
                                GError **error)
{
    if (*argv && invocation->values[OPTION_COMMAND])
        return fail_null(
            error, ERROR_INVALID,
            "-c takes the whole command as one string, but \"%s\" follows; quote it all", *argv);
    if (!*argv && !invocation->values[OPTION_COMMAND])
        return fail_null(
            error, ERROR_INVALID,
            "there is nothing to run; give a program or -c 'STRING', or use `hutch shell`");
    json_t *command = describe_command(invocation, shared, invocation->values[OPTION_TTY]);
    if (*argv)
        json_object_set_new(command, "argv", json_from_strings((char *const *)argv));
    return command;
}

typedef struct {
    RelayPlan plan;
    RelayResult result;
} Stream;

static Stream stream_for(const char *request, json_t *opening, const json_t *command)
{
    json_t *size = json_object_get(command, "pty");
    RelayPlan plan = {
        .request = request,
        .opening = opening,
        .input = json_is_true(json_object_get(command, "stdin")),
        .terminal = size != NULL,
        .size = size,
    };
    return (Stream){plan};
}

static bool attempt_stream(void *context, GError **error)
{
    Stream *stream = context;
    return relay_run(&stream->plan, &stream->result, error);
}

static bool run_in_new(Invocation *invocation, json_t *command, GError **error)
{
    json_auto_t *sandbox = request_sandbox(invocation, error);
    if (!sandbox)
        return false;
    json_auto_t *opening = json_pack("{sO sO}", "sandbox", sandbox, "command", command);
    Stream stream = stream_for("GET /v1/run", opening, command);
    bool ran = work_when_prepared(sandbox, attempt_stream, &stream, error);
    invocation->status = stream.result.status;
    return ran;
}

static bool run_in_existing(Invocation *invocation, json_t *command, GError **error)
{
    g_autofree char *request = api_request("GET /v1/sandboxes/%s/exec", invocation->operands[0]);
    Stream stream = stream_for(request, command, command);
    bool ran = attempt_stream(&stream, error);
    invocation->status = stream.result.status;
    return ran;
}

bool do_run(Invocation *invocation, GError **error)
{
    json_auto_t *command = describe_program(invocation, invocation->operands, 0, error);
    return command && run_in_new(invocation, command, error);
}

bool do_exec(Invocation *invocation, GError **error)
{
    bool background = invocation->values[OPTION_BACKGROUND];
    if (invocation->values[OPTION_JSON] && !background)
        return fail(error, ERROR_INVALID, "--json goes with --background");
    json_auto_t *command =
        describe_program(invocation, invocation->operands + 1, WITH(ENV) | WITH(USER), error);
    if (!command)
        return false;
    if (!background)
        return run_in_existing(invocation, command, error);
    json_auto_t *process =
        api_call(command, error, "POST /v1/sandboxes/%s/processes", invocation->operands[0]);
    if (process)
        report_created(invocation, process);
    return process != NULL;
}

bool do_shell(Invocation *invocation, GError **error)
{
    bool existing = invocation->operand_count > 0;
    const char *misplaced = invocation_first_of(invocation, CREATION_OPTIONS);
    if (existing && misplaced)
        return fail(error, ERROR_INVALID,
                    "%s describes a new sandbox; leave out either it or \"%s\"", misplaced,
                    invocation->operands[0]);
    json_auto_t *command =
        describe_command(invocation, existing ? WITH(ENV) | WITH(USER) : 0, isatty(STDIN_FILENO));
    json_object_set_new(command, "login", json_true());
    return (existing ? run_in_existing : run_in_new)(invocation, command, error);
}
