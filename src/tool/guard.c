#include "tool/guard.h"

#include "tool/words.h"

static char *const usual_rules[] = {
    "rm -r|-R|--r*",
    "mkfs|mkfs.*",
    "dd if=*",
    "shutdown|reboot|poweroff|halt",
    "systemctl reboot|poweroff|halt",
    "sudo",
    "kill|pkill -9|-KILL|-SIGKILL|-kill|-sigkill|--signal=9|--signal=*KILL",
    "kill|pkill -s|-n|--signal 9|KILL|SIGKILL|kill|sigkill",
    "killall",
    FORK_BOMB,
    NULL,
};

/* Programs that run the command which follows their own arguments. */
static const struct {
    const char *name;
    const char *valued; /* the letters of its options that take the next word */
    unsigned operands;
} runners[] = {
    {"builtin", ""}, {"busybox", ""}, {"command", ""},      {"doas", "uC"},
    {"env", "uC"},   {"exec", "a"},   {"ionice", "cn"},     {"nice", "n"},
    {"nohup", ""},   {"setsid", ""},  {"stdbuf", "ioe"},    {"sudo", "ugCDhpRTU"},
    {"time", "fo"},  {"watch", "n"},  {"timeout", "ks", 1}, {"xargs", "adEILnPs"},
};

static const char *const shells[] = {"sh", "ash", "bash", "dash", "ksh", "zsh", "su", NULL};

typedef struct {
    char *const *rules;
    unsigned depth;
} Guard;

static bool check_code(Guard guard, const char *code, GError **error);
static bool check_command(Guard guard, char **words, GError **error);

/* Whether `word` is a run of one-letter options, such as -rf, with that letter. */
static bool has_option(const char *word, char letter)
{
    return word[0] == '-' && !word[1 + strspn(word + 1, G_CSET_a_2_z G_CSET_A_2_Z)] &&
           strchr(word + 1, letter);
}

static bool is_letter_option(const char *word)
{
    return word[0] == '-' && g_ascii_isalpha(word[1]) && !word[2];
}

static const char *name_of(const char *program)
{
    const char *slash = strrchr(program, '/');
    return slash ? slash + 1 : program;
}

static bool matches_program(const char *pattern, const char *program)
{
    g_auto(GStrv) choices = g_strsplit(pattern, "|", 0);
    for (char **choice = choices; *choice; choice++)
        if (g_pattern_match_simple(name_of(*choice), program))
            return true;
    return false;
}

static bool matches_an_argument(const char *pattern, char **arguments)
{
    g_auto(GStrv) choices = g_strsplit(pattern, "|", 0);
    for (char **choice = choices; *choice; choice++)
        for (char **word = arguments; *word && (**choice != '-' || strcmp(*word, "--") != 0);
             word++)
            if (is_letter_option(*choice) ? has_option(*word, (*choice)[1])
                                          : g_pattern_match_simple(*choice, *word))
                return true;
    return false;
}

static bool matches(const char *rule, char **words)
{
    g_auto(GStrv) patterns = g_strsplit_set(rule + strspn(rule, " \t"), " \t", 0);
    if (!*patterns || !matches_program(*patterns, name_of(*words)))
        return false;
    for (char **pattern = patterns + 1; *pattern; pattern++)
        if (**pattern && !matches_an_argument(*pattern, words + 1))
            return false;
    return true;
}

/* The command that a runner is given, or NULL. */
static char **command_of_runner(char **words)
{
    const char *name = name_of(*words++);
    size_t i = 0;
    while (i < G_N_ELEMENTS(runners) && !g_str_equal(runners[i].name, name))
        i++;
    if (i == G_N_ELEMENTS(runners))
        return NULL;
    for (; *words && **words == '-'; words++) {
        if (g_str_equal(name, "command") && (has_option(*words, 'v') || has_option(*words, 'V')))
            return NULL;
        words += is_letter_option(*words) && strchr(runners[i].valued, (*words)[1]) && words[1];
    }
    return words + (*words ? runners[i].operands : 0);
}

static bool check_shell(Guard guard, char **words, GError **error)
{
    while (*words && !has_option(*words, 'c'))
        words++;
    while (*words && **words == '-')
        words++;
    return !*words || check_code(guard, *words, error);
}

static bool check_find(Guard guard, char **words, GError **error)
{
    while (*words) {
        if (!g_str_has_prefix(*words++, "-exec"))
            continue;
        g_autoptr(GPtrArray) command = g_ptr_array_new();
        while (*words && !g_str_equal(*words, ";") && !g_str_equal(*words, "+"))
            g_ptr_array_add(command, *words++);
        g_ptr_array_add(command, NULL);
        if (!check_command(guard, (char **)command->pdata, error))
            return false;
    }
    return true;
}

static bool check_inner(Guard guard, char **words, GError **error)
{
    const char *name = name_of(*words);
    if (g_strv_contains(shells, name))
        return check_shell(guard, words, error);
    if (g_str_equal(name, "find"))
        return check_find(guard, words, error);
    if (g_str_equal(name, "eval")) {
        g_autofree char *code = g_strjoinv(" ", words + 1);
        return check_code(guard, code, error);
    }
    char **command = command_of_runner(words);
    return !command || check_command(guard, command, error);
}

static bool fail_too_deep(GError **error)
{
    return fail(error, ERROR_FORBIDDEN, "the command nests more than %d deep, too deep to check",
                WORDS_DEPTH_MAX);
}

static bool is_assignment(const char *word)
{
    size_t length = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_+");
    return length && word[length] == '=';
}

static bool check_command(Guard guard, char **words, GError **error)
{
    if (++guard.depth > WORDS_DEPTH_MAX)
        return fail_too_deep(error);
    while (*words && is_assignment(*words))
        words++;
    if (!*words)
        return true;
    for (char *const *rule = guard.rules; *rule; rule++)
        if (matches(*rule, words))
            return fail(error, ERROR_FORBIDDEN,
                        "nothing was run: on the host, %.100s is blocked by the rule \"%s\" of "
                        "computer_use.blocked_commands",
                        name_of(*words), *rule);
    return check_inner(guard, words, error);
}

static bool check_code(Guard guard, const char *code, GError **error)
{
    g_autoptr(GPtrArray) commands = words_of_commands(code);
    if (!commands)
        return fail_too_deep(error);
    for (unsigned i = 0; i < commands->len; i++)
        if (!check_command(guard, commands->pdata[i], error))
            return false;
    return true;
}

bool guard_check(char *const *rules, const char *code, GError **error)
{
    return (rules && !*rules) || check_code((Guard){rules ?: usual_rules}, code, error);
}

bool guard_session(const Session *session, const char *code, GError **error)
{
    return !session->provider->is_host ||
           guard_check(session->config->computer_use.blocked_commands, code, error);
}
