/* hutchd [--detach | --server JSON]: serves the home that HUTCH_HOME names, until it is told to
 * end. */

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "auth/secret.h"
#include "base/text.h"
#include "daemon/parts.h"
#include "image/image.h"
#include "wire/fd.h"

enum {
    EXIT_OWN_FAILURE = 125
};

static void log_line(G_GNUC_UNUSED const char *domain, GLogLevelFlags level, const char *message,
                     G_GNUC_UNUSED void *nothing)
{
    json_auto_t *now = json_from_time(wall_clock_ms());
    g_autofree char *escaped = text_escape(message, "");
    secret_strike_out(escaped);
    if (!(level & (G_LOG_LEVEL_DEBUG | G_LOG_LEVEL_INFO)))
        dprintf(STDERR_FILENO, "%s %s%s\n", json_string_value(now),
                level & G_LOG_LEVEL_MESSAGE ? "" : "warning: ", escaped);
}

/* A client that starts the daemon was limited for its own sake, not for every later sandbox's. This
 * undoes what it may; `hutch doctor` names the rest. */
static void shed_starters_limits(void)
{
    static const int resources[] = {RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_AS, RLIMIT_DATA};
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
    setpriority(PRIO_PROCESS, 0, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++)
        if (setrlimit(resources[i], &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) < 0)
            raise_soft_limit(resources[i]);
}

/* `*starter` is closed once requests are served; it is -1 in the foreground. */
static bool serve(int *starter, json_t *server, GError **error)
{
    sigset_t endings;
    g_auto(Home) home;
    if (!home_claim(&home, error))
        return false;
    if (home.lock < 0)
        return *starter >= 0 ||
               fail(error, ERROR_CONFLICT, "another hutchd serves %s; `hutch shutdown` ends it",
                    home.path);
    g_auto(Parts) parts = {0};
    if (!parts_set_process_up(&home, &endings, error) ||
        (*starter >= 0 && !home_take_stdio(&home, error)) ||
        !parts_start(&parts, &home, (Start){*starter >= 0, server}, error))
        return false;
    g_message("hutchd " HUTCH_VERSION " serves %s, as process %d", home.path, getpid());
    if (*starter >= 0)
        fd_write(*starter, "", 1, WAIT_FOREVER);
    fd_close(starter);
    int number = 0;
    sigwait(&endings, &number);
    g_message("ending on SIG%s", sigabbrev_np(number));
    home_stop_listening(&home);
    return true;
}

/* The daemon writes a NUL when it serves, or else why it does not. */
static int await_daemon(int report)
{
    char text[4096] = "";
    ssize_t got = fd_read(report, text, sizeof text - 1, WAIT_FOREVER);
    if (got > 0 && !*text)
        return EXIT_SUCCESS;
    fprintf(stderr, "hutchd: %s\n", got > 0 ? text : "it ended while it was starting; see its log");
    return EXIT_OWN_FAILURE;
}

int main(int argc, char **argv)
{
    bool detach = argc == 2 && g_str_equal(argv[1], "--detach");
    json_auto_t *server = argc == 3 && g_str_equal(argv[1], "--server")
                              ? json_parse_object(argv[2], strlen(argv[2]), NULL)
                              : NULL;
    int report[2] = {-1, -1};
    if (argc > 1 && !detach && !server) {
        fputs("usage: hutchd [--detach | --server JSON]\n`hutch` starts it when it is needed.\n",
              stderr);
        return EXIT_OWN_FAILURE;
    }
    close_range(STDERR_FILENO + 1, ~0U, 0);
    pid_t pid = !detach ? 0 : pipe2(report, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0) {
        perror("hutchd: cannot fork");
        return EXIT_OWN_FAILURE;
    }
    fd_close(&report[pid > 0]);
    if (pid > 0)
        return await_daemon(report[0]);
    if (detach) {
        setsid();
        shed_starters_limits();
    }

    g_autoptr(GError) error = NULL;
    g_log_set_default_handler(log_line, NULL);
    image_init();
    bool served = serve(&report[1], server, &error);
    if (report[1] >= 0)
        fd_write(report[1], served ? "" : error->message, served ? 1 : strlen(error->message),
                 WAIT_FOREVER);
    else if (!served)
        fprintf(stderr, "hutchd: %s\n", error->message);
    return served ? EXIT_SUCCESS : EXIT_OWN_FAILURE;
}
