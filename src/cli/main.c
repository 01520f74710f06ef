/* hutch, the command-line client. Its start is paid on every command, so it does little. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "cli/completion.h"
#include "cli/help.h"
#include "cli/print.h"
#include "wire/fd.h"

/* Otherwise the daemon's socket could take the number of stdout, and get a command's output. */
static bool fill_closed_stdio(GError **error)
{
    struct pollfd fds[] = {{.fd = 0}, {.fd = 1}, {.fd = 2}};
    poll(fds, COUNT(fds), 0);
    for (size_t i = 0; i < COUNT(fds); i++)
        if ((fds[i].revents & POLLNVAL) && open("/dev/null", O_RDWR) < 0)
            return fail_errno(error, "cannot open /dev/null");
    return true;
}

static bool show_help(const char *name, GError **error)
{
    const Command *command = name ? command_find(name, error) : NULL;
    if (command)
        help_print_command(command);
    else if (!name)
        help_print_overview();
    return command || !name;
}

static bool dispatch(char *const *words, Invocation *invocation, GError **error)
{
    if (!words[0])
        return show_help(NULL, error);
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, words[0]))
        return show_help(words[1], error);
    if (g_strv_contains((const char *[]){"--version", "version", NULL}, words[0])) {
        puts("hutch " HUTCH_VERSION);
        return true;
    }
    if (g_str_equal(words[0], "--complete")) {
        completion_answer(words + 1);
        return true;
    }
    const Command *command = command_find(words[0], error);
    if (!command || !command_parse(command, words + 1, invocation, error))
        return false;
    if (invocation->values[OPTION_HELP])
        return show_help(command->name, error);
    return command->action(invocation, error);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(Invocation) invocation = {0};
    /* Left to itself, jansson reads /dev/urandom, though no guest chooses our keys. */
    json_object_seed(1);
    if (fill_closed_stdio(&error) && dispatch(argv + (argc > 0), &invocation, &error) &&
        ((fflush(stdout) == 0 && !ferror(stdout)) || fail_errno(&error, "cannot write to stdout")))
        return invocation.status;
    print_notice("%s", error->message);
    return EXIT_HUTCH_FAILED;
}
