/* An archive's entry: as it is stored, and as the rest of this folder sees it. */
#pragma once

#include <time.h>

#include "tar/tar.h"
#include "wire/buffer.h"

#define WHITEOUT_PREFIX ".wh."
#define OPAQUE_NAME ".wh..wh..opq"

enum {
    TAR_BLOCK = 512,
    TAR_CHUNK = 256 << 10, /* what is asked of a Source, or given to a Sink, at once */
};

typedef enum {
    TYPE_FILE = '0',
    TYPE_HARD_LINK = '1',
    TYPE_SYMLINK = '2',
    TYPE_CHARACTER_DEVICE = '3',
    TYPE_BLOCK_DEVICE = '4',
    TYPE_FOLDER = '5',
    TYPE_FIFO = '6',
    TYPE_CONTIGUOUS = '7',
    TYPE_OLD_FILE = '\0',
    TYPE_PAX = 'x',
    TYPE_PAX_GLOBAL = 'g',
    TYPE_GNU_FOLDER = 'D',
    TYPE_GNU_TARGET = 'K',
    TYPE_GNU_NAME = 'L',
    TYPE_GNU_SPARSE = 'S',
    TYPE_GNU_LABEL = 'V',
} EntryType;

typedef struct {
    char offset[12];
    char length[12];
} StoredExtent;

typedef union {
    struct {
        char name[100];
        char mode[8];
        char uid[8];
        char gid[8];
        char size[12];
        char mtime[12];
        char checksum[8];
        char type;
        char target[100];
        char magic[6];
        char version[2];
        char owner_names[64];
        char device[16];
        union {
            char prefix[155];
            struct {
                char unused[41];
                StoredExtent extents[4];
                char has_more;
                char full_size[12];
            } gnu;
        };
    };
    struct {
        StoredExtent extents[21];
        char has_more;
    } sparse;
    char bytes[TAR_BLOCK];
} TarHeader;

typedef struct {
    EntryType type;
    char name[PATH_MAX];
    char target[PATH_MAX];
    mode_t mode;
    int64_t uid;
    int64_t gid;
    int64_t size; /* of the data in the archive */
    struct timespec mtime;

    Buffer xattrs;              /* each a string, a u32 length and the value */
    Buffer extents;             /* a sparse file's data: u64 offsets and lengths, in turn */
    int64_t full_size;          /* of a sparse file, else -1 */
    int64_t sparse_version;     /* in version 1 the extents are listed at the start of the data */
    char sparse_name[PATH_MAX]; /* the true name, where `name` is a stand-in */
} TarEntry;

/* The sum of the header's bytes. Some old programs added them as signed. */
int64_t header_checksum(const TarHeader *header, bool as_signed);

/* The bytes between the end of `size` bytes of data and the next block. */
size_t padding_after(uint64_t size);

/* Both return false. The first sets errno and gives a reason that says more than errno does. The
 * second turns that reason, or else errno, into the whole message; `name` may be empty. */
bool tar_refuse(TarFailure *failure, int number, const char *reason);
bool tar_explain(TarFailure *failure, const char *verb, const char *name);

bool tar_refuse_long_name(TarFailure *failure);
