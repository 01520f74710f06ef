#include "guest/command.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "guest/reaper.h"
#include "wire/fd.h"

enum {
    ARGV_REPORT_MAX = 4096,
    PIPE_SIZE_MAX = 1 << 20,
    DYING_MS = 2000, /* a process that is stuck in the kernel does not hold the answer up */
    REST_MIN_MS = 100,
    REST_MAX_MS = 10000,
};

static void drop_input(Command *command)
{
    command->unwritten = (Reader){0};
    buffer_clear(&command->input);
}

static void end(Command *command)
{
    command->state = COMMAND_ENDED;
    command->deadline = NO_DEADLINE;
    command->report.flags |= PROCESS_ENDED;
    command->report.duration = now_ms() - command->started_at;
    record_put(&command->output.frames, MESSAGE_EXITED, process_report_members, &command->report);
    fd_close(&command->ends.reaper.socket);
    fd_close(&command->ends.input);
    drop_input(command);
}

static void end_unstarted(Command *command)
{
    command->report.status = W_EXITCODE(126, 0);
    end(command);
}

static Reader bytes_of_request(const Command *command)
{
    return (Reader){command->request_bytes.data, command->request_bytes.length};
}

static void launch(Command *command, Spawner *spawner)
{
    command->started_at = now_ms();
    if (!spawn(spawner, &command->request, bytes_of_request(command), &command->ends)) {
        put_failure(&command->failure, errno, "the sandbox cannot start another process: %s",
                    strerror(errno));
        end_unstarted(command);
        return;
    }
    command->state = COMMAND_STARTING;
    int64_t timeout = (int64_t)command->request.timeout;
    command->deadline = timeout ? command->started_at + timeout : NO_DEADLINE;
}

/* A list whose strings follow it in the same allocation. */
static char **abridge(char *const *argv)
{
    size_t count = 0;
    size_t size = 0;
    for (; argv[count] && size < ARGV_REPORT_MAX; count++)
        size += strlen(argv[count]) + 1;
    size_t left = MIN(size, ARGV_REPORT_MAX);
    char **list = calloc(1, (count + 1) * sizeof *list + left + 1);
    char *text = list ? (char *)(list + count + 1) : NULL;
    for (size_t i = 0; list && i < count; i++) {
        size_t length = MIN(strlen(argv[i]) + 1, left);
        list[i] = memcpy(text, argv[i], length);
        text += length;
        left -= length;
    }
    return list;
}

Command *command_start(Spawner *spawner, Reader request, uint32_t id)
{
    Command *command = malloc(sizeof *command);
    if (!command)
        return NULL;
    *command = (Command){.ends = NOTHING_SPAWNED};
    buffer_put(&command->request_bytes, request.data, request.left);
    if (!record_get(bytes_of_request(command), exec_request_members, &command->request)) {
        command_free(command);
        return NULL;
    }
    command->report = (ProcessReport){
        .id = id,
        .flags = command->request.flags,
        .oom_kills = command->request.oom_kills,
        .service = command->request.service,
        .argv = abridge(command->request.argv),
    };
    launch(command, spawner);
    return command;
}

void command_free(Command *command)
{
    spawned_close(&command->ends);
    free(command->report.argv);
    free(command->request.argv);
    free(command->request.env);
    buffer_clear(&command->request_bytes);
    buffer_clear(&command->failure);
    buffer_clear(&command->output.frames);
    buffer_clear(&command->input);
    free(command);
}

/* Returns how much it read. What orphans write after the end is read too, so that they can go on.
 */
static size_t read_stream(Command *command, int index)
{
    int *fd = &command->ends.output[index];
    if (*fd < 0)
        return 0;
    size_t length = command->output.frames.length;
    ssize_t got = output_read(&command->output, *fd, index ? MESSAGE_STDERR : MESSAGE_STDOUT);
    if (command->state == COMMAND_ENDED)
        command->output.frames.length = length;
    else if (got > 0 && is_becoming_large(command->read[index], (size_t)got))
        pipe_widen(*fd);
    command->read[index] += got > 0 ? (size_t)got : 0;
    if (got == 0 || (got < 0 && errno != EAGAIN))
        fd_close(fd);
    return got > 0 ? (size_t)got : 0;
}

static void kill_tree(const Command *command)
{
    if (command->ends.reaper.pid > 0)
        kill(command->ends.reaper.pid, SIGKILL);
}

static void rest(Command *command)
{
    bool was_steady = now_ms() - command->started_at > REST_MAX_MS;
    command->rest =
        was_steady ? REST_MIN_MS : MIN(MAX(command->rest * 2, REST_MIN_MS), REST_MAX_MS);
    command->state = COMMAND_RESTING;
    command->deadline = now_ms() + command->rest;
    kill_tree(command);
    spawned_close(&command->ends);
}

static void finish_run(Command *command, int status)
{
    /* All that the command wrote is in its pipes by now. An orphan might keep them full for ever.
     */
    for (int index = 0; index < 2; index++)
        for (size_t total = 0, got = 1; got && total <= PIPE_SIZE_MAX; total += got)
            got = read_stream(command, index);
    command->report.status = (uint32_t)status;
    uint32_t restart = status ? EXEC_RESTART_ON_FAILURE : EXEC_RESTART_ON_SUCCESS;
    if ((command->report.flags & restart) && !(command->report.flags & PROCESS_KILLED))
        rest(command);
    else
        end(command);
}

