/* A sandbox's files. Its guest does all the work, so no path here means anything on the host.
 *
 * In each request, `actor.user` is a caller's choice or NULL, and the working directory is filled
 * in; or the whole actor is set, for hutchd's own work. */
#pragma once

#include "sandbox/conversation.h"

/* REQUEST_READ or REQUEST_PACK: go on with conversation_read().
 * REQUEST_WRITE or REQUEST_UNPACK: go on with conversation_write() and conversation_finish(). */
Conversation *files_open(Sandbox *sandbox, MessageType type, FileRequest request, Wait wait,
                         GError **error);

/* A whole file. One of more than `most` bytes is ERROR_TOO_LARGE. */
GBytes *files_read(Sandbox *sandbox, FileRequest request, size_t most, Wait wait, GError **error);

/* A whole file, from memory or from all that `fd` gives. */
bool files_write(Sandbox *sandbox, FileRequest request, const void *data, size_t size, Wait wait,
                 GError **error);
bool files_write_from(Sandbox *sandbox, FileRequest request, int fd, Wait wait, GError **error);

/* REQUEST_REMOVE or REQUEST_MKDIR. */
bool files_change(Sandbox *sandbox, MessageType type, FileRequest request, Wait wait,
                  GError **error);

/* As the API shows a file, and an array of those. */
json_t *files_stat(Sandbox *sandbox, FileRequest request, Wait wait, GError **error);
json_t *files_list(Sandbox *sandbox, FileRequest request, Wait wait, GError **error);

/* Writes a tar archive to `sink`. */
typedef bool ArchiveWriter(const void *source, Sink sink, GError **error);

/* Unpacks what `writer` writes. Where the guest refuses it, that is the error. */
bool files_unpack(Sandbox *sandbox, FileRequest request, ArchiveWriter *writer, const void *source,
                  Wait wait, GError **error);

/* The same for REQUEST_UNPACK or REQUEST_WRITE. For the latter, `writer` writes the file itself. */
bool files_send(Sandbox *sandbox, MessageType type, FileRequest request, ArchiveWriter *writer,
                const void *source, Wait wait, GError **error);
