#include "guest/setting.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    RESERVED_PIDS = 8 /* for reapers and workers, so that a fork bomb can still be dealt with */
};

static bool read_options(Setting *setting, int argc, char **argv)
{
    static const struct option options[] = {
        {"listen", required_argument, NULL, 'l'},
        {"fence-read", required_argument, NULL, 'r'},
        {"fence-write", required_argument, NULL, 'w'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'l')
            setting->socket_path = optarg;
        else if (option != '?' && *optarg == '/')
            setting->fence[setting->fence_size++] = (FenceFolder){optarg, option == 'w'};
        else
            return false;
    }
    return true;
}

/* Anywhere but in a namespace of its own, these would count and kill the host's processes. */
static bool read_limits(Setting *setting, int count, char **words)
{
    if (count != 2)
        return count == 0 && setting->socket_path;
    unsigned pids = (unsigned)strtoul(words[0], NULL, 10);
    setting->pids = pids - MIN(RESERVED_PIDS, pids / 4);
    setting->watched_memory = strtoull(words[1], NULL, 10);
    return setting->is_init || (!pids && !setting->watched_memory);
}

bool setting_read(Setting *setting, int argc, char **argv)
{
    *setting = (Setting){
        .is_init = getpid() == 1,
        .has_users = getpid() == 1 && geteuid() == 0,
        .fence = calloc((size_t)argc, sizeof(FenceFolder)),
    };
    if (setting->fence && read_options(setting, argc, argv) &&
        read_limits(setting, argc - optind, argv + optind))
        return true;
    fputs("hutch-guest runs inside a sandbox, where hutchd starts it\n", stderr);
    return false;
}
