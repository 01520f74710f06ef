#include "net/policy.h"

#include "base/text.h"
#include "net/address.h"

enum {
    LABEL_MAX = 63,
    ITEM_MAX = 1024, /* as typed; what is longer is not quoted back */
};

static const char *const mode_names[] = {"", "internet", "offline", "allowlist", NULL};

/* Gives the one spelling of a list's item, or fails with what is wrong with it. */
typedef char *Normalizer(const char *item, GError **error);

void network_policy_clear(NetworkPolicy *policy)
{
    g_strfreev(policy->allowed_hosts);
    g_strfreev(policy->allow_cidrs);
    *policy = (NetworkPolicy){0};
}

NetworkPolicy network_policy_copy(const NetworkPolicy *policy)
{
    return (NetworkPolicy){policy->mode, g_strdupv(policy->allowed_hosts),
                           g_strdupv(policy->allow_cidrs)};
}

/* Names the things that people give in place of a host. */
static const char *host_mistake(const char *host)
{
    Range range;
    if (strstr(host, "://"))
        return "is a URL; give its host alone, such as \"example.org\"";
    if (strchr(host, ':') != strrchr(host, ':'))
        return "is an IPv6 address, and sandboxes have IPv4 only";
    if (strchr(host, ':'))
        return "has a port; give the host alone, which opens all its ports";
    if (strchr(host, '/'))
        return range_parse(host, &range) ? "is a range of addresses; put it in allow_cidrs"
                                         : "has a path; give the host alone";
    if (g_str_equal(host, "*"))
        return "stands for every host; use the mode \"internet\" for that";
    if (strchr(g_str_has_prefix(host, "*.") ? host + 2 : host, '*'))
        return "has a misplaced wildcard; one can only stand first, as in \"*.example.org\"";
    if (*host == '.')
        return "starts with a dot; write \"*.example.org\" for the names below a domain";
    if (g_strv_contains(mode_names + 1, host))
        return "is a mode, and cannot stand in a list of hosts";
    if (g_str_equal(host, "localhost"))
        return "is the sandbox itself; 127.0.0.1 in allow_cidrs opens the host's loopback";
    return strchr(host, '.') ? NULL : "is not a full host name such as \"example.org\"";
}

static const char *name_mistake(const char *name)
{
    if (!name || strlen(name) > NETWORK_NAME_MAX)
        return "is too long for a host name, or has a letter that none can hold";
    g_auto(GStrv) labels = g_strsplit(g_str_has_prefix(name, "*.") ? name + 2 : name, ".", -1);
    if (!*labels)
        return "needs a domain after its wildcard, as in \"*.example.org\"";
    for (char **label = labels; *label; label++) {
        size_t length = strlen(*label);
        if (length == 0 || length > LABEL_MAX)
            return "needs 1 to 63 characters between its dots";
        if (strspn(*label, G_CSET_a_2_z G_CSET_DIGITS "-_") != length)
            return "is not a host name, which holds only letters, digits, hyphens and dots";
        if (!label[1] && strspn(*label, G_CSET_DIGITS) == length)
            return "is not an IPv4 address, which is four numbers from 0 to 255";
    }
    return NULL;
}

static char *normalize_host(const char *item, GError **error)
{
    g_autofree char *host = g_ascii_strdown(item, -1);
    if (host[1] && g_str_has_suffix(host, "."))
        host[strlen(host) - 1] = '\0';
    uint32_t address;
    if (address_parse(host, &address))
        return address_is_public(address)
                   ? g_steal_pointer(&host)
                   : fail_null(error, ERROR_INVALID,
                               "%s is not a public address; put it in allow_cidrs", host);
    g_autofree char *name = g_hostname_to_ascii(host);
    const char *mistake = host_mistake(host) ?: name_mistake(name);
    return mistake ? fail_null(error, ERROR_INVALID, "\"%s\" %s", item, mistake)
                   : g_steal_pointer(&name);
}

static char *normalize_cidr(const char *item, GError **error)
{
    Range range;
    if (strchr(item, ':') != strrchr(item, ':'))
        return fail_null(error, ERROR_INVALID, "\"%s\" is IPv6, and sandboxes have IPv4 only",
                         item);
    if (!range_parse(item, &range))
        return fail_null(error, ERROR_INVALID,
                         "\"%s\" is not an IPv4 address, or a range such as \"192.168.1.0/24\"",
                         item);
    uint32_t first = range_first(range);
    g_autofree char *cidr = g_strdup_printf("%u.%u.%u.%u/%u", first >> 24, first >> 16 & 255,
                                            first >> 8 & 255, first & 255, range.bits);
    if (first != range.address)
        return fail_null(error, ERROR_INVALID,
                         "\"%s\" does not start its range; write \"%s\" for the whole range, or "
                         "the address alone",
                         item, cidr);
    return g_steal_pointer(&cidr);
}

