#include <errno.h>
#include <sys/stat.h>

#include "image/image.h"
#include "test-image-files.h"

#if defined(__x86_64__)
#define HERE "amd64"
#else
#define HERE "arm64"
#endif

static Image *open_image(const char *path, const char *tag, GError **error)
{
    g_autofree char *text = g_strconcat(path, ":", tag, NULL);
    g_autofree char *reference = image_reference_normalize(text, NULL);
    ImageSettings settings = {.scratch = test_folder()};
    return image_open(reference, &settings, WAIT_FOREVER, (Progress){0}, error);
}

static bool collect(void *text, const void *data, size_t size)
{
    g_string_append_len(text, data, (gssize)size);
    return true;
}

static bool read_all(const char *path, const char *tag, GString *text, GError **error)
{
    g_autoptr(Image) image = open_image(path, tag, error);
    for (size_t i = 0; image && image_config(image)->diff_ids[i]; i++)
        if (!image_read_layer(image, i, (Sink){collect, text}, error))
            return false;
    return image;
}

static void assert_reads(const char *path, const char *tag, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    read_all(path, tag, text, &error);
    g_assert_no_error(error);
    g_assert_cmpstr(text->str, ==, expected);
}

/* Returns how many bytes were given out before the failure. */
static size_t assert_fails(const char *path, const char *tag, ErrorKind kind, const char *words)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    g_assert_false(read_all(path, tag, text, &error));
    g_assert_error(error, HUTCH_ERROR, (int)kind);
    assert_says(error, words);
    return text->len;
}

static char *write_layout(Files *files, json_t *entry)
{
    put_json(files, "index.json", index_of(entry));
    return write_folder(files);
}

static size_t assert_entry_fails(Files *files, json_t *entry, ErrorKind kind, const char *words)
{
    g_autofree char *folder = write_layout(files, entry);
    return assert_fails(folder, NULL, kind, words);
}

static void test_compressions(void)
{
    static const int filters[] = {ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD};
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
        g_autoptr(Files) files = files_new();
        json_t *layer = add_layer(files, "layer", filters[i]);
        g_autofree char *folder =
            write_layout(files, add_manifest(files, config_for("layer", HERE), layer));
        g_autofree char *archive = write_archive(files, filters[i]);
        assert_reads(folder, NULL, "layer");
        assert_reads(archive, NULL, "layer");
    }
    g_autoptr(Files) files = files_new();
    g_autofree char *empty = write_layout(files, add_image(files, "", HERE));
    assert_reads(empty, NULL, "");
}

/* Lazy-pulling formats are runs of gzip members, or of zstd frames with skippable ones between. */
static void test_runs_of_frames(void)
{
    static const struct {
        int filter;
        uint8_t gap[8];
    } cases[] = {{ARCHIVE_FILTER_GZIP, {0}}, {ARCHIVE_FILTER_ZSTD, {0x50, 0x2a, 0x4d, 0x18}}};
    g_autofree char *half = g_strnfill(256 << 10, 'x');
    g_autofree char *whole = g_strconcat(half, half, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Files) files = files_new();
        g_autoptr(GByteArray) run = g_byte_array_new();
        for (int round = 0; round < 2; round++) {
            append_packed(run, half, cases[i].filter);
            g_byte_array_append(run, cases[i].gap, sizeof cases[i].gap);
        }
        json_t *layer = add_blob(files, run->data, run->len);
        g_autofree char *folder =
            write_layout(files, add_manifest(files, config_for(whole, HERE), layer));
        assert_reads(folder, NULL, whole);
        layer = add_blob(files, run->data, run->len - sizeof cases[i].gap - 1);
        assert_entry_fails(files, add_manifest(files, config_for(whole, HERE), layer),
                           ERROR_INVALID, "cut short");
    }
}

