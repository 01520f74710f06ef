#include "image/credential-helper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/program.h"
#include "image/blob.h"
#include "wire/fd.h"

enum {
    ANSWER_MAX = 64 << 10,
    ANSWER_MS = 60 * 1000, /* time enough to unlock a keyring */
};

/* The output is a file, not a pipe, which an agent that the helper leaves running would hold open.
 */
static bool await(pid_t pid, Wait wait)
{
    auto_fd process = pidfd_open(pid, 0);
    bool ended = process >= 0 && wait_for(wait, process, POLLIN);
    int failure = errno;
    if (!ended)
        kill(-pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return ended || fail_with(failure);
}

static bool run(char *program, const char *server, Wait wait, Blob *output, GError **error)
{
    auto_blob input = BLOB_CLOSED;
    if (!blob_create(&input, NULL, error) || !blob_create(output, NULL, error))
        return false;
    pid_t pid = -1;
    if (pwrite(input.fd, server, strlen(server), 0) >= 0)
        pid = spawn_program(
            &(Spawn){(char *[]){program, "get", NULL}, .stdio = {input.fd, output->fd, -1}});
    if (pid < 0)
        return fail_errno(error, "cannot run %s", program);
    return await(pid, wait_at_most(wait, ANSWER_MS)) ||
           fail_errno(error, "%s gave no answer", program);
}

bool credential_helper_ask(const char *helper, const char *server, Wait wait, RegistryLogin *login,
                           GError **error)
{
    if (strchr(helper, '/'))
        return fail(error, ERROR_INVALID, "the name of a credential helper cannot hold a \"/\"");
    g_autofree char *program = g_strconcat("docker-credential-", helper, NULL);
    auto_blob output = BLOB_CLOSED;
    if (!run(program, server, wait, &output, error))
        return false;
    g_autofree char *text = g_malloc0(ANSWER_MAX + 1);
    if (pread(output.fd, text, ANSWER_MAX, 0) < 0)
        return fail_errno(error, "cannot read the answer of %s", program);
    json_auto_t *answer = json_parse_object(text, strlen(text), NULL);
    const char *username = json_get_string(answer, "Username");
    const char *secret = json_get_string(answer, "Secret");
    if (!username || !secret)
        return strstr(text, "credentials not found") ||
               fail(error, ERROR_SETUP, "%s failed; to see why, run `echo %s | %s get`", program,
                    server, program);
    if (*secret)
        *login = (RegistryLogin){g_str_equal(username, "<token>") ? NULL : g_strdup(username),
                                 g_strdup(secret)};
    return true;
}
