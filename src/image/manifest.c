#include "image/manifest.h"

#include "image/configuration.h"

enum {
    VISITS_MAX = 16, /* the indexes and manifests read on the way to one image */
    PLATFORMS_SHOWN = 24,
};

/* How well an index's entry suits this machine, the best first. */
typedef enum {
    FIT_EXACT,
    FIT_UNSTATED, /* only what the entry leads to can tell */
    FIT_VARIANT,  /* for a later processor of this family, which this one may be */
    FIT_NONE,
} Fit;

typedef struct {
    BlobSource source;
    Manifest *manifest;
    bool found;
    int visits;
    GPtrArray *others; /* the platforms that were passed over */
} Search;

static const char *const media_types[] = {
    [BLOB_MANIFEST] = "^application/vnd\\.(oci\\.image\\.(index|manifest)\\.v1|"
                      "docker\\.distribution\\.manifest\\.(list\\.)?v2)\\+json\\z",
    [BLOB_CONFIG] = "^application/(vnd\\.(oci\\.image\\.config|docker\\.container\\.image)\\.v1"
                    "\\+json|octet-stream)\\z",
    [BLOB_LAYER] = "^application/vnd\\.(oci\\.image\\.layer|docker\\.image\\.rootfs)"
                   "[a-z0-9.]*(\\+gzip|\\+zstd)?\\z",
};

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_get_string(object, key);
    return text ? text : "";
}

static bool is_kind(const json_t *descriptor, BlobKind kind)
{
    const char *type = text_at(descriptor, "mediaType");
    return !*type || g_regex_match_simple(media_types[kind], type, 0, 0);
}

static bool read_descriptor(const json_t *value, BlobKind kind, Descriptor *descriptor,
                            GError **error)
{
    json_t *size = json_object_get(value, "size");
    *descriptor = (Descriptor){.kind = kind, .size = (uint64_t)json_integer_value(size)};
    if (!is_kind(value, kind))
        return fail(error, ERROR_INVALID, "it is no plain container image: it holds %.100s",
                    text_at(value, "mediaType"));
    if (!digest_parse(json_get_string(value, "digest"), &descriptor->digest, error))
        return false;
    if (!json_is_integer(size) || json_integer_value(size) < 0)
        return fail(error, ERROR_INVALID, "%s has no valid size", descriptor->digest.text);
    return kind == BLOB_LAYER || descriptor->size <= DOCUMENT_MAX ||
           fail(error, ERROR_TOO_LARGE, "the document %s is larger than %d MiB",
                descriptor->digest.text, DOCUMENT_MAX >> 20);
}

/* `docker save` gives only paths. A configuration's holds its digest, and so does a layer's in the
 * newer form; the older "ID/layer.tar" is vouched for by its diff id alone. */
static bool read_saved_path(const json_t *value, BlobKind kind, Descriptor *descriptor,
                            GError **error)
{
    *descriptor = (Descriptor){kind, .size = SIZE_UNKNOWN, .path = json_string_value(value)};
    if (!descriptor->path)
        return fail(error, ERROR_INVALID, "manifest.json lacks the path of a file");
    if (kind == BLOB_LAYER && !g_str_has_prefix(descriptor->path, "blobs/"))
        return true;
    g_auto(GStrv) parts = g_regex_split_simple("([0-9a-f]{64})", descriptor->path, 0, 0);
    if (g_strv_length(parts) < 2)
        return fail(error, ERROR_INVALID, "the name \"%.100s\" holds no digest", descriptor->path);
    g_autofree char *digest = g_strconcat(DIGEST_PREFIX, parts[1], NULL);
    return digest_parse(digest, &descriptor->digest, error);
}

static json_t *fetch_document(Search *search, const Descriptor *wanted, GError **error)
{
    auto_blob blob = BLOB_CLOSED;
    if (!search->source.fetch(search->source.context, wanted, &blob, error))
        return NULL;
    json_t *document = blob_parse(&blob, error);
    if (!document)
        g_prefix_error(error, "%s: ", wanted->digest.text);
    return document;
}

/* An index's entry and a configuration state a platform with the same keys. */
static Fit platform_fit(Search *search, const json_t *platform)
{
    const char *os = text_at(platform, "os");
    const char *architecture = text_at(platform, "architecture");
    const char *variant = text_at(platform, "variant");
    if (!*architecture)
        return FIT_UNSTATED;
    if (g_str_equal(architecture, ARCHITECTURE) && (!*os || g_str_equal(os, "linux")))
        return !*variant || g_str_equal(variant, BASE_VARIANT) ? FIT_EXACT : FIT_VARIANT;
    g_autofree char *name =
        g_strdup_printf("%.20s/%.20s%s%.20s", os, architecture, *variant ? "/" : "", variant);
    /* "unknown" is what attestations give. */
    if (!g_str_equal(architecture, "unknown") && search->others->len < PLATFORMS_SHOWN &&
        !g_ptr_array_find_with_equal_func(search->others, name, g_str_equal, NULL))
        g_ptr_array_add(search->others, g_steal_pointer(&name));
    return FIT_NONE;
}

