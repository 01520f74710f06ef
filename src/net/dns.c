#include "net/dns.h"

enum {
    FLAG_ANSWER = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    FLAG_DNSSEC = 0x0030, /* "authentic data" and "checking disabled" */
    FLAG_RCODE = 0x000f,
    LABEL_POINTER = 0xc0,
    POINTERS_MAX = 16,
    /* A larger answer comes by TCP. This one crosses nearly any path in one piece. */
    EDNS_SIZE_MAX = 1232,
};

/* Reading past the end gives zeroes, and sets `failed`. */
typedef struct {
    const uint8_t *message;
    size_t size, at;
    bool failed;
} Cursor;

typedef struct {
    uint16_t id, flags, questions, answers, authorities, additionals;
} Header;

typedef struct {
    char name[NS_MAXCDNAME];
    uint16_t type, class;
    uint32_t ttl;
    uint16_t size;
    Cursor data;
} Record;

static uint32_t read_number(Cursor *cursor, size_t size)
{
    uint32_t number = 0;
    cursor->failed |= cursor->at + size > cursor->size;
    while (!cursor->failed && size-- > 0)
        number = number << 8 | cursor->message[cursor->at++];
    return number;
}

static Header read_header(Cursor *cursor)
{
    uint16_t fields[6];
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        fields[i] = read_number(cursor, 2);
    return (Header){fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]};
}

/* Follows at most `pointers` compression pointers. */
static void read_name(Cursor *cursor, unsigned pointers, char name[NS_MAXCDNAME])
{
    Cursor elsewhere;
    Cursor *from = cursor;
    size_t length = 0;
    for (unsigned label; (label = read_number(from, 1)) != 0;) {
        if (label >= LABEL_POINTER && pointers-- > 0) {
            size_t target = (label - LABEL_POINTER) << 8 | read_number(from, 1);
            elsewhere = (Cursor){from->message, from->size, target, from->failed};
            from = &elsewhere;
        } else if (label > NS_MAXLABEL || length + label + 1 >= NS_MAXCDNAME) {
            from->failed = true;
        } else {
            while (label-- > 0) {
                char c = g_ascii_tolower((char)read_number(from, 1));
                name[length++] = g_ascii_isalnum(c) || c == '-' || c == '_' ? c : '?';
            }
            name[length++] = '.';
        }
    }
    name[length ? length - 1 : 0] = '\0';
    cursor->failed |= from->failed;
}

static bool read_record(Cursor *cursor, Record *record)
{
    read_name(cursor, POINTERS_MAX, record->name);
    record->type = read_number(cursor, 2);
    record->class = read_number(cursor, 2);
    record->ttl = read_number(cursor, 4);
    record->size = read_number(cursor, 2);
    record->data = *cursor;
    cursor->at += record->size;
    return !cursor->failed && cursor->at <= cursor->size;
}

bool dns_parse_query(const uint8_t *message, size_t size, DnsQuery *query)
{
    Cursor cursor = {message, size};
    Header header = read_header(&cursor);
    *query = (DnsQuery){.id = header.id, .flags = header.flags};
    read_name(&cursor, 0, query->name);
    query->type = read_number(&cursor, 2);
    if (read_number(&cursor, 2) != ns_c_in || header.questions != 1 ||
        (header.flags & (FLAG_ANSWER | FLAG_OPCODE)))
        return false;
    query->question_size = cursor.at - NS_HFIXEDSZ;
    memcpy(query->question, message + NS_HFIXEDSZ, query->question_size);
    Record edns;
    if (header.additionals > 0 && read_record(&cursor, &edns) && edns.type == ns_t_opt) {
        query->udp_size = CLAMP(edns.class, NS_PACKETSZ, EDNS_SIZE_MAX);
        query->dnssec = edns.ttl & NS_OPT_DNSSEC_OK;
    }
    return true;
}

static uint8_t *put_numbers(uint8_t *at, const uint16_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        *at++ = numbers[i] >> 8;
        *at++ = numbers[i] & UINT8_MAX;
    }
    return at;
}

static size_t write_message(const DnsQuery *query, uint16_t id, uint16_t flags, uint8_t *message)
{
    uint16_t header[] = {id, flags, 1, 0, 0, query->udp_size != 0};
    uint16_t edns[] = {ns_t_opt, query->udp_size, 0, query->dnssec ? NS_OPT_DNSSEC_OK : 0, 0};
    uint8_t *at = put_numbers(message, header, G_N_ELEMENTS(header));
    at = mempcpy(at, query->question, query->question_size);
    if (query->udp_size) {
        *at++ = 0; /* the root's name */
        at = put_numbers(at, edns, G_N_ELEMENTS(edns));
    }
    return at - message;
}

size_t dns_write_query(const DnsQuery *query, uint16_t id, uint8_t message[DNS_QUERY_MAX])
{
    return write_message(query, id, query->flags & (FLAG_RECURSION_DESIRED | FLAG_DNSSEC), message);
}

size_t dns_write_empty_answer(const DnsQuery *query, ns_rcode rcode, uint8_t message[DNS_QUERY_MAX])
{
    uint16_t flags =
        FLAG_ANSWER | FLAG_RECURSION_AVAILABLE | (query->flags & FLAG_RECURSION_DESIRED) | rcode;
    return write_message(query, query->id, flags, message);
}

int dns_adopt_answer(const DnsQuery *query, uint16_t id, uint8_t *message, size_t size)
{
    Cursor cursor = {message, size};
    Header header = read_header(&cursor);
    char name[NS_MAXCDNAME];
    read_name(&cursor, 0, name);
    uint16_t type = read_number(&cursor, 2);
    if (read_number(&cursor, 2) != ns_c_in || header.id != id || !(header.flags & FLAG_ANSWER) ||
        header.questions != 1 || type != query->type || !g_str_equal(name, query->name))
        return -1;
    put_numbers(message, &query->id, 1);
    memcpy(message + NS_HFIXEDSZ, query->question, query->question_size);
    return header.flags & FLAG_RCODE;
}

GArray *dns_answer_addresses(const DnsQuery *query, const uint8_t *message, size_t size)
{
    GArray *addresses = g_array_new(false, false, sizeof(uint32_t));
    char name[NS_MAXCDNAME];
    g_strlcpy(name, query->name, sizeof name);
    Cursor cursor = {message, size};
    Header header = read_header(&cursor);
    cursor.at += query->question_size;
    /* Servers put a chain of aliases in order, and the resolvers in C libraries rely on it too. */
    Record record;
    for (unsigned i = 0; i < header.answers && read_record(&cursor, &record); i++) {
        if (record.class != ns_c_in || !g_str_equal(record.name, name))
            continue;
        if (record.type == ns_t_cname) {
            read_name(&record.data, POINTERS_MAX, name);
            cursor.failed |= record.data.failed;
        } else if (record.type == ns_t_a && record.size == NS_INADDRSZ) {
            uint32_t address = read_number(&record.data, NS_INADDRSZ);
            g_array_append_val(addresses, address);
        }
    }
    return addresses;
}
