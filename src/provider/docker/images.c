#include "provider/docker/images.h"

#include "image/credentials.h"
#include "image/reference.h"

#define TRANSPORT "docker://"

char *docker_image_name(const char *text, GError **error)
{
    g_auto(Reference) reference = {0};
    if (!reference_parse(text, &reference, error))
        return NULL;
    if (reference.path)
        return fail_null(error, ERROR_UNSUPPORTED,
                         "the provider \"docker\" reads no image from a file; `docker load` it, "
                         "and give its name");
    /* As it was written: only the engine knows what a short name stands for among its own. */
    g_autofree char *name = g_strstrip(g_strdup(text));
    return g_strdup(name + (g_str_has_prefix(name, TRANSPORT) ? strlen(TRANSPORT) : 0));
}

/* An engine has no logins of its own. */
static char *header_for(const RegistryLogin *login)
{
    json_auto_t *object = json_pack("{s:s*, s:s}", "username", login->username,
                                    login->username ? "password" : "identitytoken", login->secret);
    if (!object)
        return NULL;
    g_autofree char *text = json_text(object);
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    g_strdelimit(g_strdelimit(encoded, "+", '-'), "/", '_');
    return g_strconcat("X-Registry-Auth: ", encoded, NULL);
}

static bool pull(Engine engine, const char *name, GError **error)
{
    g_auto(Reference) reference = {0};
    g_auto(RegistryLogin) login = {0};
    if (!reference_parse_name(name, &reference, error) ||
        !credentials_find(reference.registry, reference.repository, engine.wait, &login, error))
        return false;
    g_autofree char *header = header_for(&login);
    g_autofree char *path =
        g_strdup_printf("/images/create?fromImage=%s/%s&tag=%s", reference.registry,
                        reference.repository, reference.version);
    g_message("the container engine pulls %s", name);
    return engine_follow(engine, path, header, error);
}

json_t *docker_image_get(Engine engine, const char *name, GError **error)
{
    json_t *image = engine_inspect(engine, error, "/images/%s/json", name);
    if (!json_is_null(image))
        return image;
    image =
        pull(engine, name, error) ? engine_inspect(engine, error, "/images/%s/json", name) : NULL;
    if (json_is_null(image))
        image = fail_null(error, ERROR_SETUP, "the container engine still does not have it");
    if (!image)
        g_prefix_error(error, "cannot pull %s: ", name);
    return image;
}