static void begin_dying(Command *command)
{
    kill_tree(command);
    fd_close(&command->ends.reaper.socket);
    command->deadline = now_ms() + (command->state == COMMAND_RESTING ? 0 : DYING_MS);
    command->state = COMMAND_DYING;
}

static void read_report(Command *command, Spawner *spawner)
{
    Frame frame;
    ReaperReport report;
    if (!packet_receive(command->ends.reaper.socket, &spawner->storage, &frame, NULL)) {
        if (errno != EAGAIN)
            begin_dying(command);
    } else if (frame.type == MESSAGE_FAILED ||
               !record_get(frame.payload, reaper_report_members, &report)) {
        frame_put(&command->failure, MESSAGE_FAILED, frame.payload.data, frame.payload.left);
        end_unstarted(command);
    } else if (frame.type == MESSAGE_STARTED) {
        command->report.pid = report.value;
        command->state = COMMAND_RUNNING;
    } else {
        if (report.is_free)
            spawner_keep(spawner, &command->ends.reaper);
        finish_run(command, (int)report.value);
    }
}

static void write_input(Command *command)
{
    Reader *unwritten = &command->unwritten;
    ssize_t put =
        unwritten->left ? write(command->ends.input, unwritten->data, unwritten->left) : 0;
    if (put >= 0)
        reader_drop(unwritten, (size_t)put);
    bool broken = put < 0 && errno != EAGAIN;
    if (broken || (command->input_ended && !unwritten->left)) {
        fd_close(&command->ends.input);
        drop_input(command);
    }
}

int64_t command_poll(const Command *command, bool congested,
                     struct pollfd waits[COMMAND_POLL_COUNT])
{
    bool reading = !congested || command->state == COMMAND_ENDED;
    waits[0] = (struct pollfd){reading ? command->ends.output[0] : -1, POLLIN};
    waits[1] = (struct pollfd){reading ? command->ends.output[1] : -1, POLLIN};
    waits[2] = (struct pollfd){command->unwritten.left ? command->ends.input : -1, POLLOUT};
    waits[3] = (struct pollfd){command->ends.reaper.socket, POLLIN};
    return command->deadline;
}

void command_advance(Command *command, Spawner *spawner,
                     const struct pollfd waits[COMMAND_POLL_COUNT])
{
    for (int index = 0; index < 2; index++)
        if (waits[index].revents)
            read_stream(command, index);
    /* A terminal that nobody holds takes no more, and says so only here. */
    if (waits[2].revents & POLLHUP)
        drop_input(command);
    if (waits[2].revents)
        write_input(command);
    if (waits[3].revents)
        read_report(command, spawner);

    bool due = command->deadline != NO_DEADLINE && now_ms() >= command->deadline;
    if (command->state == COMMAND_DYING &&
        (due || (!command->ends.reaper.pid && !spawner->children.strays))) {
        finish_run(command, SIGKILL);
    } else if (command->state == COMMAND_RESTING && due) {
        command->report.restarts++;
        launch(command, spawner);
    } else if (due) {
        command_kill(command, PROCESS_TIMED_OUT);
    }
}

bool command_is_hungry(const Command *command)
{
    return command->unwritten.left == 0;
}

void command_feed(Command *command, Reader data)
{
    if (command->ends.input < 0 || command->input_ended)
        return;
    if (is_becoming_large(command->fed, data.left))
        pipe_widen(command->ends.input);
    command->fed += data.left;
    if (data.left) {
        command->input_in_line = data.data[data.left - 1] != '\n';
    } else if (command->request.flags & EXEC_PTY) {
        /* A terminal cannot be half closed. Within a line, the first ^D only ends that line. */
        static const uint8_t eof[] = {CEOF, CEOF};
        data = (Reader){eof, command->input_in_line ? 2 : 1};
    } else {
        command->input_ended = true;
    }
    command->unwritten = data;
    write_input(command);
    /* Only what stdin has no room for is copied. */
    Buffer *input = &command->input;
    input->length = 0;
    buffer_put(input, command->unwritten.data, command->unwritten.left);
    command->unwritten = (Reader){input->data, input->length};
}

bool command_splice(Command *command, Channel *channel)
{
    return command->fed >= LARGE_STREAM &&
           channel_splice(channel, MESSAGE_DATA, command->ends.input) > 0;
}

void command_kill(Command *command, uint32_t reason)
{
    if (command->state == COMMAND_ENDED || command->state == COMMAND_DYING) {
        kill_tree(command);
        return;
    }
    command->report.flags |= reason;
    begin_dying(command);
}

bool command_signal(Command *command, int number)
{
    if (number == SIGKILL) {
        command_kill(command, PROCESS_KILLED);
        return true;
    }
    if (command->state != COMMAND_RUNNING)
        return true;
    return kill(-(pid_t)command->report.pid, number) == 0 || errno == ESRCH;
}

bool command_resize(const Command *command, unsigned rows, unsigned cols)
{
    if (!(command->request.flags & EXEC_PTY))
        return fail_with(ENOTTY);
    struct winsize size = {rows, cols};
    return command->ends.output[0] < 0 || ioctl(command->ends.output[0], TIOCSWINSZ, &size) == 0;
}

bool command_is_spent(const Command *command)
{
    return command->state == COMMAND_ENDED && command->ends.output[0] < 0 &&
           command->ends.output[1] < 0;
}
