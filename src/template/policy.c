#include "template/policy.h"

const Field policy_fields[] = {FIELD(Policy, containers, read_bool), {0}};

json_t *policy_to_json(Policy policy)
{
    return json_pack("{s:b}", "containers", policy.containers);
}
