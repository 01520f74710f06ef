#include "config/resources.h"

bool read_limit_policy(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
                       GError **error)
{
    static const char *const names[] = {"strict", "best-effort", NULL};
    int index = 0;
    bool known = read_choice(&(Field){.choices = names}, value, &index, error);
    *(LimitPolicy *)member = LIMITS_STRICT + index;
    return known;
}

void resources_apply(Resources *own, const Resources *given)
{
    own->cpu = given->cpu > 0 ? given->cpu : own->cpu;
    own->memory = given->memory ? given->memory : own->memory;
    own->disk = given->disk ? given->disk : own->disk;
    own->pids = given->pids ? given->pids : own->pids;
    own->gpu = given->gpu.need != GPU_UNSET ? given->gpu : own->gpu;
    if (given->network.mode != NETWORK_UNSET) {
        network_policy_clear(&own->network);
        own->network = network_policy_copy(&given->network);
    }
}