static void test_configuration(void)
{
    g_autoptr(Files) files = files_new();
    json_t *config = with(config_for("layer", HERE), "config",
                          json_pack("{s[sssss] ss ss sn}", "Env", "A=1", "BARE", "B=x=y", "=z",
                                    "A=2", "User", "", "WorkingDir", "srv/app/", "Cmd"));
    json_auto_t *id = add_document(files, json_incref(config));
    g_autofree char *folder =
        write_layout(files, add_manifest(files, config, add_blob(files, "layer", 5)));
    g_autoptr(Image) image = open_image(folder, NULL, NULL);
    const char *const env[] = {"A=2", "B=x=y", NULL};
    g_assert_cmpstrv(image_config(image)->env, env);
    g_assert_null(image_config(image)->user);
    g_assert_cmpstr(image_config(image)->workdir, ==, "/srv/app");
    g_assert_cmpstr(image_config(image)->digest, ==, json_get_string(id, "digest"));

    config = with(config_for("layer", HERE), "config", json_pack("{si}", "User", 1000));
    assert_entry_fails(files, add_manifest(files, config, add_blob(files, "layer", 5)),
                       ERROR_INVALID, "User: expected a string");
}

static void test_tags(void)
{
    g_autoptr(Files) files = files_new();
    json_auto_t *unnamed = add_image(files, "three", HERE);
    put_json(files, "index.json",
             json_pack("{s[ooO]}", "manifests", named(add_image(files, "one", HERE), "v1"),
                       named(add_image(files, "two", HERE), "docker.io/library/app:v2"), unnamed));
    g_autofree char *folder = write_folder(files);
    assert_reads(folder, "v1", "one");
    assert_reads(folder, "v2", "two");
    assert_reads(folder, "app:v2", "two");
    assert_reads(folder, json_get_string(unnamed, "digest"), "three");
    assert_fails(folder, NULL, ERROR_INVALID,
                 "several images.*v1, docker.io/library/app:v2, sha256:");
    assert_fails(folder, "v3", ERROR_NOT_FOUND, "no image \"v3\", only v1");
}

static void test_platforms(void)
{
    g_autoptr(Files) files = files_new();
    json_auto_t *entries =
        json_pack("[oooo]", add_for_platform(files, "proof", "unknown", "unknown", NULL),
                  add_for_platform(files, "arm", "linux", "arm", "v7"),
                  add_for_platform(files, "windows", "windows", HERE, NULL),
                  add_image(files, "unstated", "s390x"));
    assert_entry_fails(files, add_document(files, json_pack("{sO}", "manifests", entries)),
                       ERROR_UNSUPPORTED, "only for linux/arm/v7, windows/" HERE ", linux/s390x$");
    json_array_append_new(entries, add_for_platform(files, "newer", "linux", HERE, "v9"));
    json_array_append_new(entries, add_for_platform(files, "ours", "linux", HERE, NULL));
    json_t *entry = add_document(files, json_pack("{sO}", "manifests", entries));
    g_autofree char *nested = write_layout(files, add_document(files, index_of(entry)));
    assert_reads(nested, NULL, "ours");
}

static void test_limits(void)
{
    g_autoptr(Files) files = files_new();
    json_t *entry = add_image(files, "deep", HERE);
    for (int i = 0; i < 16; i++)
        entry = add_document(files, index_of(entry));
    assert_entry_fails(files, entry, ERROR_TOO_LARGE, "more than 16 documents");
    assert_entry_fails(files, with(add_image(files, "big", HERE), "size", json_integer(1 << 30)),
                       ERROR_TOO_LARGE, "8 MiB");
    g_autofree char *nested = g_strnfill(70000, '[');
    assert_entry_fails(files, add_blob(files, nested, strlen(nested)), ERROR_TOO_LARGE, "values");
    json_t *layers = json_array();
    for (int i = 0; i < 128; i++)
        json_array_append_new(layers, add_blob(files, "x", 1));
    json_t *config = add_document(files, config_for("x", HERE));
    json_t *manifest = json_pack("{so so}", "config", config, "layers", layers);
    assert_entry_fails(files, add_document(files, manifest), ERROR_TOO_LARGE, "128 layers");
}

