#include "guest/lent.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "wire/fd.h"
#include "wire/protocol.h"

enum {
    MEMORY_MAX = 1 << 30,
    EXIT_CANNOT_EXECUTE = 126,
};

static int receive_file(Channel *channel)
{
    auto_fd fd = memfd_create("lent", MFD_ALLOW_SEALING);
    for (Frame frame; fd >= 0 && channel_receive(channel, &frame);) {
        if (frame.type == MESSAGE_END)
            return fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0
                       ? fd_steal(&fd)
                       : -1;
        if (!fd_write(fd, frame.payload.data, frame.payload.left, WAIT_FOREVER))
            break;
    }
    return -1;
}

bool lent_receive(Lent *lent, Channel *channel, size_t count)
{
    if (count == 0 || count > LENT_FILES_MAX)
        return fail_with(EPROTO);
    for (lent->count = 0; lent->count < count; lent->count++)
        if ((lent->files[lent->count] = receive_file(channel)) < 0)
            return false;
    return true;
}

static void add_words(Buffer *argv, char *const *words)
{
    for (; *words; words++)
        buffer_put(argv, words, sizeof *words);
}

/* A preloaded library answers to its own name, so the loader looks for none on disk. */
static void execute(const Lent *lent, char *const *const *lists)
{
    char libraries[LENT_FILES_MAX * sizeof(FdPath)] = "";
    char *end = libraries;
    for (size_t i = 2; i < lent->count; i++)
        end = stpcpy(stpcpy(end, fd_path(lent->files[i]).text), " ");
    FdPath program = fd_path(lent->files[0]);
    auto_buffer argv = {0};
    if (lent->count > 1)
        add_words(&argv, (char *[]){"ld.so", "--preload", libraries, NULL});
    add_words(&argv, (char *[]){program.text, NULL});
    for (; *lists; lists++)
        add_words(&argv, *lists);
    buffer_put(&argv, &(char *){NULL}, sizeof(char *));
    if (!argv.failed)
        fexecve(lent->files[lent->count > 1], (char **)argv.data, (char *[]){NULL});
}

FILE *lent_start(const Lent *lent, char *const *const *lists, int complaints, pid_t *pid)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    auto_fd ours = ends[0];
    auto_fd theirs = ends[1];
    if ((*pid = fork()) != 0)
        return *pid > 0 ? fdopen(fd_steal(&ours), "r") : NULL;
    /* This fails only where the limit is lower already. */
    setrlimit(RLIMIT_AS, &(struct rlimit){MEMORY_MAX, MEMORY_MAX});
    if (dup2(theirs, STDOUT_FILENO) >= 0 && dup2(complaints, STDERR_FILENO) >= 0 &&
        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
        execute(lent, lists);
    dprintf(complaints, "%s\n", strerror(errno));
    _exit(EXIT_CANNOT_EXECUTE);
}
