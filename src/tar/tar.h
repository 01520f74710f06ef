/* Folders as tar streams. hutch-guest needs this and can link no library, so it is libc alone. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "wire/stream.h"

/* Why a call returned false; errno is set too. `message` names the entry, and is untrusted text. */
typedef struct {
    char message[PATH_MAX + 256];
} TarFailure;

/* Writes the file, link or folder at `path` as a whole archive whose top entry is named `as`; "."
 * puts a folder's contents at the top. Links are stored, never followed; sockets and devices are
 * left out of a folder, and refused as `path`. Modes, times in whole seconds, numeric owners and
 * hard links are kept. Entries come in sorted order. A name may have PATH_MAX - 1 bytes. */
bool tar_pack(const char *path, const char *as, Sink sink, TarFailure *failure);

/* The same, but `vet`, unless it is NULL, sees each regular file as it was opened, and can fail. */
typedef bool FileVetter(int dir, const char *name, int fd);
bool tar_pack_vetted(const char *path, const char *as, FileVetter *vet, Sink sink,
                     TarFailure *failure);

/* Writes an overlay's layer as an OCI layer, which is what UNPACK_LAYER reads. Whiteouts and opaque
 * folders get their OCI names, and nanoseconds, xattrs and holes are kept too. A file whose own
 * name is that of a whiteout is refused. The same tree always gives the same bytes. */
bool tar_pack_layer(int dir, Sink sink, TarFailure *failure);

/* The parts of tar_pack(), for a caller that makes one archive of several things. */
bool tar_add_path(const char *path, const char *as, Sink sink, TarFailure *failure);
bool tar_add_bytes(const char *as, mode_t mode, const void *data, size_t size, Sink sink,
                   TarFailure *failure);
bool tar_finish(Sink sink, TarFailure *failure);

typedef enum {
    /* A user's copy, from a side that is not trusted. No link is followed below `dir`, everything
     * belongs to the caller, and set-id bits, xattrs, devices and FIFOs are dropped. A file
     * replaces an older one only once it is whole. */
    UNPACK_COPY,
    /* An OCI layer, applied to the tree of the layers below it: whiteouts delete, owners, set-id
     * bits and xattrs (but no overlay ones) are kept, and links resolve with `dir` as their root.
     * Devices are left out, and so is whatever stands at or below /proc, /sys, /dev and /.hutch. */
    UNPACK_LAYER,
} UnpackMode;

/* Unpacks ustar, pax or GNU tar into the folder `dir`, and reads `source` to its end. An entry or
 * hard link whose name leads out of `dir` is refused, and so is an archive that is cut short. */
bool tar_unpack(int dir, UnpackMode mode, Source source, TarFailure *failure);
