/* gamepad.so, which every program of a sandbox with a gamepad preloads. It makes hutch-gamepad's
 * socket pass for an event device: open() connects to it, and ioctl() describes the pad. Reading,
 * polling and listing /dev/input need no help.
 *
 * It keeps no state, and calls only what every libc has. That rules out dlsym(), so other files go
 * to openat() and syscall(). It also does without string.h, whose functions glibc picks at run
 * time: a library that does not name libc may be bound before they can be. */
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "control/gamepad/protocol.h"

enum {
    PATIENCE_MS = 2000
};

/* Old versions of SDL know the pad by this name, and Godot knows it by these numbers. */
static const char pad_name[] = "Microsoft X-Box 360 pad";
static const struct input_id pad_id = {BUS_USB, 0x045e, 0x028e, 0x0114};

static int fail_as(int number)
{
    errno = number;
    return -1;
}

static bool names_device(const char *path)
{
    for (size_t i = 0; i < sizeof GAMEPAD_DEVICE; i++)
        if (path[i] != GAMEPAD_DEVICE[i])
            return false;
    return true;
}

/* A sandbox gets no socket for udev's announcements, and old versions of SDL then give up on all
 * joysticks. They get one of a kind that is allowed, on which none ever comes. */
static int open_socket(int family, int type, int protocol)
{
    int fd = (int)syscall(SYS_socket, family, type, protocol);
    return fd < 0 && family == AF_NETLINK && protocol == NETLINK_KOBJECT_UEVENT
               ? (int)syscall(SYS_socket, family, type, NETLINK_ROUTE)
               : fd;
}

/* Waits for the first events, so that the program's first look finds the pad's state. */
static int connect_device(int flags)
{
    static const struct sockaddr_un address = {AF_UNIX, GAMEPAD_DEVICE};
    int fd = open_socket(AF_UNIX, SOCK_STREAM | (flags & (SOCK_CLOEXEC | SOCK_NONBLOCK)), 0);
    if (fd < 0)
        return -1;
    struct pollfd first = {fd, POLLIN};
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) == 0) {
        poll(&first, 1, PATIENCE_MS);
        if (!(first.revents & POLLHUP))
            return fd;
    }
    close(fd);
    return fail_as(ENODEV);
}

/* Opening a socket fails with ENXIO, so no other file pays even for the comparison. */
static int open_file(const char *path, int flags, mode_t mode)
{
    int fd = openat(AT_FDCWD, path, flags, mode);
    return fd < 0 && errno == ENXIO && names_device(path) ? connect_device(flags) : fd;
}

static int open_variadic(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return open_file(path, flags, mode);
}

static int open_fortified(const char *path, int flags)
{
    return open_file(path, flags, 0);
}

static bool is_device(int fd)
{
    struct sockaddr_un peer = {0};
    return getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer - 1}) == 0 &&
           peer.sun_family == AF_UNIX && names_device(peer.sun_path);
}

/* Returns how much of it fits. */
static int copy_out(void *answer, size_t room, const void *data, size_t size)
{
    size = size < room ? size : room;
    for (size_t i = 0; i < size; i++)
        ((char *)answer)[i] = ((const char *)data)[i];
    return (int)size;
}

/* For the type 0, the types that the pad has. */
static int list_codes(unsigned type, void *answer, size_t room)
{
    uint8_t bits[KEY_CNT / 8] = {type ? 0 : 1 << EV_SYN};
    for (PadInput i = 0; i < PAD_INPUT_COUNT; i++) {
        unsigned bit = type ? pad_inputs[i].code : pad_inputs[i].type;
        if (!type || type == pad_inputs[i].type)
            bits[bit / 8] |= 1 << bit % 8;
    }
    return copy_out(answer, room, bits, sizeof bits);
}

static int describe_axis(unsigned code, void *answer, size_t room)
{
    struct input_absinfo axis = {0};
    for (PadInput i = 0; i < PAD_INPUT_COUNT; i++)
        if (pad_inputs[i].type == EV_ABS && pad_inputs[i].code == code)
            axis = (struct input_absinfo){0, pad_inputs[i].min, pad_inputs[i].max};
    copy_out(answer, room, &axis, sizeof axis);
    return 0;
}

/* Here the pad is always at rest. Its state comes as events, which an answer would overtake. */
static int answer_ioctl(unsigned request, void *answer)
{
    unsigned number = _IOC_NR(request);
    size_t room = _IOC_SIZE(request);
    unsigned unsized = request & ~IOCSIZE_MASK;
    if (request == EVIOCGRAB || request == EVIOCSCLOCKID)
        return 0;
    if (_IOC_DIR(request) != _IOC_READ)
        return fail_as(EINVAL);
    if (!answer)
        return fail_as(EFAULT);
    if (number >= _IOC_NR(EVIOCGBIT(0, 0)) && number <= _IOC_NR(EVIOCGBIT(EV_MAX, 0)))
        return list_codes(number & EV_MAX, answer, room);
    if (number >= _IOC_NR(EVIOCGABS(0)) && number <= _IOC_NR(EVIOCGABS(ABS_MAX)))
        return describe_axis(number & ABS_MAX, answer, room);
    switch (unsized) {
    case EVIOCGVERSION & ~IOCSIZE_MASK:
        copy_out(answer, room, &(int){EV_VERSION}, sizeof(int));
        return 0;
    case EVIOCGID & ~IOCSIZE_MASK:
        copy_out(answer, room, &pad_id, sizeof pad_id);
        return 0;
    case EVIOCGNAME(0):
        return copy_out(answer, room, pad_name, sizeof pad_name);
    case EVIOCGPHYS(0):
    case EVIOCGUNIQ(0):
        return fail_as(ENOENT);
    case EVIOCGPROP(0):
    case EVIOCGKEY(0):
    case EVIOCGLED(0):
    case EVIOCGSND(0):
    case EVIOCGSW(0):
        return copy_out(answer, room, (uint8_t[KEY_CNT / 8]){0}, KEY_CNT / 8);
    default:
        return fail_as(EINVAL);
    }
}

static int control_file(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    return _IOC_TYPE(request) == 'E' && is_device(fd)
               ? answer_ioctl((unsigned)request, argument)
               : (int)syscall(SYS_ioctl, fd, request, argument);
}

#define EXPORT(name, function) extern __typeof__(function)(name) __attribute__((alias(#function)))

EXPORT(open, open_variadic);
EXPORT(open64, open_variadic);
EXPORT(__open_2, open_fortified);
EXPORT(__open64_2, open_fortified);
EXPORT(ioctl, control_file);
EXPORT(socket, open_socket);
