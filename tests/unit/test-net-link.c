/* Frames that no ordinary program sends. A socket pair stands for the tap, and the peers listen on
 * the loopback of a network namespace that holds nothing else. */
#include <errno.h>
#include <net/if.h>
#include <netinet/udp.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/paths.h"
#include "net/dns.h"
#include "net/forwarder.h"
#include "net/link.h"
#include "net/packet.h"
#include "wire/fd.h"

enum {
    DESCRIPTORS = 4096,
    GUEST_PORT = 40000,
    FIRST_SEQUENCE = 1000,
    IP_AT = ETH_HLEN,
    TRANSPORT_AT = IP_AT + sizeof(struct iphdr),
};

typedef struct {
    Loop *loop;
    Link *link;
    int guest; /* the other end of the tap */
    int server;
    uint32_t destination;
    uint16_t port;
    uint16_t guest_port; /* added to GUEST_PORT */
    uint32_t acknowledged;
} Fixture;

static void on_lost(void *data, Link *link)
{
    Fixture *fixture = data;
    link_free(link);
    fixture->link = NULL;
}

static void set_up(Fixture *fixture, const void *socket_type)
{
    int tap[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, tap));
    NetworkPolicy policy = {NETWORK_ALLOWLIST, .allow_cidrs = (char *[]){"127.0.0.1/32", NULL}};
    fixture->guest = tap[0];
    fixture->destination = LINK_GATEWAY;
    fixture->loop = loop_new();
    fixture->link =
        link_new(fixture->loop, &(NetLink){"id", &policy}, tap[1], -1, on_lost, fixture);
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    fixture->server = socket(AF_INET, GPOINTER_TO_INT(socket_type) | SOCK_CLOEXEC, 0);
    g_assert_no_errno(bind(fixture->server, &address, sizeof address));
    g_assert_no_errno(getsockname(fixture->server, &address, &(socklen_t){sizeof address}));
    fixture->port = ntohs(address.sin_port);
}

static void tear_down(Fixture *fixture, G_GNUC_UNUSED const void *socket_type)
{
    g_clear_pointer(&fixture->link, link_free);
    loop_free(fixture->loop);
    close(fixture->guest);
    close(fixture->server);
}

static void do_nothing(G_GNUC_UNUSED void *data)
{
}

static void turn(const Fixture *fixture)
{
    Timer soon = {do_nothing};
    timer_set(&soon, fixture->loop, now_ms() + 1);
    loop_turn(fixture->loop);
    timer_stop(&soon);
}

/* Runs the link until `fd` has something to read. */
static size_t receive(const Fixture *fixture, int fd, void *data, size_t size)
{
    for (int64_t deadline = now_ms() + 20000; now_ms() < deadline; turn(fixture)) {
        ssize_t got = recv(fd, data, size, MSG_DONTWAIT);
        if (got >= 0)
            return got;
    }
    g_assert_not_reached();
}

static GByteArray *frame_new(const Fixture *fixture, uint8_t protocol, const void *header,
                             size_t size, const char *text)
{
    struct ether_header ethernet = {.ether_type = htons(ETHERTYPE_IP)};
    struct iphdr ip = {.version = 4, .ihl = 5, .ttl = 64, .protocol = protocol};
    ip.tot_len = htons(sizeof ip + size + strlen(text));
    ip.saddr = htonl(LINK_GUEST);
    ip.daddr = htonl(fixture->destination);
    ip.check = checksum_finish(checksum_add(0, &ip, sizeof ip));
    GByteArray *frame = g_byte_array_new();
    g_byte_array_append(frame, (uint8_t *)&ethernet, sizeof ethernet);
    g_byte_array_append(frame, (uint8_t *)&ip, sizeof ip);
    g_byte_array_append(frame, header, size);
    return g_byte_array_append(frame, (const uint8_t *)text, strlen(text));
}

