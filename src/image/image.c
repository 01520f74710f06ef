#include "image/image.h"

#include <curl/curl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "image/catalog.h"
#include "image/configuration.h"
#include "image/decompress.h"
#include "image/repository.h"

struct Image {
    Reference reference;
    Pull pull;
    Repository *repository; /* one of these two is NULL */
    Bundle *bundle;
    BlobSource blobs;
    json_t *root;
    Manifest manifest;
};

void image_init(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

/* Messages quote images and registries all over, so they are made harmless here, as they leave. */
static bool escape_message(GError **error)
{
    if (error) {
        g_autofree char *message = (*error)->message;
        (*error)->message = text_escape(message, "");
    }
    return false;
}

char *image_reference_normalize(const char *reference, GError **error)
{
    g_auto(Reference) parsed = {0};
    if (reference_parse(reference, &parsed, error))
        return reference_format(&parsed);
    escape_message(error);
    return NULL;
}

char *image_reference_stamp(const char *normalized)
{
    g_auto(Reference) reference = {0};
    if (g_str_has_prefix(normalized, "docker://") ||
        !reference_parse(normalized, &reference, NULL) || !reference.path)
        return NULL;
    /* Everything else in a layout is named by its content, from index.json down. */
    g_autofree char *index = g_build_filename(reference.path, "index.json", NULL);
    struct stat status;
    if (stat(index, &status) < 0 && stat(reference.path, &status) < 0)
        return g_strdup("missing");
    return g_strdup_printf("%ju %jd %jd.%09ld %jd.%09ld", (uintmax_t)status.st_ino,
                           (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec,
                           status.st_mtim.tv_nsec, (intmax_t)status.st_ctim.tv_sec,
                           status.st_ctim.tv_nsec);
}

void image_free(Image *image)
{
    if (!image)
        return;
    configuration_clear(&image->manifest.config);
    json_decref(image->root);
    bundle_free(image->bundle);
    repository_free(image->repository);
    reference_clear(&image->reference);
    g_free(image);
}

static bool open_bundle(Image *image, Bundle *bundle, GError **error)
{
    DocumentForm form;
    image->bundle = bundle;
    if (!image->bundle)
        return false;
    image->blobs = bundle_blobs(image->bundle);
    image->root = catalog_choose(image->bundle, image->reference.version, &form, error);
    return image->root &&
           manifest_resolve(image->root, form, image->blobs, &image->manifest, error);
}

static bool open_remote(Image *image, GError **error)
{
    image->repository = repository_new(&image->reference, &image->pull, error);
    if (!image->repository)
        return false;
    image->blobs = repository_blobs(image->repository);
    image->root = repository_root(image->repository, error);
    return image->root &&
           manifest_resolve(image->root, FORM_OCI, image->blobs, &image->manifest, error);
}

Image *image_open(const char *normalized, const ImageSettings *settings, Wait wait,
                  Progress progress, GError **error)
{
    g_autoptr(Image) image = g_new0(Image, 1);
    image->pull = (Pull){*settings, wait, progress};
    if (reference_parse(normalized, &image->reference, error)) {
        const char *path = image->reference.path;
        if (path ? open_bundle(image, bundle_open(path, &image->pull, error), error)
                 : open_remote(image, error))
            return g_steal_pointer(&image);
        g_prefix_error(error, "cannot read the image %s: ", normalized);
    }
    escape_message(error);
    return NULL;
}

Image *image_open_archive(Blob *archive, const char *scratch, Wait wait, Progress progress,
                          GError **error)
{
    g_autoptr(Image) image = g_new0(Image, 1);
    image->pull = (Pull){{.scratch = scratch}, wait, progress};
    if (open_bundle(image, bundle_from_archive(archive, &image->pull, error), error))
        return g_steal_pointer(&image);
    escape_message(error);
    return NULL;
}

const ImageConfig *image_config(const Image *image)
{
    return &image->manifest.config;
}

static bool read_layer(Image *image, size_t index, Sink sink, GError **error)
{
    auto_blob blob = BLOB_CLOSED;
    if (!image->blobs.fetch(image->blobs.context, &image->manifest.layers[index], &blob, error))
        return false;
    progress_say(image->pull.progress, PROGRESS_STATUS, "unpacking layer %zu of %zu", index + 1,
                 image->manifest.layer_count);
    Hasher hasher;
    if (!blob_decompress(&blob, hasher_start(&hasher, sink), image->pull.wait, error))
        return false;
    return hasher_matches(&hasher, image->manifest.config.diff_ids[index]) ||
           fail(error, ERROR_INVALID, "it is corrupt: its content does not match its diff id");
}

bool image_read_layer(Image *image, size_t index, Sink sink, GError **error)
{
    g_assert(index < image->manifest.layer_count);
    return read_layer(image, index, sink, error) || escape_message(error);
}
