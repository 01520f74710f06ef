/* The process that starts a command, and inherits its orphans. It reports on a SOCK_SEQPACKET
 * socket: STARTED or FAILED, then EXITED. It takes another command once none of the last is left,
 * and exits when the guest hangs up. */
#pragma once

#include "guest/setting.h"
#include "wire/protocol.h"

typedef struct {
    uint32_t value;   /* the pid, or the wait status */
    uint32_t is_free; /* with EXITED: the command left nothing running */
} ReaperReport;

extern const Member reaper_report_members[];

/* With no `request`, it starts out free. */
_Noreturn void reaper_run(int socket, const ExecRequest *request, const int stdio[3],
                          const Setting *setting);

/* The guest's side: gives a free reaper the bytes of an ExecRequest. Fails past PACKET_MAX. */
bool reaper_assign(int socket, Reader request, const int stdio[3]);
