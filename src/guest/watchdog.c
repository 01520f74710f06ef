#include "guest/watchdog.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "wire/fd.h"

enum {
    INTERVAL_MS = 100
};

static uint64_t kilobytes(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static uint64_t memory_of(int proc, const char *pid)
{
    char path[NAME_MAX + 16];
    char status[8192];
    snprintf(path, sizeof path, "%s/status", pid);
    file_read_text(proc, path, status, sizeof status);
    return (kilobytes(status, "\nRssAnon:") + kilobytes(status, "\nRssShmem:")) << 10;
}

/* The process to kill, or 0. */
static pid_t find_culprit(uint64_t limit)
{
    auto_dir *proc = dir_open(AT_FDCWD, "/proc");
    uint64_t total = 0;
    uint64_t most = 0;
    pid_t largest = 0;
    for (const struct dirent *entry; proc && (entry = dir_next(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        uint64_t bytes = pid > 1 ? memory_of(dirfd(proc), entry->d_name) : 0;
        total += bytes;
        if (bytes > most) {
            most = bytes;
            largest = pid;
        }
    }
    return total > limit ? largest : 0;
}

int64_t watchdog_deadline(const Guest *guest)
{
    return guest->setting->watched_memory && guest->spawner.children.helpers.length
               ? guest->next_watch
               : NO_DEADLINE;
}

void watchdog_advance(Guest *guest)
{
    if (watchdog_deadline(guest) == NO_DEADLINE || now_ms() < guest->next_watch)
        return;
    guest->next_watch = now_ms() + INTERVAL_MS;
    pid_t culprit = find_culprit(guest->setting->watched_memory);
    if (!culprit)
        return;
    pid_t session = getsid(culprit);
    for (Command *command = guest->commands; command; command = command->next)
        if (command->state == COMMAND_RUNNING && (pid_t)command->report.pid == session)
            command->report.flags |= PROCESS_OOM_KILLED;
    kill(culprit, SIGKILL);
}