static size_t assert_layer_fails(Files *files, json_t *layer, const char *words)
{
    json_t *entry = add_manifest(files, config_for("layer", HERE), layer);
    return assert_entry_fails(files, entry, ERROR_INVALID, words);
}

static void test_corrupt_layers(void)
{
    g_autoptr(Files) files = files_new();
    json_auto_t *good = add_blob(files, "layer", 5);
    g_autofree char *path = blob_path(good);
    assert_layer_fails(files, with(json_copy(good), "size", json_integer(6)), "5 bytes, not 6");
    assert_layer_fails(files, with(json_copy(good), "size", json_integer(-1)), "no valid size");
    assert_layer_fails(files,
                       with(json_copy(good), "digest", json_string("sha256:../../index.json")),
                       "64 lower-case hex digits");
    assert_layer_fails(files, with(json_copy(good), "mediaType", json_string("text/\033[2J")),
                       "no plain container image: it holds text/\\\\x1b");
    assert_layer_fails(files, add_blob(files, "other", 5), "diff id");
    assert_layer_fails(files, add_blob(files, "\x1f\x8b\x08\0\0\0\0\0\0\0\xff\xff", 12),
                       "cannot be decompressed");
    put(files, path, "LAYER");
    g_assert_cmpuint(assert_layer_fails(files, json_copy(good), "not match its digest"), ==, 0);
    g_hash_table_remove(files, path);
    assert_layer_fails(files, json_copy(good), "no file blobs/sha256/");
}

static void test_malformed_manifests(void)
{
    static const char *const cases[][2] = {
        {"<html>", "not valid JSON"},
        {"[]", "either"},
        {"{\"config\": {}, \"manifests\": []}", "either"},
        {"{\"config\": {}, \"config\": {}}", "not valid JSON"},
        {"{\"config\": {}}", "digest is missing"},
        {"{\"manifests\": []}", "no container image"},
        {"{\"fsLayers\": []}", "schema 1"},
    };
    g_autoptr(Files) files = files_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_entry_fails(files, add_blob(files, cases[i][0], strlen(cases[i][0])), ERROR_INVALID,
                           cases[i][1]);
    json_t *manifest = json_pack("{so}", "config", add_document(files, config_for("x", HERE)));
    assert_entry_fails(files, add_document(files, manifest), ERROR_INVALID, "the manifest has 0");
}

/* An entry of manifest.json in the legacy form. */
static json_t *add_saved(Files *files, const char *text, const char *layer_path, const char *tag)
{
    json_t *config = config_for(text, HERE);
    g_autofree char *content = json_text(config);
    g_autofree char *hex = g_compute_checksum_for_string(G_CHECKSUM_SHA256, content, -1);
    g_autofree char *name = g_strconcat(hex, ".json", NULL);
    put_json(files, name, config);
    return json_pack("{ss s[s] s[s]}", "Config", name, "Layers", layer_path, "RepoTags", tag);
}

static void test_legacy_archive(void)
{
    g_autoptr(Files) files = files_new();
    g_autofree char *outside = fresh_path();
    g_autofree char *escape = g_strconcat("-> ../../../../../..", outside, NULL);
    g_assert_true(g_file_set_contents(outside, "host", -1, NULL));
    put(files, "./1/layer.tar", "one");
    put(files, "2/layer.tar", "two");
    put(files, "3/layer.tar", "-> ../1/layer.tar");
    put(files, "4/layer.tar", "-> layer.tar");
    put(files, "5/layer.tar", escape);
    put_json(files, "manifest.json",
             json_pack("[oooooo]", add_saved(files, "one", "1/layer.tar", "app:latest"),
                       add_saved(files, "two", "2/layer.tar", "host:5000/other:latest"),
                       add_saved(files, "one", "3/layer.tar", "app:linked"),
                       add_saved(files, "loop", "4/layer.tar", "app:loop"),
                       add_saved(files, "host", "5/layer.tar", "app:escape"),
                       add_saved(files, "owt", "2/layer.tar", "app:wrong")));
    g_autofree char *archive = write_archive(files, ARCHIVE_FILTER_GZIP);
    assert_reads(archive, "app", "one");
    assert_reads(archive, "host:5000/other:latest", "two");
    assert_reads(archive, "linked", "one");
    assert_fails(archive, "latest", ERROR_INVALID, "app:latest, host:5000/other:latest$");
    assert_fails(archive, "loop", ERROR_INVALID, "no file 4/layer.tar");
    assert_fails(archive, "escape", ERROR_INVALID, "no file 5/layer.tar");
    assert_fails(archive, "wrong", ERROR_INVALID, "diff id");
}

