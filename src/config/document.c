#include "config/document.h"

#define STARS "********"

json_t *config_nest(char *const *keys, json_t *value)
{
    if (!*keys)
        return value;
    json_t *object = json_object();
    json_object_set_new(object, *keys, config_nest(keys + 1, value));
    return object;
}

bool config_check(json_t *document, GError **error)
{
    g_autoptr(Config) config = config_from_json(document, error);
    return config != NULL;
}

/* The member that makes the same mistake alone; its key is added to `keys`. */
static json_t *find_culprit(json_t *object, GPtrArray *keys, const GError *mistake)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        g_autoptr(GError) error = NULL;
        g_ptr_array_insert(keys, (int)keys->len - 1, (char *)key);
        json_auto_t *alone = config_nest((char **)keys->pdata, json_incref(value));
        if (!config_check(alone, &error) && g_str_equal(error->message, mistake->message))
            return value;
        g_ptr_array_remove_index(keys, keys->len - 2);
    }
    return NULL;
}

static bool is_wrong_when_empty(const GPtrArray *keys)
{
    json_auto_t *empty = config_nest((char **)keys->pdata, json_object());
    return !config_check(empty, NULL);
}

char **config_blame(json_t *document, const GError *mistake)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_ptr_array_add(keys, NULL);
    for (json_t *place = document; place && !is_wrong_when_empty(keys);)
        place = find_culprit(place, keys, mistake);
    return g_strdupv((char **)keys->pdata);
}

static bool is_secret(const char *key)
{
    static const char *const words[] = {"token", "secret", "password", "api_key", "apikey"};
    g_autofree char *lower = g_ascii_strdown(key ?: "", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (strstr(lower, words[i]))
            return true;
    return false;
}

static json_t *mask_url(json_t *value)
{
    const char *text = json_string_value(value);
    const char *start = text ? strstr(text, "://") : NULL;
    const char *end = start ? strrchr(start, '@') : NULL;
    return end ? json_sprintf("%.*s://" STARS "%s", (int)(start - text), text, end)
               : json_incref(value);
}

json_t *config_mask(const char *key, json_t *value)
{
    if (is_secret(key) && !json_is_null(value))
        return json_string(STARS);
    if (!json_is_object(value) && !json_is_array(value))
        return mask_url(value);
    json_t *copy = json_copy(value);
    const char *name;
    size_t index;
    json_t *member;
    json_object_foreach (value, name, member)
        json_object_set_new(copy, name, config_mask(name, member));
    json_array_foreach (value, index, member)
        json_array_set_new(copy, index, config_mask(NULL, member));
    return copy;
}

/* `place` is the object that has the last of `keys`. */
static bool patch_key(json_t *place, char *const *keys, json_t *value, GError **error)
{
    const char *key = keys[1] ?: keys[0];
    json_t *old = json_object_get(place, key);
    json_auto_t *as_shown = old ? config_mask(key, old) : NULL;
    json_auto_t *alone = config_nest(keys, json_incref(value));
    if (!(old && json_is_null(value)) && !config_check(alone, error))
        return false;
    if (json_is_null(value))
        json_object_del(place, key);
    else if (!json_equal(value, as_shown)) /* stars that come back leave the secret as it is */
        json_object_set(place, key, value);
    return true;
}

static bool patch_section(json_t *document, const char *name, json_t *changes, GError **error)
{
    if (!json_object_size(changes))
        return json_is_object(changes) ||
               patch_key(document, (char *[]){(char *)name, NULL}, changes, error);
    if (!json_is_object(json_object_get(document, name)))
        json_object_set_new(document, name, json_object());
    json_t *section = json_object_get(document, name);
    const char *key;
    json_t *value;
    json_object_foreach (changes, key, value)
        if (!patch_key(section, (char *[]){(char *)name, (char *)key, NULL}, value, error))
            return false;
    if (!json_object_size(section))
        json_object_del(document, name);
    return true;
}

bool config_patch(json_t *document, json_t *patch, GError **error)
{
    const char *name;
    json_t *changes;
    json_object_foreach (patch, name, changes)
        if (!patch_section(document, name, changes, error))
            return false;
    return true;
}

static void overlay(json_t *base, json_t *given)
{
    const char *key;
    json_t *value;
    json_object_foreach (given, key, value)
        if (json_is_object(value) && json_is_object(json_object_get(base, key)))
            overlay(json_object_get(base, key), value);
        else if (!json_is_null(value))
            json_object_set(base, key, value);
}

json_t *config_complete(json_t *document)
{
    json_t *all = config_defaults();
    overlay(all, document);
    return all;
}

/* Adds the keys of `one` that `other` has otherwise, with the values of `after`. */
static void add_differences(json_t *changes, json_t *one, const json_t *other, const json_t *after)
{
    const char *name;
    json_t *section;
    json_object_foreach (one, name, section) {
        const char *key;
        json_t *value;
        json_object_foreach (section, key, value) {
            g_autofree char *path = g_strjoin(".", name, key, NULL);
            json_t *now = json_object_get(json_object_get(after, name), key) ?: json_null();
            if (!json_equal(value, json_object_get(json_object_get(other, name), key)))
                json_object_set_new(changes, path, config_mask(key, now));
        }
    }
}

json_t *config_compare(json_t *before, json_t *after)
{
    json_t *changes = json_object();
    add_differences(changes, before, after, after);
    add_differences(changes, after, before, after);
    return changes;
}
