#include "cli/completion.h"

#include <stdio.h>

#include "base/paths.h"
#include "cli/candidates.h"
#include "cli/commands.h"

/* The words before the one being typed. */
typedef struct {
    const Command *command;
    GPtrArray *operands;
    bool options_ended;
    OptionId awaited; /* whose value comes next, or OPTION_COUNT */
} Line;

static OptionId find_option(const Line *line, const char *name)
{
    return option_find(line->command->options | WITH(HELP), name);
}

/* The option in `word` that takes the next word for its value, or OPTION_COUNT. */
static OptionId find_awaited(const Line *line, const char *word)
{
    if (word[1] == '-') {
        OptionId id = find_option(line, word);
        return id < OPTION_COUNT && options[id].placeholder ? id : OPTION_COUNT;
    }
    for (const char *letter = word + 1; *letter; letter++) {
        OptionId id = find_option(line, (char[]){'-', *letter, '\0'});
        if (id < OPTION_COUNT && options[id].placeholder)
            return letter[1] ? OPTION_COUNT : id;
    }
    return OPTION_COUNT;
}

/* Unlike invocation_parse() this reads no value, since the shell has yet to expand them. */
static void take_word(Line *line, char *word)
{
    if (line->awaited < OPTION_COUNT) {
        line->awaited = OPTION_COUNT;
    } else if (line->options_ended || word[0] != '-' || !word[1]) {
        g_ptr_array_add(line->operands, word);
        line->options_ended |= line->operands->len == line->command->program_at;
    } else if (g_str_equal(word, "--")) {
        line->options_ended = true;
    } else {
        line->awaited = find_awaited(line, word);
    }
}

/* The operands of a usage, without their brackets. One that repeats keeps its dots. */
static char **split_usage(const char *usage)
{
    g_autoptr(GStrvBuilder) slots = g_strv_builder_new();
    g_auto(GStrv) words = g_strsplit_set(usage, " []", -1);
    for (char **word = words; *word; word++)
        if (g_ascii_isalpha(**word))
            g_strv_builder_add(slots, *word);
    return g_strv_builder_end(slots);
}

static bool fits(const char *slot, const char *operand)
{
    g_auto(GStrv) choices = g_strsplit(slot, "|", -1);
    return !g_ascii_islower(*slot) || g_strv_contains((const char *const *)choices, operand);
}

/* Adds what comes next in `usage`, if the operands so far follow it. */
static void follow_usage(Candidates *candidates, const Line *line, const char *usage)
{
    g_auto(GStrv) slots = split_usage(usage);
    char **slot = slots;
    for (unsigned i = 0; *slot && i < line->operands->len; i++) {
        if (!fits(*slot, line->operands->pdata[i]))
            return;
        slot += !g_str_has_suffix(*slot, "...");
    }
    if (!*slot)
        return;
    (*slot)[strcspn(*slot, ".")] = '\0';
    candidates_add_values(candidates, line->command->name, *slot);
}

static void add_operands(Candidates *candidates, const Line *line)
{
    const Verbs *verbs = line->command->verbs;
    g_auto(GStrv) usages = g_strsplit(line->command->operands, " | ", -1);
    for (char **usage = usages; *usage; usage++)
        follow_usage(candidates, line, *usage);
    if (!verbs)
        return;
    /* What stands before the verb is in the command's own usage. */
    g_auto(GStrv) before = split_usage(verbs->before);
    for (size_t i = 0; line->operands->len + 1 >= g_strv_length(before) && i < verbs->count; i++) {
        const Verb *verb = verb_at(verbs, i);
        g_autofree char *usage =
            g_strjoin(" ", strchrnul(verbs->before, ' '), verb->name, verb->operands, NULL);
        follow_usage(candidates, line, usage);
    }
}

static void add_option_values(Candidates *candidates, OptionId id)
{
    if (id < OPTION_COUNT && options[id].placeholder)
        candidates_add_values(candidates, options[id].name, options[id].placeholder);
}

static void add_options(Candidates *candidates, const Line *line)
{
    const char *word = candidates->typed;
    const char *equals = strchr(word, '=');
    if (!equals) {
        for (OptionId id = 0; id < OPTION_COUNT; id++)
            if (find_option(line, options[id].name) == id)
                candidates_add(candidates, options[id].name, options[id].help);
        return;
    }
    g_autofree char *name = g_strndup(word, (size_t)(equals - word));
    g_autofree char *kept = g_strconcat(name, "=", NULL);
    Candidates values = {equals + 1, kept, candidates->lines};
    add_option_values(&values, find_option(line, name));
    candidates->files = values.files;
}

static void add_arguments(Candidates *candidates, const Command *command, char *const *words)
{
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    Line line = {command, operands, .awaited = OPTION_COUNT};
    for (; words[1]; words++)
        take_word(&line, *words);
    if (line.awaited < OPTION_COUNT)
        add_option_values(candidates, line.awaited);
    else if (!line.options_ended && *candidates->typed == '-')
        add_options(candidates, &line);
    else
        add_operands(candidates, &line);
}

void completion_answer(char *const *words)
{
    unsigned count = g_strv_length((char **)words);
    g_autoptr(GString) lines = g_string_new(NULL);
    Candidates candidates = {count ? words[count - 1] : "", "", lines};
    const Command *command = count > 1 ? command_find(words[0], NULL) : NULL;
    if (command)
        add_arguments(&candidates, command, words + 1);
    else if (count < 2 || (count == 2 && g_str_equal(words[0], "help")))
        for (command = commands; command->name; command++)
            candidates_add(&candidates, command->name, command->summary);
    printf("%s\n%s", candidates.files ? "files" : "words", lines->str);
}

typedef struct {
    Verb usage;
    const char *script; /* where that shell looks for it, from Hutch's own data */
} Shell;

static const Shell shells[] = {
    {{"bash", ""}, "../bash-completion/completions/hutch"},
    {{"zsh", ""}, "../zsh/site-functions/_hutch"},
    {{"fish", ""}, "../fish/vendor_completions.d/hutch.fish"},
};

bool do_completion(Invocation *invocation, GError **error)
{
    const Shell *shell = verb_find(&(Verbs)VERBS("completion", shells), invocation, error);
    if (!shell)
        return false;
    g_autofree char *path = path_of_data(shell->script);
    g_autofree char *script = NULL;
    if (!g_file_get_contents(path, &script, NULL, NULL))
        return fail(error, ERROR_NO_SUCH_FILE, "cannot read %s; install Hutch again", path);
    fputs(script, stdout);
    return true;
}
