#include "launcher/worker.h"

#include "wire/fd.h"

bool answer_done(int socket, int brought, uint64_t size, GError **error)
{
    auto_buffer frame = {0};
    size_t mark = frame_begin(&frame, ANSWER_DONE);
    buffer_put_u64(&frame, size);
    frame_end(&frame, mark);
    return packet_send(socket, &frame, brought) || fail_errno(error, "cannot answer hutchd");
}

void answer_failed(int socket, const GError *error)
{
    auto_buffer frame = {0};
    size_t mark = frame_begin(&frame, ANSWER_FAILED);
    buffer_put_u32(&frame, error_kind(error));
    buffer_put_string(&frame, error->message);
    frame_end(&frame, mark);
    packet_send(socket, &frame, -1);
}
