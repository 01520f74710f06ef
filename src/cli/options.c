#include "cli/options.h"

#include "base/text.h"

const Option options[OPTION_COUNT] = {
    [OPTION_TEMPLATE] = {"--template", 0, "NAME|FILE",
                         "a built-in template or a .toml file (default: coding)", value_template,
                         "template"},
    [OPTION_IMAGE] = {"--image", 0, "IMAGE",
                      "an OCI image: python:3.12, oci:DIR, docker-archive:FILE", value_image,
                      "image"},
    [OPTION_SETUP] = {"--setup", 0, "SCRIPT", "a script to run once on top; its result is cached",
                      value_path},
    [OPTION_INPUT] = {"--input", 0, "PATH",
                      "a file beside the script, or NAME=PATH for a template's input", value_text,
                      .repeats = true},
    [OPTION_FROM] = {"--from", 0, "SNAPSHOT", "start from a snapshot", value_text, "snapshot"},
    [OPTION_FILES_ONLY] = {"--files-only", 0, NULL, "leave out the snapshot's memory, and boot"},
    [OPTION_NO_SERVICES] = {"--no-services", 0, NULL, "start no service on the first boot"},
    [OPTION_NAME] = {"--name", 0, "NAME", "a name to use in place of the id", value_text, "name"},
    [OPTION_CPU] = {"--cpu", 0, "CORES", "a cap on processor use, such as 2 or 0.5", value_cores,
                    "cpu"},
    [OPTION_MEMORY] = {"--memory", 0, "SIZE",
                       "a cap on memory, such as 512MiB or 8g (default: 2GiB)", value_size,
                       "memory"},
    [OPTION_DISK] = {"--disk", 0, "SIZE", "a cap on what it writes, such as 10GiB", value_size,
                     "disk"},
    [OPTION_PIDS] = {"--pids", 0, "N", "a cap on processes and threads (default: 1024)",
                     value_count, "pids"},
    [OPTION_GPU] = {"--gpu", 0, "WHICH",
                    "one NVIDIA GPU: any, a model, an index or a UUID; or none", value_text, "gpu"},
    [OPTION_SHARE_GPU] = {"--share-gpu", 0, NULL,
                          "take a GPU that others with this option may have too"},
    [OPTION_LIMITS] = {"--limits", 0, "MODE",
                       "strict, or best-effort where the host has no cgroups", value_limits,
                       "limits"},
    [OPTION_NETWORK] = {"--network", 0, "POLICY", "internet (default), offline, or HOST,HOST,...",
                        value_text, "network"},
    [OPTION_ALLOW_CIDR] = {"--allow-cidr", 0, "CIDR",
                           "also open a range of addresses, even a private one", value_text,
                           .repeats = true},
    [OPTION_MOUNT] = {"--mount", 0, "SRC:DST[:rw]", "show a host path; read-only without :rw",
                      value_mount, "mounts", true},
    [OPTION_WORKDIR] = {"--workdir", 0, "DIR", "the sandbox's working directory", value_text,
                        "workdir"},
    [OPTION_RESOLUTION] = {"--resolution", 0, "WxH", "the desktop's size (default: 1920x1080)",
                           value_resolution, "controls"},
    [OPTION_PROVIDER] = {"--provider", 0, "NAME", "where the sandbox comes from (default: native)",
                         value_text, "provider"},
    [OPTION_RUNNER] = {"--runner", 0, "NAME", "make it on this runner's machine", value_text,
                       "runner"},
    [OPTION_TTL] = {"--ttl", 0, "TIME", "delete the sandbox after this long, such as 1h30m",
                    value_duration, "ttl"},
    [OPTION_ENV] = {"--env", 'e', "NAME[=VALUE]", "set a variable; NAME alone passes yours on",
                    value_variable, "env", true},
    [OPTION_USER] = {"--user", 'u', "USER[:GROUP]", "act as this user of the sandbox", value_text,
                     "user"},
    [OPTION_AS_USER] = {"--user", 'u', "USER", "act for this user, with that user's rights",
                        value_text},
    [OPTION_SESSION] = {"--session", 0, "ID", "the conversation (default: default)", value_text},
    [OPTION_SANDBOX] = {"--sandbox", 0, "ID", "use this sandbox in place of the session's own",
                        value_text},
    [OPTION_PROJECT] = {"--project", 0, "DIR",
                        "work on this folder; git's hooks and settings are read-only", value_path},
    [OPTION_FORMAT] = {"--format", 0, "FORM", "print the schemas for mcp, openai or anthropic",
                       value_text},
    [OPTION_OUTPUT_FOLDER] = {"--output", 'o', "DIR",
                              "where images and downloads go (default: here)", value_text},
    [OPTION_COMMAND] = {"--command", 'c', "STRING", "run a string in the sandbox's shell",
                        value_text, "command"},
    [OPTION_CWD] = {"--cwd", 0, "DIR", "the folder to run in", value_text, "cwd"},
    [OPTION_TIMEOUT] = {"--timeout", 0, "TIME",
                        "kill the command after this long, and exit with 124", value_duration,
                        "timeout"},
    [OPTION_LOGIN] = {"--login", 'l', NULL, "read the profile files first", NULL, "login"},
    [OPTION_TTY] = {"--tty", 't', NULL, "run on a terminal"},
    [OPTION_INTERACTIVE] = {"--interactive", 'i', NULL,
                            "keep stdin open (the default, except in the background)"},
    [OPTION_NO_STDIN] = {"--no-stdin", 'n', NULL, "leave stdin unread"},
    [OPTION_BACKGROUND] = {"--background", 'd', NULL,
                           "print the command's id, and leave it running"},
    [OPTION_FOLLOW] = {"--follow", 'f', NULL, "keep printing until the command ends"},
    [OPTION_SIGNAL] = {"--signal", 's', "SIGNAL", "a name or a number (default: TERM)", value_text,
                       "signal"},
    [OPTION_ALL] = {"--all", 'a', NULL, "every sandbox"},
    [OPTION_REMOVE] = {"--rm", 0, NULL, "remove those that are named"},
    [OPTION_FORCE] = {"--force", 0, NULL, "even if that stops sandboxes that run"},
    [OPTION_SNAPSHOT_NAME] = {"--name", 0, "NAME", "a name, which also keeps it from `hutch gc`",
                              value_text, "name"},
    [OPTION_REPLACE] = {"--replace", 0, NULL, "take the name from the snapshot that has it", NULL,
                        "replace"},
    [OPTION_WITH_MEMORY] = {"--with-memory", 0, NULL, "save its processes too; needs root"},
    [OPTION_HOST_PROGRAMS] = {"--host-programs", 0, NULL,
                              "let it use this machine's programs, or a plugin's control"},
    [OPTION_COPIES] = {"--count", 'n', "N", "how many copies (default: 1)", value_count, "count"},
    [OPTION_BUDGET] = {"--budget", 0, "SIZE",
                       "shrink the layers to this; 0 drops all that is cached", value_size,
                       "budget"},
    [OPTION_DRY_RUN] = {"--dry-run", 0, NULL, "only report", NULL, "dry_run"},
    [OPTION_REFRESH] = {"--refresh", 0, NULL,
                        "look the image's tag up anew, and run every step again"},
    [OPTION_NO_OPEN] = {"--no-open", 0, NULL, "only print the link"},
    [OPTION_DETACH] = {"--detach", 'd', NULL,
                       "start it in the background, unless one runs already"},
    [OPTION_LISTEN] = {"--listen", 0, "[HOST:]PORT",
                       "serve TCP too, on 127.0.0.1 by default; or off", value_text, "listen"},
    [OPTION_TLS_CERT] = {"--tls-cert", 0, "FILE", "speak HTTPS, with this PEM certificate chain",
                         value_path, "tls_cert"},
    [OPTION_TLS_KEY] = {"--tls-key", 0, "FILE", "the certificate's PEM key", value_path, "tls_key"},
    [OPTION_ALLOW_HOST] = {"--allow-host", 0, "NAME", "a name that clients or a proxy call it by",
                           value_text, "allowed_hosts", true},
    [OPTION_TOKEN_USER] = {"--user", 'u', "USER",
                           "the one user it acts for (default: the operator)", value_text, "user"},
    [OPTION_TOKEN_NAME] = {"--name", 0, "NAME", "a name to know it by", value_text, "name"},
    [OPTION_TOKEN_TTL] = {"--ttl", 0, "TIME", "let it expire after this long, such as 30d",
                          value_duration, "ttl"},
    [OPTION_ONLY_USER] = {"--user", 'u', "USER", "only this user's entries", value_text},
    [OPTION_ONLY_SESSION] = {"--session", 0, "ID", "only this session's", value_text},
    [OPTION_ONLY_EVENT] = {"--event", 0, "KIND",
                           "tool, request, token, runner, plugin, listener, login or settings",
                           value_text},
    [OPTION_ONLY_TOOL] = {"--tool", 0, "NAME", "only the calls of this tool", value_text},
    [OPTION_ONLY_TOKEN] = {"--token", 0, "ID", "only what came with this token", value_text},
    [OPTION_ONLY_OUTCOME] = {"--outcome", 0, "OUTCOME", "ok, failed, refused or cancelled",
                             value_text},
    [OPTION_SINCE] = {"--since", 0, "TIME", "only from this long ago on, such as 2h",
                      value_duration},
    [OPTION_LIMIT] = {"--limit", 'n', "N", "how many of the newest (default: 100)", value_count},
    [OPTION_OUTPUT] = {"--output", 'o', "FILE", "save a binary result, such as a picture, here",
                       value_text},
    [OPTION_SCALE] = {"--scale", 0, "FACTOR", "shrink the picture; points are then the picture's",
                      value_scale, "scale"},
    [OPTION_REGION] = {"--region", 0, "X,Y,W,H", "take only this part of the screen", value_region,
                       "region"},
    [OPTION_SERVER] = {"--server", 0, "URL", "ws://HOST:PORT or wss://HOST", value_text, "server"},
    [OPTION_RUNNER_TOKEN] = {"--token", 0, "TOKEN", "the runner's (default: $HUTCH_RUNNER_TOKEN)",
                             value_text, "token"},
    [OPTION_RUNNER_NAME] = {"--name", 0, "NAME", "the runner's (default: this machine's)",
                            value_text, "name"},
    [OPTION_USER_ID] = {"--user-id", 0, "ID", "whom it serves, on an xbot server", value_text,
                        "user_id"},
    [OPTION_WORKSPACE] = {"--workspace", 0, "DIR", "the folder that commands work in",
                          value_new_path, "workspace"},
    [OPTION_HEARTBEAT] = {"--heartbeat", 0, "TIME", "the time between pings (default: 15s)",
                          value_duration, "heartbeat"},
    [OPTION_LLM_PROVIDER] = {"--llm-provider", 0, "API", "lend a model too: openai or anthropic",
                             value_text, "llm_provider"},
    [OPTION_LLM_BASE_URL] = {"--llm-base-url", 0, "URL", "where that API is served", value_text,
                             "llm_base_url"},
    [OPTION_LLM_API_KEY] = {"--llm-api-key", 0, "KEY", "its key (default: $HUTCH_LLM_API_KEY)",
                            value_text, "llm_api_key"},
    [OPTION_LLM_MODEL] = {"--llm-model", 0, "MODEL", "the model for a call that names none",
                          value_text, "llm_model"},
    [OPTION_PAGE_TIMEOUT] = {"--timeout", 0, "TIME", "how long the page may take (default: 30s)",
                             value_duration, "timeout"},
    [OPTION_ACCEPT] = {"--accept", 0, NULL, "say OK to a dialog that asks", NULL, "accept"},
    [OPTION_ANSWER] = {"--answer", 0, "TEXT", "answer a prompt with this", value_text, "answer"},
    [OPTION_FULL_PAGE] = {"--full-page", 0, NULL, "take a picture of all of the page", NULL,
                          "full_page"},
    [OPTION_QUIET] = {"--quiet", 'q', NULL, "print only the ids"},
    [OPTION_JSON] = {"--json", 0, NULL, "print JSON"},
    [OPTION_HELP] = {"--help", 'h', NULL, "show this help"},
};

