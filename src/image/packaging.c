#include "image/packaging.h"

#include "image/manifest.h"
#include "tar/write.h"

#define MEDIA_TYPE(name) "application/vnd.oci.image." name

static bool append(void *bytes, const void *data, size_t size)
{
    g_byte_array_append(bytes, data, (guint)size);
    return true;
}

/* Without `data`, the header alone. */
static void add_file(GByteArray *bytes, const char *name, const void *data, uint64_t size)
{
    TarWriter writer = {{append, bytes}};
    TarEntry entry = {.type = TYPE_FILE, .mode = 0644, .size = (int64_t)size};
    g_strlcpy(entry.name, name, sizeof entry.name);
    if (!tar_write_header(&writer, &entry) || (data && !tar_write_bytes(&writer, data, size)) ||
        !tar_write_flush(&writer))
        g_error("out of memory");
    buffer_clear(&writer.pending);
}

static json_t *path_of(const Descriptor *blob)
{
    return json_sprintf("blobs/sha256/%s", digest_hex(&blob->digest));
}

static json_t *describe(const Descriptor *blob, const char *media_type)
{
    return json_pack("{s:s, s:s, s:I}", "mediaType", media_type, "digest", blob->digest.text,
                     "size", (json_int_t)blob->size);
}

/* Takes over `document`. With no `name`, it is a blob. */
static Descriptor add_document(GByteArray *bytes, const char *name, json_t *document)
{
    g_autofree char *text = json_text(document);
    json_decref(document);
    Hasher hasher;
    Sink sink = hasher_start(&hasher, (Sink){0});
    sink.write(sink.context, text, strlen(text));
    Descriptor blob = {.digest = digest_finish(&hasher.hash), .size = strlen(text)};
    json_auto_t *path = path_of(&blob);
    add_file(bytes, name ?: json_string_value(path), text, blob.size);
    return blob;
}

static void add_index(GByteArray *bytes, const Descriptor *manifest)
{
    json_t *entry = describe(manifest, MEDIA_TYPE("manifest.v1+json"));
    json_object_set_new(entry, "annotations",
                        json_pack("{s:s}", "org.opencontainers.image.ref.name", "latest"));
    add_document(bytes, "index.json",
                 json_pack("{s:i, s:s, s:[o]}", "schemaVersion", 2, "mediaType",
                           MEDIA_TYPE("index.v1+json"), "manifests", entry));
}

GBytes *packaging_head(const Descriptor *layers, size_t count, json_t *runtime)
{
    GByteArray *bytes = g_byte_array_new();
    json_t *diff_ids = json_array();
    json_t *paths = json_array();
    json_t *described = json_array();
    for (const Descriptor *layer = layers; layer < layers + count; layer++) {
        json_array_append_new(diff_ids, json_string(layer->digest.text));
        json_array_append_new(paths, path_of(layer));
        json_array_append_new(described, describe(layer, MEDIA_TYPE("layer.v1.tar")));
    }
    add_document(bytes, "oci-layout", json_pack("{s:s}", "imageLayoutVersion", "1.0.0"));
    Descriptor config = add_document(bytes, NULL,
                                     json_pack("{s:s, s:s, s:o, s:{s:s, s:o}}", "architecture",
                                               ARCHITECTURE, "os", "linux", "config", runtime,
                                               "rootfs", "type", "layers", "diff_ids", diff_ids));
    Descriptor manifest = add_document(
        bytes, NULL,
        json_pack("{s:i, s:s, s:o, s:o}", "schemaVersion", 2, "mediaType",
                  MEDIA_TYPE("manifest.v1+json"), "config",
                  describe(&config, MEDIA_TYPE("config.v1+json")), "layers", described));
    add_index(bytes, &manifest);
    add_document(
        bytes, "manifest.json",
        json_pack("[{s:o, s:n, s:o}]", "Config", path_of(&config), "RepoTags", "Layers", paths));
    return g_byte_array_free_to_bytes(bytes);
}

GBytes *packaging_layer_header(const Descriptor *layer)
{
    GByteArray *bytes = g_byte_array_new();
    json_auto_t *path = path_of(layer);
    add_file(bytes, json_string_value(path), NULL, layer->size);
    return g_byte_array_free_to_bytes(bytes);
}

GBytes *packaging_end(void)
{
    static const char end[2 * TAR_BLOCK];
    return g_bytes_new_static(end, sizeof end);
}
