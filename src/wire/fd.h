/* Descriptors: scope cleanup, whole writes, small files and Unix sockets. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "wire/buffer.h"
#include "wire/wait.h"

/* Scope cleanup that keeps errno. Code that links GLib uses g_autofree in place of auto_free. */
#define auto_fd __attribute__((cleanup(fd_close))) int
#define auto_dir __attribute__((cleanup(dir_close))) DIR
#define auto_free __attribute__((cleanup(pointer_free)))

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Closes `*fd` if it is open, and sets it to -1. */
void fd_close(int *fd);
void dir_close(DIR **dir);
void pointer_free(void *pointer_address);

/* Moves ownership out of `*fd`. */
int fd_steal(int *fd);

/* Sets errno and returns false. */
bool fail_with(int number);

bool fd_set_nonblocking(int fd);

/* Closes every descriptor from 3 up that is not in `keep`. */
bool fd_close_others(const int *keep, size_t count);

/* Like read(), but waits on a non-blocking descriptor. */
ssize_t fd_read(int fd, void *data, size_t size, Wait wait);

/* Writes everything, waiting on a non-blocking descriptor. The program ignores SIGPIPE. */
bool fd_write(int fd, const void *data, size_t size, Wait wait);

/* Writes what fits of `head` and then `body` in one call, and drops it from them. */
bool fd_write_some(int fd, Reader *head, Reader *body);

/* These let a writer get further ahead of its reader, so that the two take fewer turns. They do
 * nothing to another kind of descriptor, or where the kernel refuses. A Unix socket's room costs
 * nothing until it is used, but a pipe's counts against its user: widen only one that is busy. */
void socket_widen(int fd);
bool pipe_widen(int fd); /* whether it is a pipe */

enum {
    LARGE_STREAM = 1 << 20
};

/* Whether these are the bytes that show a stream to be worth that. It holds once for each. */
bool is_becoming_large(uint64_t before, size_t added);

/* A name for the open file itself, whatever its path has become and however long that is. */
typedef struct {
    char text[32];
} FdPath;

FdPath fd_path(int fd);

/* Opens a folder for listing, without following a link in the last component. */
DIR *dir_open(int parent, const char *name);

/* The next entry other than "." and "..", or NULL. */
struct dirent *dir_next(DIR *dir);

/* Reads at most `size` - 1 bytes of a kernel file, and ends them with a NUL. */
bool file_read_text(int dir, const char *name, char *text, size_t size);

/* Writes to a kernel file that already exists, in one call. */
__attribute__((format(printf, 3, 4))) bool file_write_text(int dir, const char *name,
                                                           const char *format, ...);

/* Connects to the socket `name` in `dir`, following no link. The result is non-blocking. */
int socket_connect_at(int dir, const char *name, Wait wait);

/* The same, by an O_PATH descriptor of the socket. */
int socket_connect_inode(int inode, Wait wait);

/* Listens on a new socket at `path`, which only its owner may use. The result is non-blocking. */
int socket_listen(const char *path);

/* The same on a TCP port of 127.0.0.1. With a `*port` of 0, takes a free one and sets it. */
int socket_listen_on_loopback(uint16_t *port);

/* One SOCK_SEQPACKET message that holds one frame, and perhaps a descriptor (else -1). */
enum {
    PACKET_MAX = 128 << 10
};

bool packet_send(int socket, const Buffer *frame, int fd);

/* `frame` borrows from `storage`. The peer's hang-up is ECONNRESET. */
bool packet_receive(int socket, Buffer *storage, Frame *frame, int *fd);
