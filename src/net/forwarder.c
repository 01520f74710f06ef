#include "net/forwarder.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/random.h>

#include "net/dns.h"
#include "wire/fd.h"

enum {
    RESOLVERS_MAX = 3,
    PATIENCE_MS = 1000, /* before the next server is asked as well */
    TIMEOUT_MS = 8000,  /* after the last one was asked */
    LENGTH_SIZE = 2,    /* what precedes a message in TCP */
};

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Resolver;

typedef struct Lookup Lookup;

/* One query to one server, from a socket of its own: a random port is half of what keeps a forged
 * answer out. */
typedef struct {
    Lookup *lookup;
    Watch watch;
    uint16_t id;
    bool sent;
    Buffer received;
} Attempt;

struct Lookup {
    Forwarder *forwarder;
    GList node;
    Flow flow;
    DnsQuery query;
    Timer timer;
    Attempt attempts[RESOLVERS_MAX];
    unsigned started, open;
};

struct Forwarder {
    Loop *loop;
    Filter *filter;
    AnswerHandler *answered;
    void *data;
    Resolver resolvers[RESOLVERS_MAX];
    unsigned resolver_count;
    GQueue lookups;
};

static bool resolver_parse(const char *text, Resolver *resolver)
{
    const char *scope = strchrnul(text, '%');
    g_autofree char *address = g_strndup(text, scope - text);
    resolver->v4 = (struct sockaddr_in){AF_INET, htons(NS_DEFAULTPORT)};
    if (inet_pton(AF_INET, address, &resolver->v4.sin_addr) == 1)
        return true;
    resolver->v6 = (struct sockaddr_in6){AF_INET6, htons(NS_DEFAULTPORT)};
    resolver->v6.sin6_scope_id = *scope ? g_ascii_strtoull(scope + 1, NULL, 10) : 0;
    return inet_pton(AF_INET6, address, &resolver->v6.sin6_addr) == 1;
}

Forwarder *forwarder_new(Loop *loop, Filter *filter, char *const *resolvers,
                         AnswerHandler *answered, void *data)
{
    Forwarder *forwarder = g_new(Forwarder, 1);
    *forwarder = (Forwarder){loop, filter, answered, data};
    for (; resolvers && *resolvers && forwarder->resolver_count < RESOLVERS_MAX; resolvers++)
        if (resolver_parse(*resolvers, &forwarder->resolvers[forwarder->resolver_count]))
            forwarder->resolver_count++;
    if (forwarder->resolver_count == 0) /* what an empty resolv.conf means to the host */
        resolver_parse("127.0.0.1", &forwarder->resolvers[forwarder->resolver_count++]);
    return forwarder;
}

static void lookup_free(Lookup *lookup)
{
    for (unsigned i = 0; i < lookup->started; i++) {
        watch_stop(&lookup->attempts[i].watch);
        buffer_clear(&lookup->attempts[i].received);
    }
    timer_stop(&lookup->timer);
    g_queue_unlink(&lookup->forwarder->lookups, &lookup->node);
    g_free(lookup);
}

void forwarder_free(Forwarder *forwarder)
{
    while (forwarder->lookups.head)
        lookup_free(forwarder->lookups.head->data);
    g_free(forwarder);
}

static void answer_empty(Forwarder *forwarder, const Flow *flow, const DnsQuery *query,
                         ns_rcode rcode)
{
    uint8_t answer[DNS_QUERY_MAX];
    forwarder->answered(forwarder->data, flow, answer,
                        dns_write_empty_answer(query, rcode, answer));
}

static void lookup_fail(Lookup *lookup)
{
    answer_empty(lookup->forwarder, &lookup->flow, &lookup->query, ns_r_servfail);
    lookup_free(lookup);
}

static void lookup_finish(Lookup *lookup, const uint8_t *answer, size_t size)
{
    Forwarder *forwarder = lookup->forwarder;
    g_autoptr(GArray) addresses = dns_answer_addresses(&lookup->query, answer, size);
    for (unsigned i = 0; i < addresses->len; i++)
        filter_learn(forwarder->filter, g_array_index(addresses, uint32_t, i));
    forwarder->answered(forwarder->data, &lookup->flow, answer, size);
    lookup_free(lookup);
}

static size_t prefix_size(const Attempt *attempt)
{
    return attempt->lookup->flow.protocol == IPPROTO_TCP ? LENGTH_SIZE : 0;
}

static bool attempt_send(Attempt *attempt)
{
    uint8_t message[LENGTH_SIZE + DNS_QUERY_MAX];
    size_t size = dns_write_query(&attempt->lookup->query, attempt->id, message + LENGTH_SIZE);
    message[0] = size >> 8;
    message[1] = size & UINT8_MAX;
    size_t prefix = prefix_size(attempt);
    attempt->sent = true;
    return send(attempt->watch.fd, message + LENGTH_SIZE - prefix, prefix + size, 0) ==
               (ssize_t)(prefix + size) &&
           watch_change(&attempt->watch, EPOLLIN);
}

