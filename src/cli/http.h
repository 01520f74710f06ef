/* HTTP/1.1 exchanges on a connected socket. Failures are false or -1 with errno set: EPROTO for
 * an answer that is not HTTP, and ECONNRESET for one that is cut short. */
#pragma once

#include "wire/fd.h"
#include "wire/stream.h"

typedef struct {
    int fd;        /* owned, non-blocking */
    int interrupt; /* borrowed, or -1: once it is readable, calls fail with ECANCELED */
    int64_t deadline;
    Buffer input; /* what has arrived and is not yet taken */
    bool broken;  /* a call has failed */

    unsigned status;
    bool is_json;
    bool chunked;  /* more chunks are to come */
    bool in_chunk; /* a line break follows the `left` bytes */
    uint64_t left; /* of the body or the chunk; UINT64_MAX for a body that ends at the hang-up */
} Http;

#define auto_http __attribute__((cleanup(http_close))) Http
#define HTTP_CLOSED ((Http){.fd = -1, .interrupt = -1, .deadline = NO_DEADLINE})

void http_close(Http *http);

/* Sends everything. EPIPE means that the server has stopped listening, and may have answered. */
bool http_send(Http *http, const void *data, size_t size);

/* Sends a chunked body, which http_end_chunks() completes. They fail as http_send() does. */
Sink http_chunk_sink(Http *http);
bool http_end_chunks(Http *http);

/* Sends as much of `fd` as the kernel will move without a copy. The caller reads the rest. */
bool http_splice_chunks(Http *http, int fd);

/* Reads the status line and the headers. */
bool http_receive_head(Http *http);

/* Reads the body as read(2) would. */
ssize_t http_read(Http *http, void *data, size_t size);
Source http_body_source(Http *http);
