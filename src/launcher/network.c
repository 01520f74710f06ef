#include "launcher/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <net/route.h>
#include <sched.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/paths.h"
#include "net/control.h"
#include "wire/fd.h"

#define TAP_NAME "eth0"

enum {
    TAP_PATIENCE_MS = 5000
};

bool network_enter(const Worker *worker, int pidfd, GError **error)
{
    return setns(pidfd, CLONE_NEWNET | (worker->privileged ? 0 : CLONE_NEWUSER)) == 0 ||
           fail_errno(error, "cannot enter the sandbox's network");
}

static bool set_flags(int socket, const char *interface, short flags)
{
    struct ifreq request = {.ifr_flags = flags};
    g_strlcpy(request.ifr_name, interface, sizeof request.ifr_name);
    return ioctl(socket, SIOCSIFFLAGS, &request) == 0;
}

int network_host_sysctls(void)
{
    return open("/proc/sys", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool network_raise_loopback(int sysctls, GError **error)
{
    auto_fd control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return (control >= 0 && set_flags(control, "lo", IFF_UP) &&
            file_write_text(sysctls, "net/ipv4/ip_unprivileged_port_start", "0")) ||
           fail_errno(error, "cannot set up the sandbox's loopback");
}

static int open_tap(GError **error)
{
    auto_fd tap = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (tap < 0) {
        error_set(error, ERROR_UNSUPPORTED,
                  "cannot open /dev/net/tun, which a sandbox's network needs: %s; use the network "
                  "\"offline\", or see `hutch doctor`",
                  g_strerror(errno));
        return -1;
    }
    /* A hutch-net that is ending may hold the tap for another moment. */
    Wait patience = wait_at_most(WAIT_FOREVER, TAP_PATIENCE_MS);
    struct ifreq request = {.ifr_name = TAP_NAME, .ifr_flags = IFF_TAP | IFF_NO_PI};
    while (ioctl(tap, TUNSETIFF, &request) < 0) {
        if (errno != EBUSY || !wait_sleep(patience, 2)) {
            error_set_errno(error, "cannot open the sandbox's network interface");
            return -1;
        }
    }
    return fd_steal(&tap);
}

static struct sockaddr address(const char *text)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
    } both = {.v4 = {.sin_family = AF_INET, .sin_addr.s_addr = inet_addr(text)}};
    return both.any;
}

static bool configure_tap(int sysctls)
{
    auto_fd control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq mtu = {.ifr_name = TAP_NAME, .ifr_mtu = NET_MTU};
    struct ifreq own = {.ifr_name = TAP_NAME, .ifr_addr = address(NET_GUEST_ADDRESS)};
    struct ifreq mask = {.ifr_name = TAP_NAME, .ifr_netmask = address(NET_NETMASK)};
    struct rtentry route = {
        .rt_dst = address("0.0.0.0"),
        .rt_genmask = address("0.0.0.0"),
        .rt_gateway = address(NET_GATEWAY_ADDRESS),
        .rt_flags = RTF_UP | RTF_GATEWAY,
    };
    /* IPv6 would only solicit routers that are not there. A kernel may have none at all. */
    return (file_write_text(sysctls, "net/ipv6/conf/" TAP_NAME "/disable_ipv6", "1") ||
            errno == ENOENT) &&
           ioctl(control, SIOCSIFMTU, &mtu) == 0 && ioctl(control, SIOCSIFADDR, &own) == 0 &&
           ioctl(control, SIOCSIFNETMASK, &mask) == 0 &&
           set_flags(control, TAP_NAME, IFF_UP | IFF_MULTICAST) &&
           ioctl(control, SIOCADDRT, &route) == 0;
}

int network_make_tap(int sysctls, gid_t root, GError **error)
{
    auto_fd tap = open_tap(error);
    if (tap < 0)
        return -1;
    /* A persistent tap outlives hutch-net, and closing it does not wait for the kernel's RCU. */
    if (ioctl(tap, TUNSETPERSIST, 1) < 0 || !configure_tap(sysctls) ||
        !file_write_text(sysctls, "net/ipv4/ping_group_range", "%u %u", root, root)) {
        error_set_errno(error, "cannot set up the sandbox's network interface");
        return -1;
    }
    return fd_steal(&tap);
}

bool order_open_tap(const Worker *worker, GError **error)
{
    auto_fd tap = network_enter(worker, worker->taken, error) ? open_tap(error) : -1;
    return tap >= 0 && answer_done(worker->socket, tap, 0, error);
}

bool order_drop_tap(const Worker *worker, GError **error)
{
    /* Once this has opened the tap, hutch-net has let go of it. */
    auto_fd tap = network_enter(worker, worker->taken, error) ? open_tap(error) : -1;
    if (tap < 0)
        return false;
    if (ioctl(tap, TUNSETPERSIST, 0) < 0)
        return fail_errno(error, "cannot remove the sandbox's network interface");
    fd_close(&tap);
    return answer_done(worker->socket, -1, 0, error);
}

bool order_start_net(const Worker *worker, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket for hutch-net");
    auto_fd ours = ends[0];
    auto_fd theirs = ends[1];
    g_autofree char *program = path_of_program("hutch-net");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, NET_CONTROL_FD);
    posix_spawn_file_actions_addclosefrom_np(&actions, NET_CONTROL_FD + 1);
    posix_spawn_file_actions_addchdir_np(&actions, "/");
    errno = posix_spawn(NULL, program, &actions, NULL, (char *[]){program, NULL}, environ);
    bool started = errno == 0 || fail_errno(error, "cannot start %s", program);
    posix_spawn_file_actions_destroy(&actions);
    return started && answer_done(worker->socket, ours, 0, error);
}