static void test_newer_archive(void)
{
    g_autoptr(Files) files = files_new();
    json_auto_t *config = add_document(files, config_for("layer", HERE));
    json_auto_t *layer = add_layer(files, "layer", ARCHIVE_FILTER_GZIP);
    g_autofree char *config_path = blob_path(config);
    g_autofree char *layer_path = blob_path(layer);
    put(files, "index.json", "{\"manifests\": null}");
    put_json(files, "manifest.json",
             json_pack("[{ss s[s] sn}]", "Config", config_path, "Layers", layer_path, "RepoTags"));
    g_autofree char *archive = write_archive(files, ARCHIVE_FILTER_NONE);
    assert_reads(archive, NULL, "layer");
    put(files, layer_path, "layer");
    g_autofree char *altered = write_archive(files, ARCHIVE_FILTER_NONE);
    g_assert_cmpuint(assert_fails(altered, NULL, ERROR_INVALID, "not match its digest"), ==, 0);
    g_assert_no_errno(truncate(archive, 700));
    assert_fails(archive, NULL, ERROR_INVALID, "cut short");
}

static void test_no_image(void)
{
    g_autoptr(Files) files = files_new();
    put(files, "README", "a root filesystem, perhaps");
    g_autofree char *folder = write_folder(files);
    g_autofree char *archive = write_archive(files, ARCHIVE_FILTER_NONE);
    g_autofree char *text = g_build_filename(folder, "README", NULL);
    g_autofree char *fifo = g_build_filename(folder, "index.json", NULL);
    assert_fails(folder, NULL, ERROR_INVALID, "no file index.json");
    assert_fails(archive, NULL, ERROR_INVALID, "docker save");
    assert_fails(text, NULL, ERROR_INVALID, "no tar archive");
    assert_fails(fifo, NULL, ERROR_NOT_FOUND, "No such file");
    g_assert_no_errno(mkfifo(fifo, 0600));
    assert_fails(fifo, NULL, ERROR_INVALID, "neither a folder nor a regular file");
    assert_fails(folder, NULL, ERROR_INVALID, "no file index.json");
}

static bool refuse(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const void *data,
                   G_GNUC_UNUSED size_t size)
{
    errno = ENOSPC;
    return false;
}

static void test_failing_sink(void)
{
    g_autoptr(Files) files = files_new();
    g_autofree char *folder = write_layout(files, add_image(files, "layer", HERE));
    g_autoptr(Image) image = open_image(folder, NULL, NULL);
    g_autoptr(GError) error = NULL;
    g_assert_false(image_read_layer(image, 0, (Sink){refuse}, &error));
    g_assert_error(error, HUTCH_ERROR, ERROR_DISK_FULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/local/compressions", test_compressions);
    g_test_add_func("/local/runs-of-frames", test_runs_of_frames);
    g_test_add_func("/local/configuration", test_configuration);
    g_test_add_func("/local/tags", test_tags);
    g_test_add_func("/local/platforms", test_platforms);
    g_test_add_func("/local/limits", test_limits);
    g_test_add_func("/local/corrupt-layers", test_corrupt_layers);
    g_test_add_func("/local/malformed-manifests", test_malformed_manifests);
    g_test_add_func("/local/legacy-archive", test_legacy_archive);
    g_test_add_func("/local/newer-archive", test_newer_archive);
    g_test_add_func("/local/no-image", test_no_image);
    g_test_add_func("/local/failing-sink", test_failing_sink);
    return g_test_run();
}
