#include "api/bay/verbs.h"

enum {
    WORDS_MAX = 2
};

typedef struct {
    const char *usage; /* its words in lower case are literal, and the rest are its values */
    const char *tool;  /* NULL for the screenshot */
    const char *keys[WORDS_MAX];   /* under which the tool takes the values */
    const char *fixed_key, *fixed; /* one more argument */
} Verb;

#define ACT(action, ...) "browser_act", {__VA_ARGS__}, "action", action
#define GO(where) "browser_navigate", {NULL}, "url", where
#define ASK(script) "browser_evaluate", {NULL}, "script", script

/* The first that fits is taken. */
static const Verb verbs[] = {
    {"open URL", "browser_navigate", {"url"}},
    {"goto URL", "browser_navigate", {"url"}},
    {"navigate URL", "browser_navigate", {"url"}},
    {"back", GO("back")},
    {"forward", GO("forward")},
    {"reload", GO("reload")},
    {"snapshot", "browser_read"},
    {"snapshot -i", "browser_read"},
    {"wait --text TEXT", "browser_read", {"wait_for"}},
    {"wait --load networkidle", "browser_read"},
    {"click REF", ACT("click", "ref")},
    {"dblclick REF", ACT("double_click", "ref")},
    {"hover REF", ACT("hover", "ref")},
    {"fill REF TEXT", ACT("fill", "ref", "text")},
    {"select REF OPTION", ACT("select", "ref", "text")},
    {"upload REF PATH", ACT("upload", "ref", "text")},
    {"press KEYS", ACT("press", "text")},
    {"get title", ASK("document.title")},
    {"get url", ASK("location.href")},
    {"get text", ASK("document.body.innerText")},
    {"get text body", ASK("document.body.innerText")},
    {"eval SCRIPT", "browser_evaluate", {"script"}},
    {"tab", "browser_tabs"},
    {"tab new URL", "browser_tabs", {"url"}, "action", "open"},
    {"tab close", "browser_tabs", {NULL}, "action", "close"},
    {"tab NUMBER", "browser_tabs", {"tab"}, "action", "switch"},
    {"screenshot"},
    {"screenshot --full", NULL, {NULL}, "extent", "page"},
    {"screenshot --full PATH", NULL, {"path"}, "extent", "page"},
    {"screenshot PATH", NULL, {"path"}},
};

static json_t *value_of(const char *key, const char *word)
{
    gint64 number = 0;
    if (g_str_equal(key, "tab") && g_ascii_string_to_signed(word, 10, 0, INT_MAX, &number, NULL))
        return json_integer(number);
    return json_from_text(word + (g_str_equal(key, "ref") && *word == '@'));
}

/* The tool's arguments, or NULL if the words are not this verb's. */
static json_t *match(const Verb *verb, char **words)
{
    g_auto(GStrv) pattern = g_strsplit(verb->usage, " ", -1);
    if (g_strv_length(pattern) != g_strv_length(words))
        return NULL;
    json_auto_t *arguments = json_object();
    const char *const *key = verb->keys;
    for (size_t i = 0; words[i]; i++) {
        if (g_ascii_isupper(*pattern[i])) {
            json_object_set_new(arguments, *key, value_of(*key, words[i]));
            key++;
        } else if (!g_str_equal(pattern[i], words[i])) {
            return NULL;
        }
    }
    if (verb->fixed_key)
        json_object_set_new(arguments, verb->fixed_key, json_string(verb->fixed));
    return g_steal_pointer(&arguments);
}

/* AstrBot tells its model nothing of the commands, so this is where it learns them. */
static json_t *fail_usage(GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        g_string_append_printf(known, i ? "; %s" : "%s", verbs[i].usage);
    return fail_null(error, ERROR_INVALID,
                     "no such command. A REF is such as @e12, from a snapshot, or a CSS selector. "
                     "Quote values as in a shell. The commands: %s",
                     known->str);
}

/* As a shell splits it, but a selector such as #name starts no comment. */
static char **split(const char *line)
{
    g_autoptr(GString) masked = g_string_new(line);
    char **words = NULL;
    g_strdelimit(masked->str, "#", '\x01');
    g_shell_parse_argv(masked->str, NULL, &words, NULL);
    for (char **word = words; word && *word; word++)
        g_strdelimit(*word, "\x01", '#');
    return words;
}

json_t *verbs_translate(const char *line, const char **tool, GError **error)
{
    g_auto(GStrv) words = split(line);
    for (const Verb *verb = verbs; words && verb < verbs + G_N_ELEMENTS(verbs); verb++) {
        json_t *arguments = match(verb, words);
        *tool = verb->tool;
        if (arguments)
            return arguments;
    }
    return fail_usage(error);
}
