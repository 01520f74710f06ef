#include "sandbox/execution.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "sandbox/internal.h"
#include "wire/fd.h"

struct Execution {
    Conversation *guest;
    Process *process;
    Buffer outgoing;
    uint64_t fed;
};

void execution_free(Execution *execution)
{
    if (!execution)
        return;
    conversation_free(execution->guest);
    process_free(execution->process);
    buffer_clear(&execution->outgoing);
    g_free(execution);
}

/* Takes over `guest`, which is NULL if it could not be opened. */
static Execution *await_start(Conversation *guest, GError **error)
{
    g_autoptr(Execution) execution = g_new0(Execution, 1);
    execution->guest = guest;
    Frame frame;
    if (!guest || !conversation_expect(guest, MESSAGE_STARTED, &frame, error) ||
        !(execution->process = process_from_report(guest->sandbox, frame.payload, false, error)))
        return NULL;
    return g_steal_pointer(&execution);
}

Execution *execution_start(Sandbox *sandbox, const Command *command, Wait wait, GError **error)
{
    return await_start(command_send(sandbox, command, wait, error), error);
}

Execution *execution_attach(Sandbox *sandbox, const char *process, bool follow, Wait wait,
                            GError **error)
{
    return execution_attach_from(sandbox, process, follow, ATTACH_KEPT, wait, error);
}

Execution *execution_attach_from(Sandbox *sandbox, const char *process, bool follow,
                                 AttachFrom from, Wait wait, GError **error)
{
    ProcessRequest request = {process, follow, from};
    return await_start(
        conversation_open(sandbox, REQUEST_ATTACH, process_request_members, &request, wait, error),
        error);
}

const Process *execution_process(const Execution *execution)
{
    return execution->process;
}

struct pollfd execution_interest(const Execution *execution, bool wants_output)
{
    short events = (wants_output ? POLLIN : 0) | (execution->outgoing.length ? POLLOUT : 0);
    return (struct pollfd){events ? execution->guest->channel.fd : -1, events};
}

bool execution_is_hungry(Execution *execution)
{
    Buffer *outgoing = &execution->outgoing;
    ssize_t put = outgoing->length
                      ? write(execution->guest->channel.fd, outgoing->data, outgoing->length)
                      : 0;
    /* A guest that has hung up takes no more. Its last events are still to be read. */
    buffer_consume(outgoing, put >= 0 ? (size_t)put : errno == EAGAIN ? 0 : outgoing->length);
    return outgoing->length == 0;
}

/* Only what the socket has no room for is copied. */
static void feed_frame(Execution *execution, Reader body)
{
    Buffer *outgoing = &execution->outgoing;
    FrameHeader header = frame_header(MESSAGE_DATA, body.left);
    Reader head = {header.bytes, sizeof header};
    if (!outgoing->length)
        fd_write_some(execution->guest->channel.fd, &head, &body);
    buffer_put(outgoing, head.data, head.left);
    buffer_put(outgoing, body.data, body.left);
}

void execution_feed(Execution *execution, const void *data, size_t size)
{
    if (is_becoming_large(execution->fed, size))
        socket_widen(execution->guest->channel.fd);
    execution->fed += size;
    for (size_t done = 0; done < size; done += CHUNK_SIZE)
        feed_frame(execution, (Reader){(const uint8_t *)data + done, MIN(size - done, CHUNK_SIZE)});
}

void execution_end_input(Execution *execution)
{
    frame_put(&execution->outgoing, MESSAGE_END, NULL, 0);
}

static bool take_exit(Execution *execution, Reader report, GError **error)
{
    const Conversation *guest = execution->guest;
    Process *ended =
        process_from_report(guest->sandbox, report, guest->request == REQUEST_EXEC, error);
    if (!ended)
        return false;
    process_free(execution->process);
    execution->process = ended;
    if (!ended->ended)
        return fail_protocol(error);
    const Store *store = guest->sandbox->registry->store;
    if (ended->exit.returncode == 0 || guest->request != REQUEST_EXEC || !store_is_full(store))
        return true;
    return fail(error, ERROR_DISK_FULL,
                "the command failed with status %d while the disk of %s is full; free some space, "
                "perhaps with `hutch gc`",
                ended->exit.returncode, store->home);
}

bool execution_next(Execution *execution, Event *event, GError **error)
{
    Frame frame;
    if (!conversation_poll(execution->guest, &frame, error))
        return false;
    switch (frame.type) {
    case 0:
        *event = (Event){EVENT_NONE};
        return true;
    case MESSAGE_STDOUT:
    case MESSAGE_STDERR:
        *event = (Event){frame.type == MESSAGE_STDOUT ? EVENT_STDOUT : EVENT_STDERR, frame.payload};
        return true;
    case MESSAGE_END:
        *event = (Event){EVENT_END};
        return execution->guest->request == REQUEST_ATTACH || fail_protocol(error);
    case MESSAGE_EXITED:
        *event = (Event){EVENT_EXIT};
        return take_exit(execution, frame.payload, error);
    default:
        return fail_protocol(error);
    }
}

size_t execution_splice(Execution *execution, int pipe)
{
    return channel_splice(&execution->guest->channel, MESSAGE_STDOUT, pipe);
}

bool execution_finish(Execution *execution, Reader input, OutputHandler *handler, void *context,
                      GError **error)
{
    const Channel *channel = &execution->guest->channel;
    if (execution->guest->request == REQUEST_EXEC && (input.data || execution->process->pty)) {
        execution_feed(execution, input.data, input.left);
        execution_end_input(execution);
    }
    for (Event event = {0}; execution_next(execution, &event, error);) {
        if (event.type >= EVENT_EXIT)
            return true;
        if (event.type != EVENT_NONE && handler)
            handler(context, event.type, event.data);
        /* A guest that never pauses must not outrun the deadline, or a caller's hang-up. */
        short events = POLLIN | (execution_is_hungry(execution) ? 0 : POLLOUT);
        if (!(event.type == EVENT_NONE ? wait_for(channel->wait, channel->fd, events)
                                       : wait_sleep(channel->wait, 0)))
            return fail_errno(error, "the command's end was not seen");
    }
    return false;
}

void execution_kill(Execution *execution)
{
    g_autofree char *id = g_strdup_printf("%u", execution->process->id);
    process_signal(execution->guest->sandbox, id, SIGKILL, execution->guest->channel.wait, NULL);
}