static GByteArray *udp_frame(const Fixture *fixture, const char *text)
{
    struct udphdr udp = {.uh_sport = htons(GUEST_PORT + fixture->guest_port),
                         .uh_dport = htons(fixture->port),
                         .uh_ulen = htons(sizeof udp + strlen(text))};
    return frame_new(fixture, IPPROTO_UDP, &udp, sizeof udp, text);
}

static void send_frame(const Fixture *fixture, const GByteArray *frame, size_t size)
{
    g_assert_cmpint(write(fixture->guest, frame->data, size), ==, size);
    turn(fixture);
}

/* `offset` counts from the first byte of the guest's data. */
static void send_tcp(const Fixture *fixture, uint8_t flags, int offset, const char *text)
{
    struct tcphdr tcp = {
        .th_sport = htons(GUEST_PORT + fixture->guest_port),
        .th_dport = htons(fixture->port),
        .th_seq = htonl(FIRST_SEQUENCE + offset),
        .th_ack = htonl(fixture->acknowledged),
        .th_off = 5,
        .th_flags = flags,
        .th_win = htons(UINT16_MAX),
        .th_urp = htons(1000),
    };
    Flow flow = {fixture->destination, .protocol = IPPROTO_TCP};
    uint64_t sum = checksum_pseudo_header(&flow, sizeof tcp + strlen(text));
    tcp.th_sum =
        checksum_finish(checksum_add(checksum_add(sum, &tcp, sizeof tcp), text, strlen(text)));
    g_autoptr(GByteArray) frame = frame_new(fixture, IPPROTO_TCP, &tcp, sizeof tcp, text);
    send_frame(fixture, frame, frame->len);
}

static struct tcphdr receive_tcp(const Fixture *fixture)
{
    uint8_t frame[TRANSPORT_AT + sizeof(struct tcphdr)];
    g_assert_cmpuint(receive(fixture, fixture->guest, frame, sizeof frame), ==, sizeof frame);
    struct tcphdr tcp;
    memcpy(&tcp, frame + TRANSPORT_AT, sizeof tcp);
    return tcp;
}

/* Returns the server's end. */
static int shake_hands(Fixture *fixture)
{
    g_assert_no_errno(listen(fixture->server, 1));
    send_tcp(fixture, TH_SYN, -1, "");
    struct tcphdr reply = receive_tcp(fixture);
    g_assert_cmphex(reply.th_flags, ==, TH_SYN | TH_ACK);
    fixture->acknowledged = ntohl(reply.th_seq) + 1;
    send_tcp(fixture, TH_ACK, 0, "");
    return accept4(fixture->server, NULL, NULL, SOCK_CLOEXEC);
}

static void assert_stream(const Fixture *fixture, int peer, const char *expected)
{
    char text[64] = "";
    size_t size = 0;
    for (size_t got; (got = receive(fixture, peer, text + size, sizeof text - size)) > 0;)
        size += got;
    g_assert_cmpmem(text, size, expected, strlen(expected));
}

static void test_malformed_frames(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    static const uint8_t changes[][2] = {
        {ETH_HLEN - 2, 0x86},     /* another protocol than IPv4 */
        {IP_AT, 0x65},            /* another version */
        {IP_AT, 0x46},            /* options */
        {IP_AT + 2, 1},           /* longer than the frame */
        {IP_AT + 3, 10},          /* shorter than its header */
        {IP_AT + 6, IP_MF >> 8},  /* a first fragment */
        {IP_AT + 7, 1},           /* a later fragment */
        {IP_AT + 9, IPPROTO_GRE}, /* another transport */
        {IP_AT + 15, 16},         /* another source */
        {TRANSPORT_AT + 5, 99},   /* a false UDP length */
    };
    for (size_t i = 0; i < COUNT(changes); i++) {
        g_autoptr(GByteArray) bad = udp_frame(fixture, "bad");
        bad->data[changes[i][0]] = changes[i][1];
        send_frame(fixture, bad, bad->len);
    }
    g_autoptr(GByteArray) cut = udp_frame(fixture, "cut");
    for (size_t size = 1; size < cut->len; size++)
        send_frame(fixture, cut, size);
    g_autoptr(GByteArray) good = udp_frame(fixture, "good");
    send_frame(fixture, good, good->len);
    char text[16];
    size_t size = receive(fixture, fixture->server, text, sizeof text);
    g_assert_cmpmem(text, size, "good", 4);
}

