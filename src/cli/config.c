/* `hutch config`. It works on the file, so that it needs no daemon and can mend what stops one. */
#include "base/paths.h"
#include "cli/actions.h"
#include "cli/print.h"
#include "config/document.h"
#include "config/file.h"
#include "config/mode.h"

/* Below a key, the rest is one name, as in images.mirrors.docker.io. */
static char **split_key(const char *key)
{
    return g_strsplit(key, ".", 3);
}

static json_t *look_up(json_t *value, char *const *keys)
{
    for (; *keys; keys++)
        value = json_object_get(value, *keys);
    return value;
}

static void warn_of_mistake(const char *home, const char *path)
{
    g_autoptr(GError) mistake = NULL;
    g_autoptr(GString) text = config_file_read(path, &mistake);
    g_autoptr(Config) config = text ? config_file_interpret(path, text, &mistake) : NULL;
    if (!config)
        print_notice("warning: the file does not hold until this is mended: %s", mistake->message);
    else if (!config_check_mode(config, home, &mistake))
        print_notice("warning: %s", mistake->message);
}

static void print_keys(const char *prefix, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        g_autofree char *name = prefix ? g_strjoin(".", prefix, key, NULL) : g_strdup(key);
        g_autofree char *text = json_text(value);
        if (json_object_size(value))
            print_keys(name, value);
        else
            print_line("%s = %s", name, text);
    }
}

static void print_value(const char *key, json_t *value)
{
    g_autofree char *text = json_text(value);
    if (json_is_object(value))
        print_keys(key, value);
    else if (!json_is_null(value))
        print_line("%s", json_string_value(value) ?: text);
}

static bool show(const Invocation *invocation, const char *path, GError **error)
{
    json_auto_t *document = config_file_load(path, error);
    if (!document)
        return false;
    const char *key = invocation->operand_count > 1 ? invocation->operands[1] : NULL;
    g_auto(GStrv) keys = split_key(key ?: "");
    json_auto_t *all = config_complete(document);
    json_t *value = look_up(all, keys);
    json_auto_t *probe = config_nest(keys, json_null());
    if (!value && !(keys[1] && keys[2] && look_up(all, (char *[]){keys[0], keys[1], NULL})) &&
        !config_check(probe, error))
        return false;
    json_auto_t *shown =
        json_is_object(value) ? config_mask(NULL, value) : json_incref(value ?: json_null());
    if (invocation->values[OPTION_JSON])
        print_json(shown);
    else
        print_value(key, shown);
    return true;
}

/* A patch replaces whole keys, so for a name below one it carries that key's other members. */
static json_t *make_patch(json_t *document, char *const *keys, json_t *value)
{
    if (!keys[1] || !keys[2])
        return config_nest(keys, json_incref(value));
    char *const outer[] = {keys[0], keys[1], NULL};
    json_t *old = look_up(document, outer);
    json_t *table = json_is_object(old) ? json_copy(old) : json_object();
    if (!json_is_null(value))
        json_object_set(table, keys[2], value);
    else if (json_object_del(table, keys[2]) < 0) {
        json_decref(table);
        return json_object();
    }
    return config_nest(outer, table);
}

static json_t *as_truth(const char *text)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_ascii_strcasecmp(text, words[i]) == 0)
            return json_boolean(i % 2);
    return NULL;
}

static json_t *as_list(const char *text)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    json_t *list = json_array();
    for (char **item = items; *item; item++)
        if (*g_strstrip(*item))
            json_array_append_new(list, json_string(*item));
    return list;
}

/* All that a person may have meant, the likeliest first. */
static json_t *readings_of(const char *text)
{
    json_t *readings = json_array();
    json_array_append_new(readings,
                          json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL));
    json_array_append_new(readings, json_string(text));
    json_array_append_new(readings, as_truth(text));
    if (text[0] == '"')
        json_array_append_new(readings, json_pack("[O]", json_array_get(readings, 0)));
    else if (text[0] != '[' && text[0] != '{')
        json_array_append_new(readings, as_list(text));
    return readings;
}

/* Takes the first reading that the key does. A complaint about the type says least. */
static json_t *understand(json_t *document, char *const *keys, const char *text, GError **error)
{
    json_auto_t *readings = readings_of(text);
    g_autoptr(GError) best = NULL;
    for (size_t i = 0; i < json_array_size(readings); i++) {
        g_autoptr(GError) mistake = NULL;
        json_auto_t *patch = make_patch(document, keys, json_array_get(readings, i));
        if (config_check(patch, &mistake))
            return g_steal_pointer(&patch);
        if (!best ||
            (strstr(best->message, ": expected ") && !strstr(mistake->message, ": expected "))) {
            g_clear_error(&best);
            best = g_steal_pointer(&mistake);
        }
    }
    g_propagate_error(error, g_steal_pointer(&best));
    return NULL;
}

static json_t *plan(const char *path, char *const *keys, const char *text, GError **error)
{
    json_auto_t *document = config_file_load(path, error);
    if (!document)
        return NULL;
    return text ? understand(document, keys, text, error) : make_patch(document, keys, json_null());
}

/* `text` is NULL to unset. */
static bool change(const char *path, const char *key, const char *text, GError **error)
{
    g_auto(GStrv) keys = split_key(key);
    int lock = config_file_lock(path, error);
    if (lock < 0)
        return false;
    json_auto_t *patch = plan(path, keys, text, error);
    bool changed = patch && config_file_change(path, patch, error);
    config_file_unlock(lock);
    if (!changed)
        return false;
    if (g_str_equal(keys[0], "server"))
        print_notice(
            "a daemon that runs takes this up at its next start, or `hutch serve --listen`");
    return true;
}

bool do_config(Invocation *invocation, GError **error)
{
    const char *const *words = invocation->operands;
    size_t count = invocation->operand_count;
    bool reads = count == 0 || (count <= 2 && g_str_equal(words[0], "get"));
    if (!reads && !(count > 1 && g_str_equal(words[0], count == 3 ? "set" : "unset")))
        return fail(error, ERROR_INVALID,
                    "the usage is `hutch config get [KEY]`, `hutch config set KEY VALUE` or "
                    "`hutch config unset KEY`");
    g_autofree char *home = path_of_home();
    g_autofree char *path = config_file_path(home);
    if (!(reads ? show(invocation, path, error) : change(path, words[1], words[2], error)))
        return false;
    warn_of_mistake(home, path);
    return true;
}
