#include "control/vr/program/probe.h"

#include "control/desktop/program/server.h"
#include "control/vr/protocol.h"

const char *probe_frame(bool needs_content)
{
    auto_channel headset = {server_dial(VR_PORT), wait_at_most(WAIT_FOREVER, PATIENCE_MS)};
    auto_buffer request = {0};
    record_put(&request, VR_STEP, look_members, &(Look){.format = FORMAT_NONE});
    Frame frame;
    Sight sight;
    if (headset.fd < 0 || !channel_send(&headset, &request) || !channel_receive(&headset, &frame) ||
        frame.type != VR_SIGHT || !record_get(frame.payload, sight_members, &sight))
        return "the headset does not answer";
    if (sight.kind != SIGHT_FRAME)
        return "no OpenXR program has shown a frame";
    return needs_content && sight.is_blank ? "its frames are blank; see wait_for_content" : NULL;
}