static void test_only_the_peer_answers(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_autoptr(GByteArray) frame = udp_frame(fixture, "hello");
    send_frame(fixture, frame, frame->len);
    struct sockaddr_in relay;
    g_assert_no_errno(recvfrom(fixture->server, NULL, 0, 0, &relay, &(socklen_t){sizeof relay}));
    auto_fd stranger = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    g_assert_no_errno(sendto(stranger, "stranger", 8, 0, &relay, sizeof relay));
    g_assert_no_errno(sendto(fixture->server, "peer", 4, 0, &relay, sizeof relay));
    uint8_t reply[128];
    size_t size = receive(fixture, fixture->guest, reply, sizeof reply);
    size_t headers = TRANSPORT_AT + sizeof(struct udphdr);
    g_assert_cmpmem(reply + headers, size - headers, "peer", 4);
}

static void test_urgent_pointer(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    auto_fd peer = shake_hands(fixture);
    send_tcp(fixture, TH_ACK | TH_URG | TH_FIN, 0, "just this");
    assert_stream(fixture, peer, "just this");
}

static void test_early_segments(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    auto_fd peer = shake_hands(fixture);
    send_tcp(fixture, TH_ACK, 1, "b");
    send_tcp(fixture, TH_ACK, 2, "X"); /* only one is held */
    send_tcp(fixture, TH_ACK, 0, "a");
    send_tcp(fixture, TH_ACK, 2, "c");
    send_tcp(fixture, TH_ACK | TH_FIN, 3, "d");
    assert_stream(fixture, peer, "abcd");
}

static void test_stray_segment(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    fixture->acknowledged = 77;
    send_tcp(fixture, TH_ACK, 0, "from before a restart");
    struct tcphdr reply = receive_tcp(fixture);
    g_assert_cmphex(reply.th_flags, ==, TH_RST);
    g_assert_cmpuint(ntohl(reply.th_seq), ==, 77);
}

static void test_lost_tap(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    auto_fd peer = shake_hands(fixture);
    shutdown(fixture->guest, SHUT_WR);
    assert_stream(fixture, peer, "");
    g_assert_null(fixture->link);
}

static unsigned count_descriptors(void)
{
    g_auto(GStrv) names = list_folder("/proc/self/fd");
    return g_strv_length(names);
}

/* Sends `count` frames, each from a port of its own, and returns how many descriptors they took. */
static unsigned open_flows(Fixture *fixture, unsigned count, void (*open_one)(const Fixture *))
{
    unsigned before = count_descriptors();
    for (char scrap[64]; count > 0; count--) {
        fixture->guest_port++;
        open_one(fixture);
        while (recv(fixture->guest, scrap, sizeof scrap, MSG_DONTWAIT) > 0)
            continue;
    }
    return count_descriptors() - before;
}

static void send_datagram(const Fixture *fixture)
{
    g_autoptr(GByteArray) frame = udp_frame(fixture, "hello");
    send_frame(fixture, frame, frame->len);
}

static void test_most_flows(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_assert_cmpuint(open_flows(fixture, 257, send_datagram), ==, 256);
}

static void send_syn(const Fixture *fixture)
{
    send_tcp(fixture, TH_SYN, -1, "");
}

static void test_most_connections(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_assert_no_errno(listen(fixture->server, 2048));
    open_flows(fixture, 1, send_syn);
    g_assert_cmpuint(open_flows(fixture, 1024, send_syn), ==, 1023);
}

