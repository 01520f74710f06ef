#include "config/gpu.h"

static bool is_one_of(const char *word, const char *const *words)
{
    for (; *words; words++)
        if (g_ascii_strcasecmp(word, *words) == 0)
            return true;
    return false;
}

static bool read_model(const Field *field, json_t *value, void *member, GError **error)
{
    GpuWish *wish = member;
    g_autofree char *word = json_is_string(value) ? NULL : json_text(value);
    if (json_is_string(value) && !read_string(field, value, &word, error))
        return false;
    if (!json_is_string(value) && !json_is_boolean(value) && !json_is_integer(value))
        return fail_type("true, false, a model such as \"H100\", an index or a UUID", value, error);
    if (!*g_strstrip(word))
        return fail(error, ERROR_INVALID, "it is empty; write \"any\", \"none\" or a model");
    if (is_one_of(word, (const char *[]){"false", "none", NULL}))
        wish->need = GPU_NONE;
    else if (!is_one_of(word, (const char *[]){"true", "any", NULL}) &&
             g_strlcpy(wish->choice, word, sizeof wish->choice) > GPU_CHOICE_MAX)
        return fail(error, ERROR_INVALID, "a model has at most %d bytes", GPU_CHOICE_MAX);
    return true;
}

bool read_gpu(const Field *field, json_t *value, void *member, GError **error)
{
    static const Field fields[] = {{"model", read_model}, FIELD(GpuWish, shared, read_bool), {0}};
    *(GpuWish *)member = (GpuWish){GPU_WANTED};
    return json_is_object(value) ? fields_read(fields, value, member, error)
                                 : read_model(field, value, member, error);
}

json_t *gpu_wish_to_json(const GpuWish *wish)
{
    if (wish->need != GPU_WANTED)
        return NULL;
    return json_pack("{s:s, s:b}", "model", *wish->choice ? wish->choice : "any", "shared",
                     wish->shared);
}
