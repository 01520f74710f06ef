/* DNS messages, from a guest or from a name server. Both are untrusted. */
#pragma once

#include <arpa/nameser.h>
#include <glib.h>
#include <stdbool.h>

enum {
    DNS_QUESTION_MAX = NS_MAXCDNAME + NS_QFIXEDSZ,
    DNS_QUERY_MAX = 512, /* of those that this file writes */
};

typedef struct {
    uint16_t id, flags, type;
    uint16_t udp_size; /* the largest answer that the asker takes; 0 without EDNS */
    bool dnssec;
    /* Dotted and in lower case. A byte that no host name has, such as a dot in a label, is '?'. */
    char name[NS_MAXCDNAME];
    uint8_t question[DNS_QUESTION_MAX]; /* as it was sent */
    size_t question_size;
} DnsQuery;

/* Accepts a standard query with one question, of class IN. */
bool dns_parse_query(const uint8_t *message, size_t size, DnsQuery *query);

/* Writes the query anew under another id, so that nothing but the question gets out. */
size_t dns_write_query(const DnsQuery *query, uint16_t id, uint8_t message[DNS_QUERY_MAX]);

/* Writes an answer that has the code `rcode` and no records. */
size_t dns_write_empty_answer(const DnsQuery *query, ns_rcode rcode,
                              uint8_t message[DNS_QUERY_MAX]);

/* If `message` answers what dns_write_query() wrote under `id`, gives it the asker's id and
 * spelling and returns its code. Otherwise -1. */
int dns_adopt_answer(const DnsQuery *query, uint16_t id, uint8_t *message, size_t size);

/* The uint32_t addresses that an answer gives for the query's name, through any aliases. Records
 * about other names do not count. */
GArray *dns_answer_addresses(const DnsQuery *query, const uint8_t *message, size_t size);
