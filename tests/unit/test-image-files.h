/* Builds layouts and archives. A layer is any text, since nothing in src/image looks inside one. */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <glib/gstdio.h>

#include "base/json.h"
#include "test-image.h"

/* Files by name, to be written as a folder or an archive. Content "-> TARGET" makes a link. */
typedef GHashTable Files;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Files, g_hash_table_unref)

static inline Files *files_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
}

static inline void put(Files *files, const char *name, const char *text)
{
    g_hash_table_replace(files, g_strdup(name), g_bytes_new(text, strlen(text)));
}

/* The functions that are given JSON take it over. */
static inline void put_json(Files *files, const char *name, json_t *document)
{
    g_autofree char *text = json_text(document);
    put(files, name, text);
    json_decref(document);
}

static inline json_t *digest_of(const void *data, size_t size)
{
    g_autofree char *hex = g_compute_checksum_for_data(G_CHECKSUM_SHA256, data, size);
    return json_sprintf("sha256:%s", hex);
}

static inline char *blob_path(const json_t *descriptor)
{
    return g_strconcat("blobs/sha256/", strchr(json_get_string(descriptor, "digest"), ':') + 1,
                       NULL);
}

static inline json_t *add_blob(Files *files, const void *data, size_t size)
{
    json_t *descriptor = json_pack("{so si}", "digest", digest_of(data, size), "size", (int)size);
    g_hash_table_replace(files, blob_path(descriptor), g_bytes_new(data, size));
    return descriptor;
}

static inline json_t *add_document(Files *files, json_t *document)
{
    g_autofree char *text = json_text(document);
    json_decref(document);
    return add_blob(files, text, strlen(text));
}

static inline void append_packed(GByteArray *bytes, const char *text, int filter)
{
    uint8_t packed[1024];
    size_t size = 0;
    struct archive *writer = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_write_add_filter(writer, filter);
    archive_write_set_format_raw(writer);
    archive_write_open_memory(writer, packed, sizeof packed, &size);
    archive_write_header(writer, entry);
    archive_write_data(writer, text, strlen(text));
    g_assert_cmpint(archive_write_free(writer), ==, ARCHIVE_OK);
    archive_entry_free(entry);
    g_byte_array_append(bytes, packed, size);
}

static inline json_t *add_layer(Files *files, const char *text, int filter)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    append_packed(bytes, text, filter);
    return add_blob(files, bytes->data, bytes->len);
}

static inline json_t *config_for(const char *layer, const char *architecture)
{
    return json_pack("{ss ss s{ss s[o]}}", "os", "linux", "architecture", architecture, "rootfs",
                     "type", "layers", "diff_ids", digest_of(layer, strlen(layer)));
}

static inline json_t *add_manifest(Files *files, json_t *config, json_t *layer)
{
    return add_document(
        files, json_pack("{so s[o]}", "config", add_document(files, config), "layers", layer));
}

static inline json_t *add_image(Files *files, const char *text, const char *architecture)
{
    return add_manifest(files, config_for(text, architecture),
                        add_layer(files, text, ARCHIVE_FILTER_GZIP));
}

static inline json_t *with(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
    return object;
}

static inline json_t *named(json_t *entry, const char *name)
{
    return with(entry, "annotations", json_pack("{ss}", "org.opencontainers.image.ref.name", name));
}

static inline json_t *add_for_platform(Files *files, const char *text, const char *os,
                                       const char *architecture, const char *variant)
{
    return with(
        add_image(files, text, architecture), "platform",
        json_pack("{ss ss ss*}", "os", os, "architecture", architecture, "variant", variant));
}

static inline json_t *index_of(json_t *entry)
{
    return json_pack("{s[o]}", "manifests", entry);
}

static inline char *fresh_path(void)
{
    return g_build_filename(test_folder(), "image", NULL);
}

static inline char *write_folder(Files *files)
{
    char *folder = fresh_path();
    g_autofree char *blobs = g_build_filename(folder, "blobs/sha256", NULL);
    g_assert_no_errno(g_mkdir_with_parents(blobs, 0700));
    g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(files, NULL);
    for (const char **name = names; *name; name++) {
        size_t size;
        const char *data = g_bytes_get_data(g_hash_table_lookup(files, *name), &size);
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        g_assert_true(g_file_set_contents_full(path, data, (gssize)size, 0, 0600, NULL));
    }
    return folder;
}

static inline void write_member(struct archive *writer, const char *name, GBytes *content)
{
    size_t size;
    const char *data = g_bytes_get_data(content, &size);
    g_autofree char *text = g_strndup(data, size);
    bool is_link = text && g_str_has_prefix(text, "-> ");
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, is_link ? AE_IFLNK : AE_IFREG);
    archive_entry_set_symlink(entry, is_link ? text + strlen("-> ") : NULL);
    archive_entry_set_size(entry, is_link ? 0 : (la_int64_t)size);
    g_assert_cmpint(archive_write_header(writer, entry), ==, ARCHIVE_OK);
    archive_write_data(writer, data, size);
    archive_entry_free(entry);
}

static inline char *write_archive(Files *files, int filter)
{
    char *path = fresh_path();
    struct archive *writer = archive_write_new();
    archive_write_add_filter(writer, filter);
    archive_write_set_format_pax(writer);
    archive_write_open_filename(writer, path);
    g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(files, NULL);
    for (const char **name = names; *name; name++)
        write_member(writer, *name, g_hash_table_lookup(files, *name));
    g_assert_cmpint(archive_write_free(writer), ==, ARCHIVE_OK);
    return path;
}
