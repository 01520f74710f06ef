#include "guest/requests.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "guest/files.h"
#include "guest/grep.h"
#include "guest/port.h"
#include "wire/fd.h"

static void answer(Client *client, bool done, const char *what)
{
    if (done)
        frame_put(&client->reply, MESSAGE_OK, NULL, 0);
    else
        put_failure(&client->reply, errno, "cannot %s: %s", what, strerror(errno));
}

static void start_command(Guest *guest, Client *client, const Frame *frame)
{
    Command **last = &guest->commands;
    while (*last)
        last = &(*last)->next;
    *last = command_start(&guest->spawner, frame->payload, ++guest->last_id);
    client->command = *last;
    if (!*last)
        answer(client, false, "start the command");
}

static bool is_listed(const Command *command)
{
    return !command->forgotten && (command->report.pid || command->state != COMMAND_ENDED);
}

/* On failure the client has its answer. */
static Command *find_command(const Guest *guest, Client *client, const char *name)
{
    for (Command *command = guest->commands; command && *name; command = command->next) {
        char id[16];
        snprintf(id, sizeof id, "%u", command->report.id);
        if (is_listed(command) && (!strcmp(name, id) || !strcmp(name, command->report.service)))
            return command;
    }
    put_failure(&client->reply, ESRCH, "the sandbox has no command or service \"%s\"", name);
    return NULL;
}

static uint64_t position_of(const Command *command, AttachFrom from)
{
    const Output *output = &command->output;
    if (from == ATTACH_NEW)
        return output_end(output);
    return from == ATTACH_UNREAD && command->unread > output->start ? command->unread
                                                                    : output->start;
}

static void send_kept(Client *client, Command *command, AttachFrom from)
{
    static const char gap[] = "[hutch: earlier output was dropped before it was read]\n";
    Reader kept = output_from(&command->output, position_of(command, from));
    record_put(&client->reply, MESSAGE_STARTED, process_report_members, &command->report);
    if (from == ATTACH_UNREAD) {
        if (command->unread < command->output.start)
            frame_put(&client->reply, MESSAGE_STDERR, gap, sizeof gap - 1);
        command->unread = output_end(&command->output);
    }
    buffer_put(&client->reply, kept.data, kept.left);
    frame_put(&client->reply, MESSAGE_END, NULL, 0);
}

static void attach(Guest *guest, Client *client, const ProcessRequest *request)
{
    Command *command = find_command(guest, client, request->process);
    if (!command)
        return;
    if (!(command->report.flags & EXEC_BACKGROUND)) {
        put_failure(&client->reply, EBUSY, "command %u was not started in the background",
                    command->report.id);
    } else if (request->first) {
        client->command = command;
        client->position = position_of(command, request->second);
    } else {
        send_kept(client, command, request->second);
    }
}

static void send_signal(Guest *guest, Client *client, const ProcessRequest *request)
{
    Command *command = find_command(guest, client, request->process);
    if (command)
        answer(client, command_signal(command, (int)request->first), "send the signal");
}

static void resize(Guest *guest, Client *client, const ProcessRequest *request)
{
    const Command *command = find_command(guest, client, request->process);
    if (command && !command_resize(command, request->first, request->second))
        put_failure(&client->reply, EINVAL, "command %u has no terminal", command->report.id);
    else if (command)
        answer(client, true, NULL);
}

static void list_processes(Guest *guest, Client *client, const ProcessRequest *request)
{
    const Command *only = *request->process ? find_command(guest, client, request->process) : NULL;
    if (*request->process && !only)
        return;
    for (const Command *command = guest->commands; command; command = command->next)
        if (only ? command == only : is_listed(command))
            record_put(&client->reply, MESSAGE_PROCESS, process_report_members, &command->report);
    frame_put(&client->reply, MESSAGE_END, NULL, 0);
}

/* For a host with no freezer. From anyone but PID 1, this signal would reach the host's own. */
static void freeze(Guest *guest, Client *client, const ProcessRequest *request)
{
    int number = request->first ? SIGSTOP : SIGCONT;
    answer(client,
           guest->setting->is_init ? kill(-1, number) == 0 || errno == ESRCH : fail_with(ENOTSUP),
           "signal the sandbox's processes");
}

static void hand_to_worker(Guest *guest, Client *client, const Frame *frame)
{
    /* Whoever can connect to a forward must not be able to leave no room for a command. */
    unsigned pids = guest->setting->pids;
    if (frame->type == REQUEST_CONNECT && pids &&
        guest->spawner.children.helpers.length / sizeof(pid_t) >= pids / 2) {
        put_failure(&client->reply, EAGAIN, "the sandbox has too many forwarded connections");
        return;
    }
    pid_t pid = children_fork(&guest->spawner.children, &client->channel.fd, 1);
    if (pid == 0) {
        prctl(PR_SET_NAME, "hutch-worker");
        client->channel.wait = WAIT_FOREVER;
        if (frame->type == REQUEST_CONNECT)
            serve_port(&client->channel, frame);
        else if (frame->type == REQUEST_SEARCH)
            serve_search(guest->setting, &client->channel, frame);
        else
            serve_file(guest->setting, &client->channel, frame);
        _exit(EXIT_SUCCESS);
    }
    if (pid < 0)
        answer(client, false, "start another process in the sandbox");
    client->finished = pid > 0;
}

void serve_request(Guest *guest, Client *client, const Frame *frame)
{
    static void (*const about_processes[])(Guest *, Client *, const ProcessRequest *) = {
        [REQUEST_ATTACH] = attach, [REQUEST_SIGNAL] = send_signal,       [REQUEST_RESIZE] = resize,
        [REQUEST_FREEZE] = freeze, [REQUEST_PROCESSES] = list_processes,
    };
    ProcessRequest request;
    if (guest->setting->fence_size &&
        (frame->type == REQUEST_EXEC || frame->type == REQUEST_CONNECT))
        put_failure(
            &client->reply, EPERM,
            "this sandbox is a non-admin's folders on the host: it runs no command, and has no ports");
    else if (frame->type == REQUEST_EXEC)
        start_command(guest, client, frame);
    else if (frame->type >= COUNT(about_processes) || !about_processes[frame->type])
        hand_to_worker(guest, client, frame);
    else if (record_get(frame->payload, process_request_members, &request))
        about_processes[frame->type](guest, client, &request);
    else
        answer(client, false, "read the request");
}
