#include "control/browser/program/chromium.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COMMANDS_FD = 3, /* where --remote-debugging-pipe reads and writes */
    REPLIES_FD = 4,
    READ_SIZE = 256 << 10,
    MESSAGE_SIZE_MAX = 64 << 20,
    SEND_PATIENCE_MS = 5000,
    EXIT_PATIENCE_MS = 1000,
    EXIT_POLL_MS = 10,
    ESCAPE_LENGTH = 6, /* of \uXXXX */
};

static int spawn(pid_t *pid, char *const *command, int socket)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, COMMANDS_FD);
    posix_spawn_file_actions_adddup2(&actions, socket, REPLIES_FD);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int number = posix_spawnp(pid, command[0], &actions, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

bool chromium_start(Chromium *chromium, char *const *command, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket");
    auto_fd ours = ends[0];
    auto_fd theirs = ends[1];
    pid_t pid = 0;
    if (!fd_set_nonblocking(ours) || (errno = spawn(&pid, command, theirs)))
        return fail_errno(error, "cannot run %s", command[0]);
    *chromium = (Chromium){pid, fd_steal(&ours)};
    return true;
}

int chromium_stop(Chromium *chromium)
{
    fd_close(&chromium->socket);
    siginfo_t ended = {0};
    Wait wait = wait_at_most(WAIT_FOREVER, EXIT_PATIENCE_MS);
    while (!ended.si_pid && wait_sleep(wait, EXIT_POLL_MS))
        waitid(P_PID, (id_t)chromium->pid, &ended, WEXITED | WNOHANG | WNOWAIT);
    kill(-chromium->pid, SIGKILL);
    int status = 0;
    waitpid(chromium->pid, &status, 0);
    buffer_clear(&chromium->input);
    *chromium = (Chromium){.socket = -1};
    return status;
}

int chromium_send(Chromium *chromium, const char *session, const char *method, json_t *parameters)
{
    json_auto_t *message = json_pack("{s:i, s:s, s:s*, s:o*}", "id", ++chromium->last_id, "method",
                                     method, "sessionId", session, "params", parameters);
    g_autofree char *text = json_text(message);
    if (!fd_write(chromium->socket, text, strlen(text) + 1,
                  wait_at_most(WAIT_FOREVER, SEND_PATIENCE_MS)))
        shutdown(chromium->socket, SHUT_RDWR);
    return chromium->last_id;
}

/* -1 for an event. Chromium writes the id first. */
static int id_of(const char *text)
{
    static const char start[] = "{\"id\":";
    return g_str_has_prefix(text, start) ? (int)strtol(text + strlen(start), NULL, 10) : -1;
}

static bool is_surrogate(const char *escape, const char *second_digits)
{
    return escape[0] == '\\' && escape[1] == 'u' && g_ascii_tolower(escape[2]) == 'd' &&
           escape[3] && strchr(second_digits, escape[3]) && escape[4] && escape[5];
}

/* A page's strings may hold half of a UTF-16 pair, which jansson refuses. */
static void repair_surrogates(char *text)
{
    static const char replacement[ESCAPE_LENGTH] = {'\\', 'u', 'f', 'f', 'f', 'd'};
    for (char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (is_surrogate(at, "89abAB") && is_surrogate(at + ESCAPE_LENGTH, "cdefCDEF"))
            at += ESCAPE_LENGTH;
        else if (is_surrogate(at, "89abcdefABCDEF"))
            memcpy(at, replacement, sizeof replacement);
    }
}

static json_t *unreadable(int id)
{
    return json_pack("{s:i, s:{s:s}}", "id", id, "error", "message",
                     "the answer is over 64 MiB, or nested too deeply");
}

static json_t *parse(char *text)
{
    repair_surrogates(text);
    /* JavaScript has whole numbers that 64 bits do not hold. */
    return json_loads(text, JSON_ALLOW_NUL, NULL)
               ?: json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL)
                      ?: unreadable(id_of(text));
}

static json_t *take_message(Chromium *chromium)
{
    Buffer *input = &chromium->input;
    char *text = (char *)input->data;
    size_t left = input->length - chromium->searched;
    const char *end = left ? memchr(text + chromium->searched, 0, left) : NULL;
    if (!end && input->length > MESSAGE_SIZE_MAX) {
        text[input->length - 1] = '\0';
        chromium->dropped_id = chromium->dropped_id ?: id_of(text);
        input->length = 0;
    }
    chromium->searched = end ? 0 : input->length;
    if (!end)
        return NULL;
    json_t *message = chromium->dropped_id ? unreadable(chromium->dropped_id) : parse(text);
    chromium->dropped_id = 0;
    buffer_consume(input, (size_t)(end - text) + 1);
    return message;
}

json_t *chromium_receive(Chromium *chromium, Wait wait)
{
    /* A page can keep the pipe full for ever, so the time is checked even if there is no waiting.
     */
    if (!wait_sleep(wait, 0))
        return NULL;
    json_t *message;
    while (!(message = take_message(chromium))) {
        uint8_t *place = buffer_reserve(&chromium->input, READ_SIZE);
        ssize_t got = place ? fd_read(chromium->socket, place, READ_SIZE, wait) : -1;
        if (got <= 0) {
            errno = got ? errno : ECONNRESET;
            return NULL;
        }
        chromium->input.length += (size_t)got;
    }
    return message;
}
