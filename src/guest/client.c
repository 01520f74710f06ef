#include "guest/client.h"

#include <errno.h>
#include <stdlib.h>

#include "guest/requests.h"
#include "wire/fd.h"

static Reader owed_output(const Client *client)
{
    if (!client->command || !client->greeted)
        return (Reader){0};
    return output_from(&client->command->output, client->position);
}

static bool wants_input(const Client *client)
{
    return !client->served || (client->command && command_is_hungry(client->command));
}

struct pollfd client_poll(const Client *client)
{
    bool owed = client->reply.length || owed_output(client).left;
    return (struct pollfd){client->channel.fd,
                           (wants_input(client) ? POLLIN : 0) | (owed ? POLLOUT : 0)};
}

void client_read(Guest *guest, Client *client, short events)
{
    Frame frame;
    /* Frames may be waiting in the channel from a time when stdin was full. */
    bool news = events || channel_unread(&client->channel).left;
    while (news && !client->finished && wants_input(client)) {
        if (client->served && command_splice(client->command, &client->channel))
            continue;
        if (!channel_try_receive(&client->channel, &frame)) {
            client->finished = errno != EAGAIN;
            return;
        }
        if (!client->served) {
            client->served = true;
            serve_request(guest, client, &frame);
        } else if (frame.type == MESSAGE_END || frame.payload.left) {
            command_feed(client->command, frame.payload);
        }
    }
    client->finished |= (events & (POLLHUP | POLLERR)) != 0;
}

static void greet(Client *client)
{
    const Command *command = client->command;
    if (!command || client->greeted || command->state == COMMAND_STARTING)
        return;
    client->greeted = true;
    if (command->failure.length && !command->report.pid) {
        buffer_put(&client->reply, command->failure.data, command->failure.length);
        client->command = NULL;
    } else {
        record_put(&client->reply, MESSAGE_STARTED, process_report_members, &command->report);
    }
}

void client_write(Client *client)
{
    greet(client);
    Buffer *reply = &client->reply;
    Reader output = owed_output(client);
    if (client->finished || !client->served)
        return;
    if (reply->length || output.left) {
        Reader head = {reply->data, reply->length};
        size_t owed = output.left;
        if (!fd_write_some(client->channel.fd, &head, &output)) {
            client->finished = errno != EAGAIN;
            return;
        }
        buffer_consume(reply, reply->length - head.left);
        if (is_becoming_large(client->position, owed - output.left))
            socket_widen(client->channel.fd);
        client->position += owed - output.left;
    }
    bool expects_more = client->command && client->command->state != COMMAND_ENDED;
    client->finished = !expects_more && !reply->length && !owed_output(client).left;
}

void client_free(Client *client)
{
    Command *command = client->command;
    if (command && command->state != COMMAND_ENDED && !(command->report.flags & EXEC_BACKGROUND))
        command_kill(command, PROCESS_KILLED);
    channel_close(&client->channel);
    buffer_clear(&client->reply);
    free(client);
}
