/* The model of a template is one flat object, in which a later file's dotted key wins. */
#include "base/json.h"
#include "properties.h"
#include "template/template.h"

static const char *const service_names[] = {"alpha", "zulu", "mike"};

typedef struct {
    GRand *dice;
    GString *text;
    json_t *model;
    int number; /* of the file, from the top */
} Writing;

/* Gives the key a value that names the file, or leaves it out. */
static void set(const Writing *writing, const char *table, const char *name, bool is_needed)
{
    if (!is_needed && g_rand_boolean(writing->dice))
        return;
    g_autofree char *key = g_strconcat(table, name, NULL);
    g_string_append_printf(writing->text, "%s = '/%d'\n", key, writing->number);
    json_object_set_new(writing->model, key, json_sprintf("/%d", writing->number));
}

static void write_service(const Writing *writing, const char *name)
{
    g_autofree char *table = g_strdup_printf("services.%s.", name);
    g_autofree char *command = g_strconcat(table, "command", NULL);
    const char *key;
    json_t *value;
    void *next;
    if (g_rand_int(writing->dice) % 4) {
        set(writing, table, "command", !json_object_get(writing->model, command));
        set(writing, table, "cwd", false);
        set(writing, table, "env.A", false);
        set(writing, table, "env.B", false);
        return;
    }
    g_string_append_printf(writing->text, "%senabled = false\n", table);
    json_object_foreach_safe(writing->model, next, key, value)
    {
        if (g_str_has_prefix(key, table))
            json_object_del(writing->model, key);
    }
}

static void write_keys(const Writing *writing)
{
    static const char *const keys[] = {"user",  "workdir",          "command_shell",   "env.A",
                                       "env.B", "controls.c.one.x", "controls.c.one.y"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        set(writing, "", keys[i], false);
    for (size_t i = 0; i < G_N_ELEMENTS(service_names); i++)
        if (g_rand_boolean(writing->dice))
            write_service(writing, service_names[i]);
    if (g_rand_boolean(writing->dice)) {
        g_string_append_printf(writing->text, "setup.script = '%d.toml'\n", writing->number);
        json_array_append_new(json_object_get(writing->model, "steps"),
                              json_sprintf("%d.toml", writing->number));
    }
}

static void note(json_t *flat, const char *table, const char *name, const char *value)
{
    g_autofree char *key = g_strconcat(table, name, NULL);
    if (value)
        json_object_set_new(flat, key, json_string(value));
}

static void note_variables(json_t *flat, const char *table, char **env)
{
    note(flat, table, "env.A", g_environ_getenv(env, "A"));
    note(flat, table, "env.B", g_environ_getenv(env, "B"));
}

static json_t *flatten(const Template *template)
{
    json_t *flat = json_pack("{s:[], s:I}", "steps", "pids", (json_int_t) template->resources.pids);
    json_t *nested = json_object_get(json_object_get(template->controls, "c"), "one");
    note(flat, "", "image", template->image);
    note(flat, "", "user", template->user);
    note(flat, "", "workdir", template->workdir);
    note(flat, "", "command_shell", template->command_shell);
    note(flat, "", "controls.c.one.x", json_get_string(nested, "x"));
    note(flat, "", "controls.c.one.y", json_get_string(nested, "y"));
    note_variables(flat, "", template->env);
    for (unsigned i = 0; i < template->steps->len; i++)
        json_array_append_new(json_object_get(flat, "steps"),
                              json_string(((Step *)template->steps->pdata[i])->script));
    for (unsigned i = 0; i < template->services->len; i++) {
        const Service *service = template->services->pdata[i];
        g_autofree char *table = g_strdup_printf("services.%s.", service->name);
        note(flat, table, "command", service->command.shell);
        note(flat, table, "cwd", service->cwd);
        note_variables(flat, table, service->env);
    }
    return flat;
}

/* An image anywhere in the chain takes the place of all that the top file gives but its resources.
 */
void templates_merge(GRand *dice)
{
    int count = g_rand_int_range(dice, 1, 6);
    int with_image = g_rand_int_range(dice, 1, 8);
    json_auto_t *model = json_pack("{s:[], s:i}", "steps", "pids", 0);
    json_auto_t *dropped = json_deep_copy(model);
    g_autofree char *path = NULL;
    g_assert_no_errno(g_mkdir_with_parents("top", 0700));
    for (int number = 0; number < count; number++) {
        g_autoptr(GString) text = g_string_new("installation = 'host'\n");
        if (number)
            g_string_printf(text, "extends = '%d.toml'\n", number - 1);
        if (number == with_image) {
            g_string_append(text, "image = 'app'\n");
            note(model, "", "image", "docker://docker.io/library/app:latest");
        }
        if (g_rand_boolean(dice)) {
            g_string_append_printf(text, "resources.pids = %d\n", 100 + number);
            json_object_set_new(model, "pids", json_integer(100 + number));
        }
        write_keys(&(Writing){dice, text, !number && with_image < count ? dropped : model, number});
        g_autofree char *name = g_strdup_printf("top/%d.toml", number);
        g_assert_true(g_file_set_contents_full(name, text->str, -1, 0, 0600, NULL));
        g_free(path);
        path = g_canonicalize_filename(name, NULL);
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(Template) template = template_load("/nowhere", path, NULL, &error);
    g_assert_no_error(error);
    json_auto_t *flat = flatten(template);
    g_autofree char *loaded = json_dumps(flat, JSON_SORT_KEYS);
    g_autofree char *expected = json_dumps(model, JSON_SORT_KEYS);
    g_assert_cmpstr(loaded, ==, expected);
}
