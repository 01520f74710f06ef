/* Images, and what registries and container engines answer. */
#include <unistd.h>

#include "fuzz.h"
#include "image/configuration.h"
#include "image/credentials.h"
#include "image/decompress.h"
#include "image/image.h"
#include "image/manifest.h"
#include "image/url.h"
#include "prepare/portable.h"
#include "provider/docker/engine.h"
#include "provider/docker/view.h"

enum {
    REGISTRY_PORT = 5000 /* of a network that has nothing else; the seeds name it too */
};

static bool reference(const Input *input, GError **error)
{
    g_autofree char *once = image_reference_normalize(input->text, error);
    g_autofree char *twice = once ? image_reference_normalize(once, NULL) : NULL;
    g_assert_cmpstr(once, ==, twice);
    return once;
}

static bool url(const Input *input, GError **error)
{
    g_auto(Url) once = {0};
    g_auto(Url) twice = {0};
    if (!url_parse(input->text, &once, error))
        return false;
    g_assert_true(url_parse(once.text, &twice, NULL) && url_same_origin(&once, &twice));
    return true;
}

/* Gives the documents in turn, whatever their digests, which no change would get past. */
static bool fetch_next(void *documents, G_GNUC_UNUSED const Descriptor *wanted, Blob *blob,
                       GError **error)
{
    json_array_remove(documents, 0);
    g_autofree char *text = json_text(json_array_get(documents, 0));
    return blob_create(blob, NULL, error) && blob_append(blob, text, strlen(text));
}

/* A list of the top document and those that it leads to. */
static bool manifest(const Input *input, GError **error)
{
    json_auto_t *top = json_incref(json_array_get(input->json, 0));
    Manifest found = {0};
    bool taken =
        top && manifest_resolve(top, json_object_get(top, "Config") ? FORM_SAVED : FORM_OCI,
                                (BlobSource){fetch_next, input->json}, &found, error);
    g_assert_true(!taken || g_strv_length(found.config.diff_ids) == found.layer_count);
    configuration_clear(&found.config);
    return taken;
}

static bool compressed(const Input *input, GError **error)
{
    auto_blob blob = BLOB_CLOSED;
    auto_buffer plain = {0};
    g_assert_true(blob_create(&blob, NULL, NULL));
    g_assert_true(blob_append(&blob, input->bytes.data, input->bytes.left));
    bool taken = blob_decompress(&blob, sink_of(&plain), input->wait, error);
    if (taken && !blob_is_compressed(&blob))
        g_assert_cmpmem(plain.data, plain.length, input->bytes.data, input->bytes.left);
    return taken;
}

static bool read_image(const char *name, Wait wait, GError **error)
{
    const ImageSettings settings = {.scratch = "/tmp"};
    auto_buffer layers = {0};
    g_autoptr(Image) image = image_open(name, &settings, wait, (Progress){0}, error);
    for (size_t i = 0; image && image_config(image)->diff_ids[i]; i++)
        if (!image_read_layer(image, i, sink_of(&layers), error))
            return false;
    return image;
}

static bool image_archive(const Input *input, GError **error)
{
    lay_file("image.tar", input->bytes);
    return read_image("docker-archive:/tmp/image.tar:app", input->wait, error);
}

static bool image_layout(const Input *input, GError **error)
{
    lay_file("layout/index.json", input->bytes);
    lay_file("layout/oci-layout", reader_of("{}"));
    /* It has no blobs, so the choice of an image is as far as it gets. */
    g_assert_false(read_image("oci:/tmp/layout:app", input->wait, error));
    bool has_chosen = strstr((*error)->message, "blobs/");
    if (has_chosen)
        g_clear_error(error);
    return has_chosen;
}

/* Each part is one answer: challenges, tokens, redirects and documents. */
static bool registry(const Input *input, GError **error)
{
    G_GNUC_UNUSED g_autoptr(Player) server =
        player_start(socket_listen_on_loopback(&(uint16_t){REGISTRY_PORT}), input->bytes);
    return read_image("docker://127.0.0.1:5000/app:1", input->wait, error);
}

static bool logins(const Input *input, GError **error)
{
    g_auto(RegistryLogin) login = {0};
    lay_file(".docker/config.json", input->bytes);
    return credentials_find("example.org", "team/app", input->wait, &login, error) && login.secret;
}

/* An imported snapshot gains nothing that only the operator grants, and can be exported again. */
static bool snapshot_label(const Input *input, GError **error)
{
    g_autoptr(Blueprint) once =
        portable_read(&(ImageConfig){.settings = (char *)input->text}, error);
    if (!once)
        return false;
    json_auto_t *withheld = portable_withheld(once);
    g_assert_true(!json_object_size(withheld) && !once->machine.mounts && !once->machine.details);
    json_auto_t *written = portable_write(once);
    const char *label = json_get_string(json_object_get(written, "Labels"), SETTINGS_LABEL);
    g_autoptr(Blueprint) twice = portable_read(&(ImageConfig){.settings = (char *)label}, error);
    g_assert_no_error(*error);
    json_auto_t *again = portable_write(twice);
    g_assert_true(json_equal(written, again));
    return true;
}

/* The answers to an inspection and to a pull. */
static bool docker_engine(const Input *input, GError **error)
{
    Engine engine = {"/tmp/engine.sock", input->wait};
    unlink(engine.socket);
    G_GNUC_UNUSED g_autoptr(Player) server =
        player_start(socket_listen(engine.socket), input->bytes);
    json_auto_t *container = engine_inspect(engine, error, "/containers/one/json");
    g_free(view_inside(json_object_get(container, "Mounts"), "/srv/project"));
    g_free(view_outside(json_object_get(container, "Mounts"), "/home/project", NULL));
    return container && engine_follow(engine, "/images/create", NULL, error);
}

const Target image_targets[] = {
    {"image-reference", reference},
    {"url", url},
    {"manifest", manifest},
    {"compressed", compressed},
    {"image-archive", image_archive},
    {"image-layout", image_layout},
    {"registry", registry},
    {"snapshot-label", snapshot_label},
    {"logins", logins},
    {"docker-engine", docker_engine},
    {0},
};