typedef struct {
    Invocation *invocation;
    OptionSet allowed;
    char *const *next; /* the words that are left */
} Parser;

static bool contains(OptionSet set, OptionId id)
{
    return set >> id & 1;
}

void invocation_clear(Invocation *invocation)
{
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        json_decref(invocation->values[id]);
    g_free(invocation->operands);
}

OptionId option_find(OptionSet set, const char *name)
{
    OptionId id = 0;
    while (id < OPTION_COUNT &&
           !(contains(set, id) && (name[1] == '-' ? strcmp(options[id].name, name) == 0
                                                  : options[id].letter == name[1])))
        id++;
    return id;
}

static bool fail_unknown(const Parser *parser, const char *name, const char *word, GError **error)
{
    const char *names[OPTION_COUNT + 1] = {NULL};
    size_t count = 0;
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (contains(parser->allowed, id))
            names[count++] = options[id].name + 2;
    if (name[1] == '-' && option_find(~(OptionSet)0, name) < OPTION_COUNT)
        return fail(error, ERROR_INVALID, "%s does not apply to this command", name);
    /* The dashes are left out of the comparison, where they would make all short names alike. */
    const char *start = word + strspn(word, "-");
    g_autofree char *bare = g_strndup(start, strcspn(start, "="));
    g_autofree char *suggestion = text_suggestion(bare, names);
    g_autoptr(GString) hint = g_string_new(strlen(bare) > 1 ? suggestion : "");
    g_string_replace(hint, " \"", " \"--", 1);
    return fail(error, ERROR_INVALID, "unknown option %s%s", name, hint->str);
}