/* Returns false if nothing is to be had from this server. */
static bool attempt_receive(Attempt *attempt)
{
    uint8_t chunk[NS_MAXMSG];
    ssize_t got = recv(attempt->watch.fd, chunk, sizeof chunk, 0);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    uint8_t *answer = chunk;
    size_t size = got;
    if (prefix_size(attempt)) {
        Buffer *received = &attempt->received;
        buffer_put(received, chunk, size);
        if (received->length < LENGTH_SIZE)
            return !received->failed;
        answer = received->data + LENGTH_SIZE;
        size = received->data[0] << 8 | received->data[1];
        if (received->length < LENGTH_SIZE + size)
            return !received->failed;
    }
    int rcode = dns_adopt_answer(&attempt->lookup->query, attempt->id, answer, size);
    if (rcode < 0)
        return !prefix_size(attempt); /* a stray datagram, which the true answer may follow */
    if (rcode == ns_r_servfail || rcode == ns_r_refused || rcode == ns_r_notimpl)
        return false;
    lookup_finish(attempt->lookup, answer, size);
    return true;
}

static void lookup_advance(Lookup *lookup);

static void on_attempt_ready(void *data)
{
    Attempt *attempt = data;
    if (attempt->sent ? attempt_receive(attempt) : attempt_send(attempt))
        return;
    watch_stop(&attempt->watch);
    attempt->lookup->open--;
    lookup_advance(attempt->lookup);
}

static bool attempt_start(Attempt *attempt, Lookup *lookup, const Resolver *resolver)
{
    *attempt = (Attempt){lookup, {on_attempt_ready, attempt}};
    int type = prefix_size(attempt) ? SOCK_STREAM : SOCK_DGRAM;
    auto_fd fd = socket(resolver->any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return fd >= 0 && getrandom(&attempt->id, sizeof attempt->id, 0) == sizeof attempt->id &&
           (connect(fd, &resolver->any, sizeof *resolver) == 0 || errno == EINPROGRESS) &&
           watch_start(&attempt->watch, lookup->forwarder->loop, fd_steal(&fd), EPOLLOUT);
}

/* Asks the next server. Those before it may still answer first. */
static void lookup_advance(Lookup *lookup)
{
    Forwarder *forwarder = lookup->forwarder;
    while (lookup->started < forwarder->resolver_count) {
        unsigned next = lookup->started++;
        bool last = lookup->started == forwarder->resolver_count;
        timer_set(&lookup->timer, forwarder->loop, now_ms() + (last ? TIMEOUT_MS : PATIENCE_MS));
        if (attempt_start(&lookup->attempts[next], lookup, &forwarder->resolvers[next])) {
            lookup->open++;
            return;
        }
    }
    if (lookup->open == 0)
        lookup_fail(lookup);
}

static void on_lookup_slow(void *data)
{
    Lookup *lookup = data;
    if (lookup->started < lookup->forwarder->resolver_count)
        lookup_advance(lookup);
    else
        lookup_fail(lookup);
}

/* The code of an answer that needs no server, or -1. */
static int local_rcode(const Forwarder *forwarder, const DnsQuery *query)
{
    /* Not "refused", which musl takes for silence and waits out. */
    if (!filter_permits_name(forwarder->filter, query->name))
        return ns_r_nxdomain;
    /* A guest has no IPv6, so such addresses would only be tried in vain. */
    if (query->type == ns_t_aaaa)
        return ns_r_noerror;
    if (query->type == ns_t_axfr || query->type == ns_t_ixfr)
        return ns_r_refused;
    unsigned pending = forwarder->lookups.length;
    if (pending >= FORWARDER_PENDING_MAX || !loop_has_room(forwarder->loop, pending))
        return ns_r_servfail;
    return -1;
}

bool forwarder_ask(Forwarder *forwarder, const Flow *flow, const uint8_t *message, size_t size)
{
    DnsQuery query;
    if (!dns_parse_query(message, size, &query))
        return false;
    int rcode = local_rcode(forwarder, &query);
    if (rcode >= 0) {
        answer_empty(forwarder, flow, &query, rcode);
        return true;
    }
    Lookup *lookup = g_new(Lookup, 1);
    *lookup = (Lookup){forwarder, {lookup}, *flow, query, {on_lookup_slow, lookup}};
    g_queue_push_tail_link(&forwarder->lookups, &lookup->node);
    lookup_advance(lookup);
    return true;
}
