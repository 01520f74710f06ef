#include "image/bundle.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image/decompress.h"
#include "wire/fd.h"

enum {
    MEMBERS_MAX = 65536,
    MEMBER_NAME_MAX = 512, /* no tool writes one half as long */
    LINKS_MAX = 8,
    HEADER_READ_SIZE = 4096,
};

typedef struct {
    uint64_t offset;
    uint64_t size;
    char target[]; /* the member that a link names, or "" */
} Member;

struct Bundle {
    const Pull *pull;
    Blob whole;          /* the folder, or the plain tar */
    GHashTable *members; /* by member_name(); NULL for a folder */
};

typedef struct archive TarReader;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TarReader, archive_read_free)

void bundle_free(Bundle *bundle)
{
    if (!bundle)
        return;
    blob_close(&bundle->whole);
    g_clear_pointer(&bundle->members, g_hash_table_unref);
    g_free(bundle);
}

/* Does not block on a FIFO. */
static bool open_file(int dir, const char *path, Blob *blob, struct stat *status)
{
    blob->fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (blob->fd < 0 || fstat(blob->fd, status) < 0)
        return false;
    blob->size = (uint64_t)status->st_size;
    return true;
}

/* A key of `members`. It is never given to the kernel, so no link can lead out of the archive. */
static char *member_name(const char *name)
{
    return g_canonicalize_filename(name, "/");
}

static char *link_target(const char *name, struct archive_entry *entry)
{
    if (archive_entry_hardlink(entry))
        return member_name(archive_entry_hardlink(entry));
    g_autofree char *folder = g_path_get_dirname(name);
    const char *target = archive_entry_symlink(entry);
    return target ? g_canonicalize_filename(target, folder) : g_strdup("");
}

static void add_member(Bundle *bundle, struct archive_entry *entry, uint64_t offset)
{
    const char *path = archive_entry_pathname(entry);
    if (!path || archive_entry_filetype(entry) == AE_IFDIR)
        return;
    g_autofree char *name = member_name(path);
    g_autofree char *target = link_target(name, entry);
    if (strlen(name) > MEMBER_NAME_MAX || strlen(target) > MEMBER_NAME_MAX)
        return;
    Member *member = g_malloc(sizeof *member + strlen(target) + 1);
    *member = (Member){offset, (uint64_t)archive_entry_size(entry)};
    strcpy(member->target, target);
    g_hash_table_replace(bundle->members, g_steal_pointer(&name), member);
}

static bool list_members(Bundle *bundle, GError **error)
{
    bundle->members = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(TarReader) reader = archive_read_new();
    archive_read_support_format_tar(reader);
    if (lseek(bundle->whole.fd, 0, SEEK_SET) < 0 ||
        archive_read_open_fd(reader, bundle->whole.fd, HEADER_READ_SIZE) != ARCHIVE_OK)
        return fail(error, ERROR_INVALID,
                    "it is no tar archive, plain or in gzip or zstd; make one with `docker save`");
    for (size_t count = 0; count <= MEMBERS_MAX; count++) {
        struct archive_entry *entry;
        int status = archive_read_next_header(reader, &entry);
        if (status == ARCHIVE_EOF)
            return true;
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail(error, ERROR_INVALID, "the archive is corrupt or cut short");
        if (!wait_sleep(bundle->pull->wait, 0))
            return fail_errno(error, "cannot read the archive");
        /* With its header consumed, the reader stands at the entry's data. */
        add_member(bundle, entry, (uint64_t)archive_filter_bytes(reader, 0));
    }
    return fail(
        error, ERROR_TOO_LARGE,
        "the archive has more than %d files; make it with `docker save`, not `docker export`",
        MEMBERS_MAX);
}

static bool decompress_whole(Bundle *bundle, GError **error)
{
    const Pull *pull = bundle->pull;
    auto_blob compressed = bundle->whole;
    bundle->whole = BLOB_CLOSED;
    progress_say(pull->progress, PROGRESS_STATUS, "decompressing the archive");
    return blob_create(&bundle->whole, pull->settings.scratch, error) &&
           blob_decompress(&compressed, (Sink){blob_append, &bundle->whole}, pull->wait, error);
}