static void add_repeated(OptionId id, json_t **slot, json_t *value)
{
    if (!*slot)
        *slot = id == OPTION_ENV ? json_object() : json_array();
    if (id == OPTION_ENV)
        json_object_update(*slot, value);
    else
        json_array_append(*slot, value);
}

/* `attached` is the value if it was written in the same word. */
static bool take_option(Parser *parser, OptionId id, const char *attached, GError **error)
{
    const Option *option = &options[id];
    json_t **slot = &parser->invocation->values[id];
    if (!option->placeholder) {
        *slot = json_true();
        return !attached || fail(error, ERROR_INVALID, "%s takes no value", option->name);
    }
    if (!attached && (!*parser->next || g_str_has_prefix(*parser->next, "--")))
        return fail(error, ERROR_INVALID, "%s needs a value: %s %s", option->name, option->name,
                    option->placeholder);
    json_auto_t *value = option->read(attached ?: *parser->next++, error);
    if (!value)
        return fail_prefix(error, "%s: ", option->name);
    if (option->repeats)
        add_repeated(id, slot, value);
    else if (!*slot)
        *slot = json_incref(value);
    else if (!json_equal(*slot, value))
        return fail(error, ERROR_INVALID, "%s is given twice, with different values", option->name);
    return true;
}

static bool take_long(Parser *parser, const char *word, GError **error)
{
    const char *equals = strchrnul(word, '=');
    g_autofree char *name = g_strndup(word, (size_t)(equals - word));
    OptionId id = option_find(parser->allowed, name);
    if (id == OPTION_COUNT)
        return fail_unknown(parser, name, word, error);
    return take_option(parser, id, *equals ? equals + 1 : NULL, error);
}

