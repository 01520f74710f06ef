#include "prepare/fetch.h"

#include <errno.h>

#include "base/units.h"
#include "prepare/build.h"
#include "prepare/shelf.h"
#include "sandbox/capture.h"
#include "wire/fd.h"

enum {
    REPORT_MS = 200,
    STATUS_NO_PROGRAM = 127,
};

typedef struct {
    const Input *input;
    Progress progress;
    Execution *curl;
    Sink file;
    uint64_t size;
    int failure; /* the errno that ended it on this side */
    int64_t next_report;
    Capture complaint;
} Download;

static void download_clear(Download *download)
{
    execution_free(download->curl);
    capture_clear(&download->complaint);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Download, download_clear)

static void report(Download *download)
{
    if (now_ms() < download->next_report)
        return;
    download->next_report = now_ms() + REPORT_MS;
    g_autofree char *size = format_size(download->size);
    progress_say(download->progress, PROGRESS_STATUS, "%s: %s", download->input->name, size);
}

static void receive(void *context, EventType stream, Reader data)
{
    Download *download = context;
    if (stream == EVENT_STDERR)
        capture_add(&download->complaint, data);
    if (stream == EVENT_STDERR || download->failure)
        return;
    download->size += data.left;
    if (download->size > download->input->max_size)
        download->failure = E2BIG;
    else if (!download->file.write(download->file.context, data.data, data.left))
        download->failure = errno;
    if (download->failure)
        execution_kill(download->curl);
    report(download);
}

static bool judge(const Download *download, GError **error)
{
    const Input *input = download->input;
    int status = execution_process(download->curl)->exit.returncode;
    g_autofree char *limit = format_size(input->max_size);
    g_autofree char *words = capture_last_words(&download->complaint);
    if (download->failure == E2BIG)
        return fail(error, ERROR_TOO_LARGE, "%s is larger than its max_size of %s", input->url,
                    limit);
    errno = download->failure;
    if (download->failure)
        return fail_errno(error, "cannot store %s", input->url);
    if (status == STATUS_NO_PROGRAM)
        return fail(error, ERROR_UNSUPPORTED, "the host needs curl to download %s", input->url);
    return status == 0 || fail(error, ERROR_SETUP, "curl cannot download %s%s", input->url, words);
}

static bool run_curl(const Job *job, Sandbox *sandbox, const Input *input, Sink file,
                     GError **error)
{
    /* A server that trickles is given up after a minute. */
    char *argv[] = {"curl",        "--disable",
                    "--silent",    "--show-error",
                    "--fail",      "--location",
                    "--globoff",   "--connect-timeout",
                    "15",          "--speed-time",
                    "60",          "--speed-limit",
                    "4096",        "--proto",
                    "=http,https", "--url",
                    input->url,    NULL};
    Command command = {.line.argv = argv, .actor = &(Actor){"root", "/"}};
    g_auto(Download) download = {input, job->progress,
                                 execution_start(sandbox, &command, job->wait, error), file,
                                 .complaint = LAST_WORDS};
    return download.curl &&
           execution_finish(download.curl, (Reader){0}, receive, &download, error) &&
           judge(&download, error);
}

static bool verify(const Input *input, Arrival *arrival, GError **error)
{
    Digest got = digest_finish(&arrival->hasher.hash);
    return g_str_equal(got.text, input->pin.text) ||
           fail(error, ERROR_SETUP, "%s has the SHA-256 %s, but the template pins %s", input->url,
                digest_hex(&got), digest_hex(&input->pin));
}

int fetch_input(const Job *job, const NetworkPolicy *network, const Input *input, GError **error)
{
    progress_say(job->progress, PROGRESS_STEP, "Downloading %s", input->url);
    Blueprint host = {.machine = {.host_programs = true, .resources.network = *network}};
    g_autoptr(Throwaway) sandbox = builder_create(job, &host, NETWORK_INTERNET, error);
    auto_arrival arrival = ARRIVAL_CLOSED;
    if (sandbox && arrival_open(&arrival, job->preparer->store, error) &&
        run_curl(job, sandbox, input, arrival_sink(&arrival), error) &&
        verify(input, &arrival, error) && arrival_shelve(&arrival, &input->pin, error))
        return fd_steal(&arrival.fd);
    g_prefix_error(error,
                   "the input \"%s\" could not be fetched; try again, or name a copy with "
                   "--input %s=PATH: ",
                   input->name, input->name);
    return -1;
}
