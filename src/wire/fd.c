#include "wire/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    WIDE_SOCKET_SIZE = 512 << 10, /* which the kernel doubles */
    WIDE_PIPE_SIZE = 256 << 10,
};

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(fd_steal(fd));
    errno = saved;
}

void dir_close(DIR **dir)
{
    int saved = errno;
    if (*dir)
        closedir(*dir);
    *dir = NULL;
    errno = saved;
}

void pointer_free(void *pointer_address)
{
    free(*(void **)pointer_address);
}

int fd_steal(int *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}

bool fail_with(int number)
{
    errno = number;
    return false;
}

bool fd_set_nonblocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
}

bool fd_close_others(const int *keep, size_t count)
{
    for (unsigned first = 3;;) {
        unsigned kept = ~0U;
        for (size_t i = 0; i < count; i++)
            if (keep[i] >= (int)first && (unsigned)keep[i] < kept)
                kept = (unsigned)keep[i];
        if (kept > first && close_range(first, kept - 1, 0) < 0)
            return false;
        if (kept == ~0U)
            return true;
        first = kept + 1;
    }
}

ssize_t fd_read(int fd, void *data, size_t size, Wait wait)
{
    for (;;) {
        ssize_t got = read(fd, data, size);
        if (got >= 0 || (errno != EINTR && errno != EAGAIN) || !wait_for(wait, fd, POLLIN))
            return got;
    }
}

bool fd_write(int fd, const void *data, size_t size, Wait wait)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, (const char *)data + done, size - done);
        if (put >= 0)
            done += (size_t)put;
        else if ((errno != EINTR && errno != EAGAIN) || !wait_for(wait, fd, POLLOUT))
            return false;
    }
    return true;
}

bool fd_write_some(int fd, Reader *head, Reader *body)
{
    struct iovec parts[] = {{(void *)head->data, head->left}, {(void *)body->data, body->left}};
    ssize_t put = writev(fd, parts, COUNT(parts));
    if (put > 0)
        reader_drop(body, (size_t)put - reader_drop(head, (size_t)put));
    return put >= 0;
}

/* A TCP socket finds its own size, unless it is given one. */
void socket_widen(int fd)
{
    int domain = 0;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    if (domain == AF_UNIX)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){WIDE_SOCKET_SIZE}, sizeof(int));
}

bool pipe_widen(int fd)
{
    int size = fcntl(fd, F_GETPIPE_SZ);
    if (size > 0 && size < WIDE_PIPE_SIZE)
        fcntl(fd, F_SETPIPE_SZ, WIDE_PIPE_SIZE);
    return size > 0;
}

bool is_becoming_large(uint64_t before, size_t added)
{
    return before < LARGE_STREAM && before + added >= LARGE_STREAM;
}

FdPath fd_path(int fd)
{
    FdPath path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

DIR *dir_open(int parent, const char *name)
{
    auto_fd fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *dir = fd >= 0 ? fdopendir(fd) : NULL;
    if (dir)
        fd_steal(&fd);
    return dir;
}

struct dirent *dir_next(DIR *dir)
{
    for (struct dirent *entry; (entry = readdir(dir));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry;
    return NULL;
}

bool file_read_text(int dir, const char *name, char *text, size_t size)
{
    auto_fd fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd >= 0 ? read(fd, text, size - 1) : -1;
    text[got > 0 ? got : 0] = '\0';
    return got >= 0;
}

bool file_write_text(int dir, const char *name, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof text)
        return fail_with(E2BIG);
    auto_fd fd = openat(dir, name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && write(fd, text, (size_t)length) == length;
}

static bool socket_address(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address->sun_path)
        return fail_with(ENAMETOOLONG);
    strcpy(address->sun_path, path);
    return true;
}

int socket_connect_at(int dir, const char *name, Wait wait)
{
    /* Connecting through the descriptor reaches this very inode, and fits any path's length. */
    auto_fd inode = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return inode < 0 ? -1 : socket_connect_inode(inode, wait);
}

int socket_connect_inode(int inode, Wait wait)
{
    struct stat status;
    if (fstat(inode, &status) < 0)
        return -1;
    if (!S_ISSOCK(status.st_mode)) {
        errno = ENOTSOCK;
        return -1;
    }
    struct sockaddr_un address;
    auto_fd fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || !socket_address(fd_path(inode).text, &address))
        return -1;
    /* EAGAIN is a full backlog, whose draining poll() does not report. */
    while (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        if (errno != EAGAIN || !wait_sleep(wait, 5))
            return -1;
    return fd_steal(&fd);
}

int socket_listen(const char *path)
{
    struct sockaddr_un address;
    auto_fd fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* The file that bind() makes takes the socket's own mode. */
    if (fd < 0 || !socket_address(path, &address) || fchmod(fd, 0600) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return fd_steal(&fd);
}

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} OneDescriptor;

int socket_listen_on_loopback(uint16_t *port)
{
    struct sockaddr_in address = {AF_INET, htons(*port), {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto_fd listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(listener, (struct sockaddr *)&address, size) < 0 || listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) < 0)
        return -1;
    *port = ntohs(address.sin_port);
    return fd_steal(&listener);
}

bool packet_send(int socket, const Buffer *frame, int fd)
{
    if (frame->failed || frame->length > PACKET_MAX)
        return fail_with(E2BIG);
    struct iovec data = {frame->data, frame->length};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    OneDescriptor control = {.space = {0}};
    if (fd >= 0) {
        control.header = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) >= 0;
}

bool packet_receive(int socket, Buffer *storage, Frame *frame, int *fd)
{
    storage->length = 0;
    struct iovec data = {buffer_reserve(storage, PACKET_MAX), PACKET_MAX};
    OneDescriptor control = {.space = {0}};
    struct msghdr message = {
        .msg_iov = &data,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_LEN(sizeof(int)), /* CMSG_SPACE has room for a second one */
    };
    if (!data.iov_base)
        return false;
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (got <= 0)
        return got == 0 ? fail_with(ECONNRESET) : false;
    auto_fd received = -1;
    if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(&received, CMSG_DATA(&control.header), sizeof received);
    storage->length = (size_t)got;
    if (frame_parse(storage->data, storage->length, frame) != 1 || frame->size != storage->length)
        return fail_with(EPROTO);
    if (fd)
        *fd = fd_steal(&received);
    return true;
}