static bool take_letters(Parser *parser, const char *word, GError **error)
{
    /* "-env" and "-name" are a slip of one dash, and not -e with the value "nv". */
    g_autofree char *doubled = g_strdup_printf("-%.*s", (int)strcspn(word, "="), word);
    if (word[2] && option_find(parser->allowed, doubled) < OPTION_COUNT)
        return fail_unknown(parser, doubled + 1, word, error);
    for (const char *letter = word + 1; *letter; letter++) {
        OptionId id = option_find(parser->allowed, (char[]){'-', *letter, '\0'});
        if (id == OPTION_COUNT)
            return fail_unknown(parser, word, word, error);
        if (options[id].placeholder)
            return take_option(parser, id, letter[1] ? letter + 1 + (letter[1] == '=') : NULL,
                               error);
        take_option(parser, id, NULL, NULL);
    }
    return true;
}

bool invocation_parse(Invocation *invocation, char *const *words, OptionSet allowed,
                      size_t program_at, GError **error)
{
    size_t count = 0;
    for (; words[count]; count++)
        if (!g_utf8_validate(words[count], -1, NULL))
            return fail(error, ERROR_INVALID, "the argument \"%s\" is not UTF-8", words[count]);
    invocation->operands = g_new0(const char *, count + 1);
    Parser parser = {invocation, allowed, words};
    for (bool options_ended = false; *parser.next;) {
        const char *word = *parser.next++;
        if (options_ended || word[0] != '-' || !word[1]) {
            invocation->operands[invocation->operand_count++] = word;
            options_ended |= invocation->operand_count == program_at;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (!(word[1] == '-' ? take_long : take_letters)(&parser, word, error)) {
            return false;
        }
    }
    return true;
}

const char *invocation_first_of(const Invocation *invocation, OptionSet set)
{
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (contains(set, id) && invocation->values[id])
            return options[id].name;
    return NULL;
}

json_t *invocation_body(const Invocation *invocation, OptionSet set)
{
    json_t *body = json_object();
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (contains(set, id) && invocation->values[id] && options[id].key)
            json_object_set(body, options[id].key, invocation->values[id]);
    return body;
}
