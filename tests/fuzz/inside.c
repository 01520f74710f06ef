/* The programs inside a sandbox, as they read what reaches them. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/id.h"
#include "control/gamepad/program/service.h"
#include "control/vr/program/timeline.h"
#include "fuzz.h"
#include "guest/fence.h"
#include "guest/files.h"
#include "tree/tree.h"

/* Landlock could not be undone for the next input. So the fence's own checks stand alone here. */
bool __wrap_fence_raise(const Setting *setting, bool may_change);
bool __wrap_fence_raise(G_GNUC_UNUSED const Setting *setting, G_GNUC_UNUSED bool may_change)
{
    return true;
}

/* Of all that lies outside the writable folder. */
static char *times_of_change(void)
{
    static const char *const paths[] = {"top", "top/outside", "top/shared", "top/shared/f"};
    GString *times = g_string_new(NULL);
    for (size_t i = 0; i < COUNT(paths); i++) {
        struct stat status;
        g_assert_no_errno(stat(paths[i], &status));
        g_string_append_printf(times, "%ld.%ld ", status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    }
    return g_string_free(times, false);
}

static bool is_served(Reader bytes, const char *secret)
{
    Setting setting = {.fence = (FenceFolder[]){{"/tmp/top/own", true}, {"/tmp/top/shared", false}},
                       .fence_size = 2};
    int ends[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
    auto_fd ended = socket_saying((Reader){0}); /* so that a long answer is given up, not awaited */
    auto_channel guest = {ends[0], {NO_DEADLINE, ended}};
    auto_channel caller = {ends[1], WAIT_FOREVER};
    g_assert_true(fd_write(caller.fd, bytes.data, bytes.left, WAIT_FOREVER));
    shutdown(caller.fd, SHUT_WR);

    Frame frame;
    if (!channel_receive(&guest, &frame))
        return false;
    serve_file(&setting, &guest, &frame);
    g_assert_no_errno(chdir("/tmp"));
    shutdown(guest.fd, SHUT_WR);
    bool served = false;
    while (channel_receive(&caller, &frame)) {
        g_assert_null(memmem(frame.payload.data, frame.payload.left, secret, strlen(secret)));
        served = frame.type != MESSAGE_FAILED;
    }
    return served;
}

/* Each part is one connection. Nothing outside the fence is read or changed. */
static bool fenced_files(const Input *input, G_GNUC_UNUSED GError **error)
{
    g_autofree char *secret = id_new();
    lay_file("top/outside", reader_of(secret));
    lay_file("top/shared/f", reader_of("shared"));
    lay_file("top/own/f", reader_of("own"));
    g_assert_no_errno(symlink("../outside", "top/own/l") | symlink("..", "top/own/up"));
    g_autofree char *before = times_of_change();
    bool served = false;
    Reader rest = input->bytes;
    for (int i = 0; rest.left && i < 16; i++)
        served = is_served(next_part(&rest), secret);
    g_autofree char *after = times_of_change();
    g_assert_cmpstr(before, ==, after);
    g_assert_true(tree_remove(AT_FDCWD, "top"));
    return served;
}

/* Each part is one caller. All of them hang up, so none is kept. */
static bool gamepad_requests(const Input *input, G_GNUC_UNUSED GError **error)
{
    g_autofree Service *service = g_new0(Service, 1);
    service_add_reader(service, socket_saying((Reader){0}));
    Reader rest = input->bytes;
    for (int i = 0; rest.left && i <= CALLERS_MAX; i++)
        service_add_caller(service, socket_saying(next_part(&rest)));
    service_advance(service);
    g_assert_cmpuint(service->caller_count, ==, 0);
    if (service->feed_count)
        close(service->feeds[0].fd);
    return service->held.given != 0;
}

/* Each part is what Monado writes before the next refresh arrives. */
static bool monado_metrics(const Input *input, G_GNUC_UNUSED GError **error)
{
    g_autofree Timeline *timeline = g_new0(Timeline, 1);
    timeline_set_mapped(timeline, true);
    Reader rest = input->bytes;
    for (int i = 0; rest.left && i < 4 * REFRESHES_KEPT; i++) {
        auto_fd metrics = socket_saying(next_part(&rest));
        g_assert_false(timeline_read(timeline, metrics));
        timeline_count_arrival(timeline);
    }
    buffer_clear(&timeline->unread);
    const Drawn *shown = timeline_shown(timeline);
    g_assert_true(!shown || shown->sequence <= timeline->sequence);
    return shown && timeline_count_since(timeline, shown, 0) > 0;
}

const Target inside_targets[] = {
    {"fenced-files", fenced_files},
    {"gamepad-requests", gamepad_requests},
    {"monado-metrics", monado_metrics},
    {0},
};
