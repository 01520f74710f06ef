#include "tool/turn.h"

#include <errno.h>
#include <fcntl.h>

#include "base/id.h"
#include "wire/fd.h"

enum {
    RETRY_MS = 5, /* F_OFD_SETLKW could not be cancelled */
    OFFSET_DIGITS = 15,
};

static bool lock_one_of(int fd, off_t first, unsigned count, Wait wait)
{
    do {
        for (unsigned i = 0; i < count; i++) {
            struct flock byte = {.l_type = F_WRLCK, .l_start = first + i, .l_len = 1};
            if (fcntl(fd, F_OFD_SETLK, &byte) == 0)
                return true;
        }
    } while (errno == EAGAIN && wait_sleep(wait, RETRY_MS));
    return false;
}

int turn_take(const Call *call, const char *subject, unsigned places, GError **error)
{
    const char *home = call->session->sessions->preparer->store->home;
    g_autofree char *path = g_build_filename(home, "turns.lock", NULL);
    g_autofree char *digest = digest_of(subject, NULL);
    digest[OFFSET_DIGITS] = '\0';
    auto_fd fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && lock_one_of(fd, g_ascii_strtoll(digest, NULL, 16), places, call->wait))
        return fd_steal(&fd);
    error_set_errno(error, "cannot get a turn after the calls before this one");
    return -1;
}
