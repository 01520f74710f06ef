#include "net/policy.h"

#include "base/text.h"

static const char *const mode_names[] = {"", "internet", "offline", "allowlist", NULL};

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

static bool read_mode(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    int index = 0;
    if (!read_choice(&(Field){.choices = mode_names + 1}, value, &index, error))
        return false;
    *(NetworkMode *)member = index + 1;
    return true;
}

bool read_network_policy(const Field *field, json_t *value, void *member, GError **error)
{
    static const Field fields[] = {
        FIELD(NetworkPolicy, mode, read_mode),
        FIELD(NetworkPolicy, allowed_hosts, read_strings),
        FIELD(NetworkPolicy, allow_cidrs, read_strings),
        {0},
    };
    NetworkPolicy *policy = member;
    network_policy_clear(policy);
    if (json_is_string(value))
        return read_mode(field, value, &policy->mode, error);
    policy->mode = NETWORK_INTERNET;
    return fields_read(fields, value, policy, error);
}

json_t *network_policy_to_json(const NetworkPolicy *policy)
{
    return json_pack("{s:s, s:o, s:o}", "mode", mode_names[policy->mode], "allowed_hosts",
                     json_from_strings(policy->allowed_hosts), "allow_cidrs",
                     json_from_strings(policy->allow_cidrs));
}
