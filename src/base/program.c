#include "base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

static void plan_files(const Spawn *spawn, posix_spawn_file_actions_t *actions)
{
    posix_spawn_file_actions_init(actions);
    for (int fd = 0; fd < 3; fd++)
        if (spawn->stdio[fd] < 0)
            posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(actions, spawn->stdio[fd], fd);
    posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
    if (spawn->cwd)
        posix_spawn_file_actions_addchdir_np(actions, spawn->cwd);
}

static void plan_signals(posix_spawnattr_t *attributes)
{
    sigset_t signals;
    posix_spawnattr_init(attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

pid_t spawn_program(const Spawn *spawn)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    plan_files(spawn, &actions);
    plan_signals(&attributes);
    pid_t pid = -1;
    int failure = posix_spawnp(&pid, spawn->argv[0], &actions, &attributes, spawn->argv,
                               spawn->env ? spawn->env : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? -1 : pid;
}
