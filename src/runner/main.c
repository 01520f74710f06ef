/* hutch-runner: lends this machine to a server, until it is told to end. `hutch runner` starts it.
 */

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "daemon/parts.h"
#include "image/image.h"
#include "runner/connection.h"
#include "runner/dial.h"
#include "runner/quarters.h"
#include "wire/fd.h"

enum {
    EXIT_OWN_FAILURE = 125
};

typedef struct {
    const Parts *parts;
    const Quarters *quarters;
    Connection connection;
    GError *failure;
} Work;

/* Any line may quote the server. */
static void log_line(G_GNUC_UNUSED const char *domain, GLogLevelFlags level, const char *message,
                     G_GNUC_UNUSED void *nothing)
{
    g_autofree char *escaped = text_escape(message, "\n");
    if (!(level & (G_LOG_LEVEL_DEBUG | G_LOG_LEVEL_INFO)))
        dprintf(STDERR_FILENO, "hutch: %s\n", escaped);
}

static void *work(void *pointer)
{
    Work *job = pointer;
    Connection *connection = &job->connection;
    const char *workspace = job->quarters->workspace;
    g_autoptr(Machines) machines = connection->machines =
        machines_open(job->parts->preparer, connection->options->sandbox, workspace,
                      connection->wait, &job->failure);
    if (machines) {
        g_message("commands run on the provider %s, with the workspace %s", machines->provider,
                  workspace);
        connection_keep(connection, &job->failure);
    }
    if (wait_sleep(connection->wait, 0))
        kill(getpid(), SIGTERM);
    else
        g_clear_error(&job->failure);
    return NULL;
}

static bool work_until_ended(Work *job, const sigset_t *endings, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot set the process up");
    auto_fd watched = ends[0];
    job->connection.wait = (Wait){NO_DEADLINE, watched};
    GThread *thread = g_thread_new("runner", work, job);
    sigwait(endings, &(int){0});
    shutdown(ends[1], SHUT_RDWR);
    g_thread_join(thread);
    close(ends[1]);
    if (job->failure)
        g_propagate_error(error, job->failure);
    return !job->failure;
}

/* No child is to inherit the secrets that stdin holds. */
static bool drop_stdin(GError **error)
{
    auto_fd null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return dup2(null, STDIN_FILENO) >= 0 || fail_errno(error, "cannot open /dev/null");
}

static bool run(GError **error)
{
    g_auto(RunnerOptions) options = {0};
    if (!runner_options_read(&options, STDIN_FILENO, error) || !drop_stdin(error))
        return false;
    g_autoptr(GUri) address =
        dial_address(options.server, options.user_id ?: runner_name(&options), error);
    sigset_t endings;
    g_auto(Quarters) quarters = NO_QUARTERS;
    g_auto(Parts) parts = {0};
    if (!address || !quarters_claim(&quarters, &options, error) ||
        !parts_set_process_up(&quarters.home, &endings, error) ||
        !parts_start(&parts, &quarters.home, (Start){0}, error))
        return false;
    Work job = {&parts, &quarters, {&options, address, quarters.identity}};
    bool served = work_until_ended(&job, &endings, error);
    home_stop_listening(&quarters.home);
    return served;
}

int main(void)
{
    g_autoptr(GError) error = NULL;
    close_range(STDERR_FILENO + 1, ~0U, 0);
    g_log_set_default_handler(log_line, NULL);
    image_init();
    if (run(&error))
        return EXIT_SUCCESS;
    g_message("%s", error->message);
    return EXIT_OWN_FAILURE;
}
