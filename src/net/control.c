#include "net/control.h"

#include <net/if.h>

#include "wire/fd.h"

/* hutch-net cannot look up an interface, so "fe80::1%eth0" travels as "fe80::1%2". */
static char *with_numeric_scope(const char *resolver)
{
    const char *scope = strchr(resolver, '%');
    unsigned index = scope ? if_nametoindex(scope + 1) : 0;
    return index ? g_strdup_printf("%.*s%%%u", (int)(scope - resolver), resolver, index)
                 : g_strdup(resolver);
}

bool net_attach(int control, const NetLink *link, int tap)
{
    g_autoptr(GPtrArray) resolvers = g_ptr_array_new_with_free_func(g_free);
    for (char *const *resolver = link->resolvers; resolver && *resolver; resolver++)
        g_ptr_array_add(resolvers, with_numeric_scope(*resolver));
    g_ptr_array_add(resolvers, NULL);

    auto_buffer frame = {0};
    size_t mark = frame_begin(&frame, NET_ATTACH);
    buffer_put_string(&frame, link->id);
    buffer_put_u32(&frame, link->policy->mode);
    buffer_put_strv(&frame, link->policy->allowed_hosts);
    buffer_put_strv(&frame, link->policy->allow_cidrs);
    buffer_put_strv(&frame, link->proxies);
    buffer_put_strv(&frame, (char **)resolvers->pdata);
    frame_end(&frame, mark);
    return packet_send(control, &frame, tap);
}

bool net_detach(int control, const char *id)
{
    auto_buffer frame = {0};
    size_t mark = frame_begin(&frame, NET_DETACH);
    buffer_put_string(&frame, id);
    frame_end(&frame, mark);
    return packet_send(control, &frame, -1);
}
