/* Network policies, and what a guest and a name server send. */
#include <fcntl.h>

#include "fuzz.h"
#include "net/dns.h"
#include "net/nameserver.h"

/* Hosts and ranges are stored in one spelling. */
static bool policy(const Input *input, GError **error)
{
    json_auto_t *given = json_incref(input->json) ?: json_from_text(input->text);
    g_auto(NetworkPolicy) once = {0};
    g_auto(NetworkPolicy) twice = {0};
    if (!read_network_policy(NULL, given, &once, error))
        return false;
    json_auto_t *stored = network_policy_to_json(&once);
    g_assert_true(read_network_policy(NULL, stored, &twice, NULL));
    json_auto_t *again = network_policy_to_json(&twice);
    g_assert_true(json_equal(stored, again));
    return true;
}

static bool take_frame(Nameserver *server, const Tap *tap, Reader bytes)
{
    g_autofree uint8_t *frame = g_memdup2(bytes.data, bytes.left);
    Packet packet;
    if (!frame || !packet_parse(frame, bytes.left, &packet))
        return false;
    if (!packet.flow.protocol) {
        tap_answer_arp(tap, &packet);
        return true;
    }
    g_assert_true(packet.payload > frame && packet.payload + packet.size <= frame + bytes.left);
    if (packet.flow.protocol == IPPROTO_ICMP)
        tap_send_pong(tap, &packet.flow, packet.payload, packet.size);
    else
        nameserver_input(server, &packet);
    if (packet.flow.protocol == IPPROTO_TCP)
        packet_rewrite(&packet, 0);
    return true;
}

/* Each part is a frame. The allow-list is empty, so the name server answers all by itself. */
static bool packets(const Input *input, G_GNUC_UNUSED GError **error)
{
    auto_fd nowhere = open("/dev/null", O_WRONLY);
    Tap tap = {nowhere};
    char *none[] = {NULL};
    NetLink link = {"one", &(NetworkPolicy){NETWORK_ALLOWLIST, none, none}, none, none};
    g_autoptr(Loop) loop = loop_new();
    g_autoptr(Filter) filter = filter_new(&link, -1);
    Nameserver *server = nameserver_new(loop, &tap, filter, none);
    bool taken = true;
    for (Reader rest = input->bytes; rest.left;)
        taken &= take_frame(server, &tap, next_part(&rest));
    nameserver_free(server);
    return taken;
}

/* The parts are a query and its answer. What is passed on asks the same. */
static bool dns(const Input *input, G_GNUC_UNUSED GError **error)
{
    Reader rest = input->bytes;
    Reader part = next_part(&rest);
    g_autofree uint8_t *asked = g_memdup2(part.data, part.left);
    DnsQuery query;
    DnsQuery again;
    uint8_t message[DNS_QUERY_MAX];
    if (!dns_parse_query(asked, part.left, &query))
        return false;
    g_assert_true(dns_parse_query(message, dns_write_query(&query, 1, message), &again));
    g_assert_true(g_str_equal(query.name, again.name) && query.type == again.type);
    dns_write_empty_answer(&query, ns_r_refused, message);

    g_autofree uint8_t *answer = g_memdup2(rest.data, rest.left);
    if (dns_adopt_answer(&query, 1, answer, rest.left) < 0)
        return false;
    g_autoptr(GArray) addresses = dns_answer_addresses(&query, answer, rest.left);
    return addresses->len > 0;
}

const Target net_targets[] = {{"network-policy", policy}, {"packets", packets}, {"dns", dns}, {0}};
