#include "tar/extras.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tree/xattrs.h"
#include "wire/fd.h"

enum {
    HOLE_BLOCK = 4096,
    EXTENTS_MAX = 16384, /* Go's reader, and so Docker, refuses a map of over 1 MiB */
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool add_xattr(Buffer *xattrs, int fd, const char *name)
{
    /* A pax record's key ends at its first "=". */
    if (xattr_is_reserved(name) || strchr(name, '='))
        return true;
    auto_free char *value = malloc(XATTR_SIZE_MAX);
    ssize_t size = value ? fgetxattr(fd, name, value, XATTR_SIZE_MAX) : -1;
    if (size < 0)
        return errno == EINVAL || errno == ENODATA;
    buffer_put_string(xattrs, name);
    buffer_put_u32(xattrs, (uint32_t)size);
    buffer_put(xattrs, value, (size_t)size);
    return !xattrs->failed;
}

bool extras_read_xattrs(TarEntry *entry, int fd)
{
    ssize_t size = flistxattr(fd, NULL, 0);
    if (size <= 0)
        return size == 0 || errno == ENOTSUP;
    auto_free char *list = malloc((size_t)size);
    auto_free char **names = calloc((size_t)size, sizeof *names);
    size = list && names ? flistxattr(fd, list, (size_t)size) : -1;
    if (size < 0)
        return false;
    size_t count = 0;
    for (char *name = list; name < list + size; name += strlen(name) + 1)
        names[count++] = name;
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++)
        if (!add_xattr(&entry->xattrs, fd, names[i]))
            return false;
    return true;
}

typedef struct {
    Buffer *extents;
    size_t count;
    off_t start, end; /* of the extent that is still growing */
} Scan;

static void end_extent(Scan *scan)
{
    buffer_put_u64(scan->extents, (uint64_t)scan->start);
    buffer_put_u64(scan->extents, (uint64_t)(scan->end - scan->start));
    scan->count++;
}

static void add_data(Scan *scan, off_t start, off_t end)
{
    if (start > scan->end && scan->count < EXTENTS_MAX) {
        if (scan->end > scan->start)
            end_extent(scan);
        scan->start = start;
    }
    scan->end = end;
}

/* What SEEK_DATA reports depends on the filesystem and its cache, so the bytes decide. */
static bool scan_blocks(Scan *scan, int fd, off_t size)
{
    static const char zeroes[HOLE_BLOCK];
    char block[HOLE_BLOCK];
    for (off_t at = 0; at < size; at += HOLE_BLOCK) {
        at = lseek(fd, at, SEEK_DATA);
        if (at < 0)
            return errno == ENXIO;
        at -= at % HOLE_BLOCK;
        ssize_t got = pread(fd, block, sizeof block, at);
        if (got < 0)
            return false;
        if (memcmp(block, zeroes, (size_t)got) != 0)
            add_data(scan, at, at + got);
    }
    return true;
}

bool extras_find_holes(TarEntry *entry, int fd)
{
    struct stat status;
    Scan scan = {&entry->extents};
    if (fstat(fd, &status) < 0)
        return false;
    if (entry->size - status.st_blocks * DEV_BSIZE < HOLE_BLOCK)
        return true;
    if (!scan_blocks(&scan, fd, entry->size) || lseek(fd, 0, SEEK_SET) < 0)
        return false;
    if (scan.start == 0 && scan.end == entry->size)
        return true;
    /* GNU tar takes a file's size from its last extent, which may be empty. */
    add_data(&scan, entry->size, entry->size);
    end_extent(&scan);
    entry->full_size = entry->size;
    entry->sparse_version = 1;
    return !entry->extents.failed;
}
