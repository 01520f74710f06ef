#include "tool/ripgrep.h"

#include "tool/loan.h"

enum {
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
    GRACE_SECONDS = 2, /* after which a guest gives up by itself */
};

typedef struct {
    Findings *findings;
    Execution *execution; /* NULL for a lent one */
} Collector;

void findings_clear(Findings *findings)
{
    buffer_clear(&findings->lines);
    capture_clear(&findings->complaints);
}

static bool is_full(const Findings *findings)
{
    return findings->lines.length > FINDINGS_MAX;
}

static bool could_not_run(const Findings *findings)
{
    int code = findings->exit.returncode;
    return code == EXIT_CANNOT_EXECUTE || code == EXIT_NOT_FOUND;
}

static void collect(void *context, EventType stream, Reader data)
{
    const Collector *collector = context;
    Findings *findings = collector->findings;
    if (stream == EVENT_STDERR) {
        capture_add(&findings->complaints, data);
    } else if (!is_full(findings)) {
        buffer_put(&findings->lines, data.data, data.left);
        if (is_full(findings) && collector->execution)
            execution_kill(collector->execution);
    }
}

static bool run_own(Call *call, const SearchRequest *request, Findings *findings, Wait wait,
                    GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, "rg");
    g_strv_builder_addv(words, (const char **)request->matching);
    g_strv_builder_addv(words, (const char **)request->selecting);
    g_strv_builder_add(words, request->target);
    g_auto(Command) command = {.line.argv = g_strv_builder_end(words),
                               .cwd = g_strdup(request->folder)};
    g_autoptr(Execution) execution = execution_start(call->sandbox, &command, wait, error);
    if (!execution || !execution_finish(execution, (Reader){0}, collect,
                                        &(Collector){findings, execution}, error))
        return false;
    findings->exit = execution_process(execution)->exit;
    /* A plugin's shell may trim what it passes on. */
    Buffer *lines = &findings->lines;
    if (!findings->exit.signal && lines->length && lines->data[lines->length - 1] != '\n')
        buffer_put(lines, "\n", 1);
    return true;
}

static bool follow_lent(Conversation *guest, Findings *findings, GError **error)
{
    Frame frame;
    while (!is_full(findings)) {
        if (!(wait_sleep(guest->channel.wait, 0) || fail_errno(error, "the search did not end")) ||
            !conversation_next(guest, &frame, error))
            return false;
        if (frame.type == MESSAGE_EXITED) {
            g_autoptr(Process) ended =
                process_from_report(guest->sandbox, frame.payload, false, error);
            findings->exit = ended ? ended->exit : findings->exit;
            return ended != NULL;
        }
        collect(&(Collector){findings}, frame.type == MESSAGE_STDOUT ? EVENT_STDOUT : EVENT_STDERR,
                frame.payload);
    }
    return true;
}

static bool run_lent(Call *call, SearchRequest request, Findings *findings, Wait wait,
                     GError **error)
{
    g_autofree char *program = g_find_program_in_path("rg");
    if (!program)
        return fail(error, ERROR_UNSUPPORTED,
                    "ripgrep is missing; install the package ripgrep where hutchd runs");
    g_autoptr(GPtrArray) files = loan_list(program, error);
    if (!files || !sandbox_actor(call->sandbox, NULL, &request.actor, error))
        return false;
    request.files = files->len;
    request.seconds = SEARCH_SECONDS + GRACE_SECONDS;
    g_autoptr(Conversation) guest = conversation_open(
        call->sandbox, REQUEST_SEARCH, search_request_members, &request, wait, error);
    if (!guest || !loan_send(files, guest, error) || !follow_lent(guest, findings, error))
        return false;
    g_autoptr(GString) why = capture_text(&findings->complaints);
    return !could_not_run(findings) ||
           fail(error, ERROR_UNSUPPORTED,
                "hutchd's own ripgrep cannot run on that machine (%s); install the package ripgrep "
                "there",
                g_strchomp(why->str));
}

/* A user who may write files and run nothing could put a script in the place of a sandbox's own. */
static bool run_either(Call *call, SearchRequest request, Findings *findings, Wait wait,
                       GError **error)
{
    const Session *session = call->session;
    if (session->may_execute || (session->runner && !session->is_fenced)) {
        if (!run_own(call, &request, findings, wait, error))
            return false;
        if (!could_not_run(findings))
            return true;
        findings_clear(findings);
        *findings = NO_FINDINGS;
    }
    return run_lent(call, request, findings, wait, error);
}

bool ripgrep_run(Call *call, SearchRequest request, Findings *findings, GError **error)
{
    g_autoptr(GError) failure = NULL;
    Wait wait = wait_at_most(call->wait, (int64_t)SEARCH_SECONDS * 1000);
    if (run_either(call, request, findings, wait, &failure))
        return true;
    if (!(findings->exit.timed_out = error_kind(failure) == ERROR_TIMEOUT))
        g_propagate_error(error, g_steal_pointer(&failure));
    return findings->exit.timed_out;
}
