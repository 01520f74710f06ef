#include "net/routes.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

int routes_open(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
}

bool routes_lead_to_host(int routes, uint32_t address)
{
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr attribute;
        uint32_t destination;
    } request = {
        {.nlmsg_len = sizeof request, .nlmsg_type = RTM_GETROUTE, .nlmsg_flags = NLM_F_REQUEST},
        {.rtm_family = AF_INET, .rtm_dst_len = 32},
        {.rta_len = RTA_LENGTH(sizeof address), .rta_type = RTA_DST},
        htonl(address),
    };
    struct {
        struct nlmsghdr header;
        union {
            struct rtmsg route;
            int error;
        };
    } reply;
    /* The one reply is queued before send() returns. What does not fit here is discarded. */
    if (send(routes, &request, sizeof request, 0) < 0 ||
        recv(routes, &reply, sizeof reply, 0) != sizeof reply)
        return true;
    if (reply.header.nlmsg_type == NLMSG_ERROR)
        return reply.error != -ENETUNREACH && reply.error != -EHOSTUNREACH;
    return reply.route.rtm_type == RTN_LOCAL;
}