static Fit entry_fit(Search *search, const json_t *entry)
{
    const char *role = text_at(json_object_get(entry, "annotations"), "vnd.docker.reference.type");
    const char *artifact = text_at(entry, "artifactType");
    bool is_image = !*artifact || g_regex_match_simple(media_types[BLOB_CONFIG], artifact, 0, 0);
    if (*role || !is_image || !is_kind(entry, BLOB_MANIFEST))
        return FIT_NONE;
    return platform_fit(search, json_object_get(entry, "platform"));
}

typedef bool DescriptorReader(const json_t *, BlobKind, Descriptor *, GError **);

static bool visit_image(Search *search, const json_t *config, const json_t *layers,
                        DescriptorReader *read, GError **error)
{
    Descriptor wanted;
    if (!read(config, BLOB_CONFIG, &wanted, error))
        return false;
    json_auto_t *configuration = fetch_document(search, &wanted, error);
    if (!configuration)
        return false;
    if (platform_fit(search, configuration) == FIT_NONE)
        return true;
    if (json_array_size(layers) > IMAGE_LAYERS_MAX)
        return fail(error, ERROR_TOO_LARGE, "it has %zu layers, and the limit is %d",
                    json_array_size(layers), IMAGE_LAYERS_MAX);
    Manifest *manifest = search->manifest;
    manifest->layer_count = json_array_size(layers);
    for (size_t i = 0; i < manifest->layer_count; i++)
        if (!read(json_array_get(layers, i), BLOB_LAYER, &manifest->layers[i], error))
            return false;
    search->found = true;
    manifest->config.digest = g_strdup(wanted.digest.text);
    return configuration_read(configuration, manifest->layer_count, &manifest->config, error) ||
           fail_prefix(error, "its configuration is malformed: ");
}

static bool visit(Search *search, const json_t *document, GError **error);

static bool visit_entry(Search *search, const json_t *entry, GError **error)
{
    Descriptor wanted;
    if (++search->visits > VISITS_MAX)
        return fail(error, ERROR_TOO_LARGE, "its indexes lead through more than %d documents",
                    VISITS_MAX);
    if (!read_descriptor(entry, BLOB_MANIFEST, &wanted, error))
        return false;
    json_auto_t *document = fetch_document(search, &wanted, error);
    return document && visit(search, document, error);
}

static bool visit_index(Search *search, const json_t *entries, GError **error)
{
    if (json_array_size(entries) > INDEX_ENTRIES_MAX)
        return fail(error, ERROR_TOO_LARGE, "its index has more than %d entries",
                    INDEX_ENTRIES_MAX);
    for (Fit fit = FIT_EXACT; fit < FIT_NONE; fit++) {
        for (size_t i = 0; i < json_array_size(entries) && !search->found; i++) {
            json_t *entry = json_array_get(entries, i);
            if (entry_fit(search, entry) == fit && !visit_entry(search, entry, error))
                return false;
        }
    }
    return true;
}

/* A document's own media type is optional, so its keys tell what it is. */
static bool visit(Search *search, const json_t *document, GError **error)
{
    json_t *entries = json_object_get(document, "manifests");
    json_t *config = json_object_get(document, "config");
    if (json_object_get(document, "fsLayers"))
        return fail(error, ERROR_INVALID,
                    "its manifest is in Docker's retired schema 1; build and push it again");
    if (!entries == !config)
        return fail(error, ERROR_INVALID,
                    "its manifest must hold either \"config\" or \"manifests\"");
    if (entries)
        return visit_index(search, entries, error);
    return visit_image(search, config, json_object_get(document, "layers"), read_descriptor, error);
}

static bool fail_platform(GPtrArray *others, GError **error)
{
    if (others->len == 0)
        return fail(error, ERROR_INVALID, "its index lists no container image");
    g_ptr_array_add(others, NULL);
    g_autofree char *names = g_strjoinv(", ", (char **)others->pdata);
    return fail(error, ERROR_UNSUPPORTED,
                "this machine needs linux/" ARCHITECTURE ", and the image exists only for %s",
                names);
}

bool manifest_resolve(const json_t *document, DocumentForm form, BlobSource source,
                      Manifest *manifest, GError **error)
{
    g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
    Search search = {source, manifest, .others = others};
    bool searched = form == FORM_SAVED
                        ? visit_image(&search, json_object_get(document, "Config"),
                                      json_object_get(document, "Layers"), read_saved_path, error)
                        : visit(&search, document, error);
    return searched && (search.found || fail_platform(others, error));
}
