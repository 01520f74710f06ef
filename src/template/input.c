#include "template/input.h"

#include "image/url.h"
#include "template/values.h"

#define DEFAULT_MAX_SIZE ((uint64_t)2 << 30)

static void input_free(void *pointer)
{
    Input *input = pointer;
    g_free(input->name);
    g_free(input->url);
    g_free(input->help);
    g_free(input->path);
    g_free(input);
}

GPtrArray *input_list_new(void)
{
    return g_ptr_array_new_with_free_func(input_free);
}

Input *input_list_find(const GPtrArray *inputs, const char *name)
{
    for (guint i = 0; i < inputs->len; i++)
        if (g_str_equal(((Input *)inputs->pdata[i])->name, name))
            return inputs->pdata[i];
    return NULL;
}

bool checksum_parse(const char *text, Digest *digest, GError **error)
{
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    g_autofree char *full =
        g_strconcat(g_str_has_prefix(lower, DIGEST_PREFIX) ? "" : DIGEST_PREFIX, lower, NULL);
    return digest_parse(full, digest, NULL) ||
           fail(error, ERROR_INVALID,
                "\"%.100s\" is not a SHA-256; write the 64 hex digits that sha256sum prints", text);
}

static bool read_checksum(const Field *field, json_t *value, void *member, GError **error)
{
    g_autofree char *text = NULL;
    return read_text(field, value, &text, error) && checksum_parse(text, member, error);
}

static bool read_url(const Field *field, json_t *value, void *member, GError **error)
{
    g_auto(Url) url = {0};
    return read_text(field, value, member, error) &&
           (url_parse(g_strstrip(*(char **)member), &url, error) || fail_prefix(error, "this is "));
}

static const Field fields[] = {
    FIELD(Input, url, read_url),
    FIELD_AS("sha256", Input, pin, read_checksum),
    FIELD(Input, max_size, read_size, .min = 1, .max = INPUT_SIZE_MAX),
    FIELD(Input, help, read_text),
    {0},
};

static bool read_input(GPtrArray *inputs, const char *name, json_t *table, GError **error)
{
    if (!check_name(name, error))
        return false;
    Input *input = input_list_find(inputs, name);
    if (!input) {
        input = g_new(Input, 1);
        *input = (Input){g_strdup(name), .max_size = DEFAULT_MAX_SIZE};
        g_ptr_array_add(inputs, input);
    }
    return fields_read(fields, table, input, error) &&
           (!input->url || *input->pin.text ||
            fail(error, ERROR_INVALID,
                 "url: a download needs its checksum; add sha256, as sha256sum prints it"));
}

bool read_inputs(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    if (!json_is_object(value))
        return fail(error, ERROR_INVALID,
                    "expected a table for each name, under a header like [inputs.game]; files "
                    "beside the template are listed under [setup]");
    if (!check_named_count(value, error))
        return false;
    const char *name;
    json_t *table;
    json_object_foreach (value, name, table)
        if (!read_input(*(GPtrArray **)member, name, table, error))
            return fail_prefix(error, "%s: ", name);
    return true;
}
