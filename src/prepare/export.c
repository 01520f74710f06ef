#include "prepare/export.h"

#include "image/manifest.h"
#include "image/packaging.h"
#include "prepare/portable.h"

enum {
    READ_SIZE = 256 << 10
};

/* A stretch of the archive: some bytes, and then perhaps a layer. */
typedef struct {
    GBytes *bytes;
    size_t sent;
    const char *folder; /* or NULL */
    Digest digest;
} Part;

struct Export {
    Launcher *launcher;
    Blueprint *blueprint; /* its lease keeps the layers */
    char **folders;
    Wait wait;
    GQueue parts;

    /* Of the layer that is being read. */
    PackedTree *tree;
    struct sha256_ctx hash;
};

static void part_free(void *part)
{
    g_bytes_unref(((Part *)part)->bytes);
    g_free(part);
}

void export_free(Export *export)
{
    if (!export)
        return;
    packed_tree_free(export->tree);
    g_queue_clear_full(&export->parts, part_free);
    g_strfreev(export->folders);
    blueprint_free(export->blueprint);
    g_free(export);
}

/* As read(2). At the layer's end it sets `digest`. */
static ssize_t read_layer(Export *export, const char *folder, void *data, size_t size,
                          Digest *digest, GError **error)
{
    if (!export->tree) {
        sha256_init(&export->hash);
        export->tree = launcher_pack(export->launcher, folder, error);
    }
    ssize_t got =
        export->tree ? packed_tree_read(export->tree, data, size, export->wait, error) : -1;
    if (got > 0)
        sha256_update(&export->hash, (size_t)got, data);
    if (got == 0) {
        *digest = digest_finish(&export->hash);
        g_clear_pointer(&export->tree, packed_tree_free);
    }
    return got;
}

static bool measure(Export *export, const char *folder, Descriptor *layer, GError **error)
{
    g_autofree void *block = g_malloc(READ_SIZE);
    ssize_t got;
    while ((got = read_layer(export, folder, block, READ_SIZE, &layer->digest, error)) > 0)
        layer->size += (uint64_t)got;
    return got == 0;
}

static Part *part_new(Part part)
{
    return g_memdup2(&part, sizeof part);
}

static int compare_digest(const void *part, const void *digest)
{
    return strcmp(((const Part *)part)->digest.text, ((const Digest *)digest)->text);
}

static bool plan(Export *export, GError **error)
{
    size_t count = g_strv_length(export->folders);
    if (count > IMAGE_LAYERS_MAX)
        return fail(error, ERROR_TOO_LARGE, "it has %zu layers, and an image holds at most %d",
                    count, IMAGE_LAYERS_MAX);
    Descriptor layers[IMAGE_LAYERS_MAX] = {0};
    for (size_t i = 0; i < count; i++) {
        const char *folder = export->folders[count - 1 - i];
        if (!measure(export, folder, &layers[i], error))
            return false;
        if (!g_queue_find_custom(&export->parts, &layers[i].digest, compare_digest))
            g_queue_push_tail(&export->parts, part_new((Part){packaging_layer_header(&layers[i]), 0,
                                                              folder, layers[i].digest}));
    }
    GBytes *head = packaging_head(layers, count, portable_write(export->blueprint));
    g_queue_push_head(&export->parts, part_new((Part){head}));
    g_queue_push_tail(&export->parts, part_new((Part){packaging_end()}));
    return true;
}

Export *export_open(Store *store, Blueprint *blueprint, Wait wait, GError **error)
{
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    layer_list_folders(blueprint->machine.layer, folders);
    g_autoptr(Export) export = g_new(Export, 1);
    *export = (Export){store->launcher, blueprint, g_strv_builder_end(folders), wait};
    if (blueprint->machine.policy.containers)
        return fail_null(error, ERROR_UNSUPPORTED,
                         "an archive holds neither the policy `containers` nor the containers; "
                         "take images along with `docker save`");
    if (blueprint_check_whole(blueprint, error) && plan(export, error))
        return g_steal_pointer(&export);
    return NULL;
}

static ssize_t read_part(Export *export, Part *part, void *data, size_t size, GError **error)
{
    size_t length = 0;
    const char *bytes = g_bytes_get_data(part->bytes, &length);
    if (part->sent < length) {
        size = MIN(size, length - part->sent);
        memcpy(data, bytes + part->sent, size);
        part->sent += size;
        return (ssize_t)size;
    }
    Digest digest = part->digest;
    ssize_t got = part->folder ? read_layer(export, part->folder, data, size, &digest, error) : 0;
    if (compare_digest(part, &digest) == 0)
        return got;
    error_set(error, ERROR_CONFLICT, "%s changed while it was being exported", part->folder);
    return -1;
}

ssize_t export_read(Export *export, void *data, size_t size, GError **error)
{
    for (Part *part; (part = g_queue_peek_head(&export->parts));) {
        ssize_t got = read_part(export, part, data, size, error);
        if (got != 0)
            return got;
        part_free(g_queue_pop_head(&export->parts));
    }
    return 0;
}
