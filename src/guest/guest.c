#include "guest/guest.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "guest/client.h"
#include "guest/watchdog.h"
#include "wire/fd.h"

enum {
    BACKLOG_MAX = 256 << 10, /* output that a client may lag by before the command must wait */
    KEPT_OUTPUT = 1 << 20,   /* of a background command */
    KEPT_COMMANDS = 32,      /* background ones that have ended, beside services */
    KEPT_IN_ALL = 4 << 20,   /* of their output: it counts toward the memory limit */
    SHORTAGE_MS = 20,
};

/* Where the slowest client of a command has got to; UINT64_MAX if it has none. */
static uint64_t slowest_position(const Guest *guest, const Command *command)
{
    uint64_t position = UINT64_MAX;
    for (const Client *client = guest->clients; client; client = client->next)
        if (client->command == command)
            position = MIN(position, client->position);
    return position;
}

static struct pollfd *add_waits(Buffer *waits, size_t count)
{
    uint8_t *place = buffer_reserve(waits, count * sizeof(struct pollfd));
    if (place)
        waits->length += count * sizeof(struct pollfd);
    return (struct pollfd *)place;
}

/* Fills `waits` with the listener, the signals, each command and each client, in that order. */
static int64_t plan_waits(const Guest *guest, Buffer *waits)
{
    size_t count = 2;
    for (const Command *command = guest->commands; command; command = command->next)
        count += COMMAND_POLL_COUNT;
    for (const Client *client = guest->clients; client; client = client->next)
        count++;
    waits->length = 0;
    struct pollfd *wait = add_waits(waits, count);
    if (!wait)
        return 0;

    int64_t deadline = MIN(watchdog_deadline(guest), guest->spawner.spare_until);
    *wait++ = (struct pollfd){guest->listener, POLLIN};
    *wait++ = (struct pollfd){guest->signals, POLLIN};
    for (const Command *command = guest->commands; command; command = command->next) {
        uint64_t end = output_end(&command->output);
        bool congested = end - MIN(slowest_position(guest, command), end) >= BACKLOG_MAX;
        int64_t due = command_poll(command, congested, wait);
        deadline = MIN(deadline, due);
        wait += COMMAND_POLL_COUNT;
    }
    for (const Client *client = guest->clients; client; client = client->next)
        *wait++ = client_poll(client);
    return deadline;
}

static void reap(Guest *guest)
{
    struct signalfd_siginfo signals[2] = {0};
    if (read(guest->signals, signals, sizeof signals) < 0)
        return;
    guest->ending = signals[0].ssi_signo == SIGTERM || signals[1].ssi_signo == SIGTERM;
    for (pid_t pid; (pid = children_reap(&guest->spawner.children));) {
        if (guest->spawner.spare.pid == pid)
            spawner_dismiss(&guest->spawner);
        for (Command *command = guest->commands; command; command = command->next)
            if (command->ends.reaper.pid == pid)
                command->ends.reaper.pid = 0;
    }
    if (guest->spawner.children.strays)
        children_kill_strays(&guest->spawner.children);
}

/* A sandbox's workload can reach the socket too. Only a peer outside has no pid here. */
static bool is_from_outside(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == 0;
}

static void accept_client(Guest *guest)
{
    auto_fd fd = accept4(guest->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 && errno != EAGAIN)
        wait_sleep(WAIT_FOREVER, SHORTAGE_MS);
    if (fd < 0 || (guest->setting->is_init && !is_from_outside(fd)))
        return;
    Client *client = malloc(sizeof *client);
    if (!client)
        return;
    *client = (Client){.next = guest->clients, .channel.fd = fd_steal(&fd)};
    guest->clients = client;
    client_read(guest, client, POLLIN);
}

static void flush_clients(Guest *guest)
{
    for (Client **link = &guest->clients; *link;) {
        Client *client = *link;
        client_write(client);
        if (client->finished) {
            *link = client->next;
            client_free(client);
        } else {
            link = &client->next;
        }
    }
}

static bool is_history(const Command *command)
{
    return command->state == COMMAND_ENDED && !command->forgotten && !*command->report.service;
}

static bool is_kept(const Command *command)
{
    return is_history(command) && (command->report.flags & EXEC_BACKGROUND);
}

static void forget_oldest(const Guest *guest)
{
    unsigned count = 0;
    size_t size = 0;
    for (const Command *command = guest->commands; command; command = command->next) {
        count += is_kept(command);
        size += is_kept(command) ? command->output.frames.length : 0;
    }
    for (Command *command = guest->commands; command; command = command->next) {
        if (is_kept(command) && (count > KEPT_COMMANDS || (size > KEPT_IN_ALL && count > 1))) {
            command->forgotten = true;
            count--;
            size -= command->output.frames.length;
        }
    }
}

static void tidy_commands(Guest *guest)
{
    forget_oldest(guest);
    for (Command **link = &guest->commands; *link;) {
        Command *command = *link;
        bool background = command->report.flags & EXEC_BACKGROUND;
        uint64_t position = slowest_position(guest, command);
        command->forgotten |= is_history(command) && !background && position == UINT64_MAX;
        output_trim(&command->output, position,
                    background && !command->forgotten ? KEPT_OUTPUT : 0);
        if (command->forgotten && position == UINT64_MAX && command_is_spent(command)) {
            *link = command->next;
            command_free(command);
        } else {
            link = &command->next;
        }
    }
}

static void advance(Guest *guest, const struct pollfd *waits)
{
    const struct pollfd *wait = waits + 2;
    if (waits[1].revents)
        reap(guest);
    watchdog_advance(guest);
    if (now_ms() >= guest->spawner.spare_until)
        spawner_dismiss(&guest->spawner);
    for (Command *command = guest->commands; command; command = command->next) {
        command_advance(command, &guest->spawner, wait);
        wait += COMMAND_POLL_COUNT;
    }
    for (Client *client = guest->clients; client; client = client->next)
        client_read(guest, client, (wait++)->revents);
    if (waits[0].revents)
        accept_client(guest);
    flush_clients(guest);
    tidy_commands(guest);
}

void guest_serve(Guest *guest)
{
    if (guest->setting->is_init)
        spawner_prepare(&guest->spawner);
    for (auto_buffer waits = {0}; !guest->ending;) {
        int64_t deadline = plan_waits(guest, &waits);
        struct pollfd *list = (struct pollfd *)waits.data;
        if (!waits.failed && poll(list, waits.length / sizeof *list, poll_timeout(deadline)) >= 0) {
            advance(guest, list);
        } else if (errno == ENOMEM) {
            buffer_clear(&waits);
            wait_sleep(WAIT_FOREVER, SHORTAGE_MS);
        } else if (errno != EINTR) {
            return;
        }
    }
}
