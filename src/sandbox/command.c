#include "sandbox/command.h"

#include "base/text.h"
#include "sandbox/internal.h"

/* What Linux allows, with the usual stack. */
enum {
    WORD_SIZE_MAX = 128 << 10,
    WORDS_SIZE_MAX = 2 << 20,
};

void command_clear(Command *command)
{
    g_free(command->line.shell);
    g_strfreev(command->line.argv);
    g_free(command->shell);
    g_free(command->cwd);
    g_strfreev(command->env);
    g_free(command->user);
}

static bool check_sizes(char *const *words, size_t *total, GError **error)
{
    for (; words && *words; words++) {
        size_t size = strlen(*words) + 1;
        *total += size + sizeof *words;
        if (size > WORD_SIZE_MAX)
            return fail(error, ERROR_TOO_LARGE,
                        "Linux takes at most 128 KiB in one command, argument or variable; write "
                        "that much to a file or to stdin");
    }
    return *total <= WORDS_SIZE_MAX ||
           fail(error, ERROR_TOO_LARGE, "the arguments and variables take more than 2 MiB");
}

bool command_check(const Command *command, GError **error)
{
    const CommandLine *line = &command->line;
    size_t total = 0;
    if (line->shell && line->argv)
        return fail(error, ERROR_INVALID, "give either \"command\" or \"argv\", not both");
    if (line->argv && (!line->argv[0] || !*line->argv[0]))
        return fail(error, ERROR_INVALID, "\"argv\" names no program");
    return check_sizes((char *[]){line->shell, NULL}, &total, error) &&
           check_sizes(line->argv, &total, error) && check_sizes(command->env, &total, error);
}

/* Borrows its strings. Empty for the user's own shell. */
static GPtrArray *compose_argv(const Blueprint *blueprint, const Command *command)
{
    const CommandLine *line = &command->line;
    char *shell = command->shell ? command->shell : blueprint->shell;
    bool by_shell = line->shell || (line->argv ? command->login : command->shell != NULL);
    GPtrArray *argv = g_ptr_array_new();
    if (by_shell)
        g_ptr_array_add(argv, shell);
    if (by_shell && command->login)
        g_ptr_array_add(argv, "-l");
    if (by_shell && (line->shell || line->argv)) {
        g_ptr_array_add(argv, "-c");
        g_ptr_array_add(argv, line->shell ? line->shell : "exec \"$0\" \"$@\"");
    }
    for (char **word = line->argv; word && *word; word++)
        g_ptr_array_add(argv, *word);
    g_ptr_array_add(argv, NULL);
    return argv;
}

/* From the weakest: our defaults, the host's proxy and authorities, the sandbox, the command. */
char **command_environment(Sandbox *sandbox, const Command *command)
{
    char **environment = NULL;
    g_mutex_lock(&sandbox->mutex);
    NetworkMode network = sandbox->blueprint->machine.resources.network.mode;
    bool has_gpu = sandbox->blueprint->machine.resources.gpu.need == GPU_WANTED;
    g_mutex_unlock(&sandbox->mutex);
    environment_add(
        &environment,
        (char *[]){"PATH=" DEFAULT_PATH, command->pty.rows ? "TERM=xterm-256color" : NULL, NULL});
    if (has_gpu)
        environment_add(&environment, (char *[]){"LD_LIBRARY_PATH=" GUEST_DRIVER_FOLDER, NULL});
    environment_add(&environment, sandbox->provider->environment(sandbox->provider, network));
    environment_add(&environment, sandbox->blueprint->env);
    environment_add(&environment, command->env);
    return environment;
}

static uint32_t flags_of(const Command *command)
{
    Restart restart = command->service ? command->service->restart : RESTART_NEVER;
    return (command->background ? EXEC_BACKGROUND : 0) | (command->keeps_stdin ? EXEC_STDIN : 0) |
           (command->pty.rows ? EXEC_PTY : 0) | (command->login ? EXEC_LOGIN : 0) |
           (restart != RESTART_NEVER ? EXEC_RESTART_ON_FAILURE : 0) |
           (restart == RESTART_ALWAYS ? EXEC_RESTART_ON_SUCCESS : 0);
}

Conversation *command_send(Sandbox *sandbox, const Command *command, Wait wait, GError **error)
{
    Actor actor;
    if (!command_check(command, error) || !sandbox_actor(sandbox, command->user, &actor, error))
        return NULL;
    g_autoptr(GPtrArray) argv = compose_argv(sandbox->blueprint, command);
    g_auto(GStrv) environment = command_environment(sandbox, command);
    int64_t oom_kills = sandbox_count(sandbox, COUNTER_OOM_KILLS);
    ExecRequest request = {
        .actor = command->actor ? *command->actor : actor,
        .flags = flags_of(command),
        .argv = (char **)argv->pdata,
        .env = environment,
        .cwd = command->cwd,
        .service = command->service ? command->service->name : NULL,
        .timeout = (uint64_t)command->timeout,
        .rows = (uint32_t)command->pty.rows,
        .cols = (uint32_t)command->pty.cols,
        .oom_kills = (uint64_t)MAX(oom_kills, 0),
    };
    return conversation_open(sandbox, REQUEST_EXEC, exec_request_members, &request, wait, error);
}