/* Adds the items of a string, which commas or white space divide. */
static bool add_items(GPtrArray *list, const char *text, Normalizer *normalize, unsigned max,
                      GError **error)
{
    static const char separators[] = ", \t\r\n";
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        if (length > ITEM_MAX)
            return fail(error, ERROR_INVALID, "an item of %zu characters is too long", length);
        g_autofree char *item = g_strndup(text, length);
        g_autofree char *normal = normalize(item, error);
        if (!normal)
            return false;
        if (!g_ptr_array_find_with_equal_func(list, normal, g_str_equal, NULL))
            g_ptr_array_add(list, g_steal_pointer(&normal));
        if (list->len > max)
            return fail(error, ERROR_INVALID, "more than %u items, which is the limit", max);
        text += length;
    }
    return true;
}

/* From a list of strings, or from one. */
static bool read_items(json_t *value, Normalizer *normalize, unsigned max, char ***items,
                       GError **error)
{
    json_auto_t *array = json_is_string(value) ? json_pack("[O]", value) : json_incref(value);
    g_auto(GStrv) texts = NULL;
    if (!read_strings(NULL, array, &texts, error))
        return false;
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func(g_free);
    for (char **text = texts; *text; text++)
        if (!add_items(list, *text, normalize, max, error))
            return false;
    g_ptr_array_add(list, NULL);
    *items = (char **)g_ptr_array_steal(list, NULL);
    return true;
}

static bool read_hosts(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
                       GError **error)
{
    return read_items(value, normalize_host, NETWORK_HOSTS_MAX, member, error);
}

static bool read_cidrs(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
                       GError **error)
{
    return read_items(value, normalize_cidr, NETWORK_CIDRS_MAX, member, error);
}

static bool read_mode(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    g_autofree char *text = NULL;
    if (!read_string(NULL, value, &text, error))
        return false;
    g_strstrip(text);
    for (NetworkMode mode = NETWORK_INTERNET; mode_names[mode]; mode++) {
        if (g_ascii_strcasecmp(text, mode_names[mode]) == 0) {
            *(NetworkMode *)member = mode;
            return true;
        }
    }
    g_autofree char *suggestion = text_suggestion(text, mode_names + 1);
    return fail(error, ERROR_INVALID,
                "\"%.80s\" is not internet, offline or an allowlist of hosts such as "
                "\"example.org,*.example.com\"%s",
                text, suggestion);
}

static bool read_table(json_t *value, NetworkPolicy *policy, GError **error)
{
    static const Field fields[] = {
        FIELD(NetworkPolicy, mode, read_mode),
        FIELD(NetworkPolicy, allowed_hosts, read_hosts),
        FIELD(NetworkPolicy, allow_cidrs, read_cidrs),
        {0},
    };
    if (!fields_read(fields, value, policy, error))
        return false;
    if (policy->mode == NETWORK_UNSET)
        policy->mode = policy->allowed_hosts ? NETWORK_ALLOWLIST : NETWORK_INTERNET;
    if (policy->mode != NETWORK_ALLOWLIST && policy->allowed_hosts && *policy->allowed_hosts)
        return fail(error, ERROR_INVALID,
                    "allowed_hosts contradicts the mode \"%s\"; remove it, or use \"allowlist\"",
                    mode_names[policy->mode]);
    if (policy->mode == NETWORK_OFFLINE && policy->allow_cidrs && *policy->allow_cidrs)
        return fail(error, ERROR_INVALID,
                    "allow_cidrs contradicts the mode \"offline\"; remove it, or use \"allowlist\" "
                    "to open those ranges alone");
    return true;
}

bool read_network_policy(const Field *field, json_t *value, void *member, GError **error)
{
    NetworkPolicy *policy = member;
    network_policy_clear(policy);
    if (json_is_object(value))
        return read_table(value, policy, error);
    if (!json_is_string(value) && !json_is_array(value))
        return fail_type("\"internet\", \"offline\", a list of hosts or a table", value, error);
    /* A host has a dot, so a word without one is a mode, however it is spelt. */
    if (json_is_string(value) && !strpbrk(json_string_value(value), ".,:*"))
        return read_mode(field, value, &policy->mode, error);
    policy->mode = NETWORK_ALLOWLIST;
    return read_hosts(field, value, &policy->allowed_hosts, error);
}

json_t *network_policy_to_json(const NetworkPolicy *policy)
{
    return json_pack("{s:s, s:o, s:o}", "mode", mode_names[policy->mode], "allowed_hosts",
                     json_from_strings(policy->allowed_hosts), "allow_cidrs",
                     json_from_strings(policy->allow_cidrs));
}