static bool read_archive(Bundle *bundle, GError **error)
{
    return (!blob_is_compressed(&bundle->whole) || decompress_whole(bundle, error)) &&
           list_members(bundle, error);
}

Bundle *bundle_from_archive(Blob *archive, const Pull *pull, GError **error)
{
    g_autoptr(Bundle) bundle = g_new(Bundle, 1);
    *bundle = (Bundle){pull, *archive};
    *archive = BLOB_CLOSED;
    return read_archive(bundle, error) ? g_steal_pointer(&bundle) : NULL;
}

Bundle *bundle_open(const char *path, const Pull *pull, GError **error)
{
    g_autoptr(Bundle) bundle = g_new0(Bundle, 1);
    bundle->pull = pull;
    struct stat status;
    if (!open_file(AT_FDCWD, path, &bundle->whole, &status))
        return fail_null(error, errno == ENOENT ? ERROR_NOT_FOUND : error_kind_for_file(errno),
                         "cannot open %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return g_steal_pointer(&bundle);
    if (!S_ISREG(status.st_mode))
        return fail_null(error, ERROR_INVALID, "it is neither a folder nor a regular file");
    return read_archive(bundle, error) ? g_steal_pointer(&bundle) : NULL;
}

static const Member *find_member(const Bundle *bundle, const char *name)
{
    g_autofree char *key = member_name(name);
    const Member *member = g_hash_table_lookup(bundle->members, key);
    for (int links = 0; member && *member->target; links++)
        member = links < LINKS_MAX ? g_hash_table_lookup(bundle->members, member->target) : NULL;
    return member;
}

bool bundle_archive_has(const Bundle *bundle, const char *name)
{
    return bundle->members && find_member(bundle, name);
}

static bool fail_missing(const char *name, GError **error)
{
    return fail(error, ERROR_INVALID,
                "it has no file %.200s, so it is no whole OCI layout or `docker save` archive",
                name);
}

static bool open_in_archive(const Bundle *bundle, const char *name, Blob *blob, GError **error)
{
    const Member *member = find_member(bundle, name);
    if (!member)
        return fail_missing(name, error);
    *blob = (Blob){fcntl(bundle->whole.fd, F_DUPFD_CLOEXEC, 0), member->offset, member->size};
    return blob->fd >= 0 || fail_errno(error, "cannot open %.200s", name);
}

/* Links are followed, since build tools share blobs that way. Only a file that has the digest that
 * was asked for is ever used, so a link gives away nothing that its maker did not have. */
static bool open_in_folder(const Bundle *bundle, const char *name, Blob *blob, GError **error)
{
    struct stat status;
    if (open_file(bundle->whole.fd, name, blob, &status))
        return S_ISREG(status.st_mode) || fail_missing(name, error);
    if (errno == ENOENT)
        return fail_missing(name, error);
    return fail(error, error_kind_for_file(errno), "cannot open %s: %s", name, strerror(errno));
}

static bool open_member(const Bundle *bundle, const char *name, Blob *blob, GError **error)
{
    return (bundle->members ? open_in_archive : open_in_folder)(bundle, name, blob, error);
}

json_t *bundle_read_json(const Bundle *bundle, const char *name, GError **error)
{
    auto_blob blob = BLOB_CLOSED;
    if (!open_member(bundle, name, &blob, error))
        return NULL;
    json_t *document = blob_parse(&blob, error);
    if (!document)
        g_prefix_error(error, "%s: ", name);
    return document;
}

static bool fetch(void *context, const Descriptor *wanted, Blob *blob, GError **error)
{
    const Bundle *bundle = context;
    g_autofree char *name = wanted->path
                                ? g_strdup(wanted->path)
                                : g_strconcat("blobs/sha256/", digest_hex(&wanted->digest), NULL);
    return open_member(bundle, name, blob, error) &&
           blob_verify(blob, wanted, bundle->pull->wait, error);
}

BlobSource bundle_blobs(Bundle *bundle)
{
    return (BlobSource){fetch, bundle};
}