static void count_failure(void *count, G_GNUC_UNUSED const Flow *flow, const uint8_t *answer,
                          G_GNUC_UNUSED size_t size)
{
    *(unsigned *)count += (answer[3] & 0xf) == ns_r_servfail;
}

/* The loop never turns, so none is answered. */
static void test_most_lookups(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    static const char query[] = "\0\1\1\0\0\1\0\0\0\0\0\0\1a\0\0\1\0\1";
    unsigned failures = 0;
    g_autoptr(Filter) filter = filter_new(&(NetLink){"id", &(NetworkPolicy){NETWORK_INTERNET}}, -1);
    Forwarder *forwarder = forwarder_new(fixture->loop, filter, NULL, count_failure, &failures);
    for (int i = 0; i < 129; i++)
        g_assert_true(forwarder_ask(forwarder, &(Flow){.protocol = IPPROTO_UDP},
                                    (const uint8_t *)query, sizeof query - 1));
    g_assert_cmpuint(failures, ==, 1);
    forwarder_free(forwarder);
}

/* Each is answered, and one more also resets the first. */
static void test_most_name_streams(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    fixture->destination = LINK_DNS;
    fixture->port = NS_DEFAULTPORT;
    for (fixture->guest_port = 0; fixture->guest_port < 32; fixture->guest_port++) {
        send_tcp(fixture, TH_SYN, -1, "");
        g_assert_cmphex(receive_tcp(fixture).th_flags, ==, TH_SYN | TH_ACK);
    }
    send_tcp(fixture, TH_SYN, -1, "");
    struct tcphdr reset = receive_tcp(fixture);
    g_assert_true(reset.th_flags & TH_RST);
    g_assert_cmpuint(ntohs(reset.th_dport), ==, GUEST_PORT);
}

static void test_scarce_descriptors(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_assert_true(loop_has_room(fixture->loop, 16));
    loop_count(fixture->loop, DESCRIPTORS / 2);
    g_assert_true(loop_has_room(fixture->loop, 15));
    g_assert_false(loop_has_room(fixture->loop, 16));
}

static void test_unavailable(void)
{
    g_test_skip("this user cannot make a network namespace");
}

static bool isolate(void)
{
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) < 0)
        return false;
    auto_fd fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *path;
        int socket_type;
        void (*run)(Fixture *, const void *);
    } tests[] = {
        {"/net-link/malformed-frames", SOCK_DGRAM, test_malformed_frames},
        {"/net-link/only-the-peer-answers", SOCK_DGRAM, test_only_the_peer_answers},
        {"/net-link/urgent-pointer", SOCK_STREAM, test_urgent_pointer},
        {"/net-link/early-segments", SOCK_STREAM, test_early_segments},
        {"/net-link/stray-segment", SOCK_STREAM, test_stray_segment},
        {"/net-link/lost-tap", SOCK_STREAM, test_lost_tap},
        {"/net-link/most-flows", SOCK_DGRAM, test_most_flows},
        {"/net-link/most-connections", SOCK_STREAM, test_most_connections},
        {"/net-link/most-lookups", SOCK_DGRAM, test_most_lookups},
        {"/net-link/most-name-streams", SOCK_DGRAM, test_most_name_streams},
        {"/net-link/scarce-descriptors", SOCK_DGRAM, test_scarce_descriptors},
    };
    g_test_init(&argc, &argv, NULL);
    signal(SIGPIPE, SIG_IGN);
    g_assert_no_errno(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS}));
    if (!isolate())
        g_test_add_func("/net-link", test_unavailable);
    else
        for (size_t i = 0; i < COUNT(tests); i++)
            g_test_add(tests[i].path, Fixture, GINT_TO_POINTER(tests[i].socket_type), set_up,
                       tests[i].run, tear_down);
    return g_test_run();
}
