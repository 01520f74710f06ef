/* A registry that takes the connection and never answers. */
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include "image/image.h"
#include "wire/fd.h"

typedef struct {
    int listener;
    int caller; /* the far end of the wait's cancel_fd */
    int connection;
} Stage;

static char *listen_on_loopback(int *listener)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    *listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    g_assert_no_errno(bind(*listener, (struct sockaddr *)&address, size));
    g_assert_no_errno(listen(*listener, 1));
    g_assert_no_errno(getsockname(*listener, (struct sockaddr *)&address, &size));
    return g_strdup_printf("docker://127.0.0.1:%d/app:1", ntohs(address.sin_port));
}

/* Had the wait been missed, the stall limit would have ended it with another kind. */
static void assert_ends(const char *reference, Wait wait, ErrorKind kind)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(image_open(reference, &(ImageSettings){0}, wait, (Progress){0}, &error));
    g_assert_error(error, HUTCH_ERROR, (int)kind);
    g_assert_nonnull(strstr(error->message, "cannot finish a download"));
}

static void test_deadline(void)
{
    auto_fd listener = -1;
    g_autofree char *reference = listen_on_loopback(&listener);
    assert_ends(reference, wait_at_most(WAIT_FOREVER, 200), ERROR_TIMEOUT);
}

static void *hang_up_once_asked(void *context)
{
    Stage *stage = context;
    stage->connection = accept4(stage->listener, NULL, NULL, SOCK_CLOEXEC);
    g_assert_true(wait_for(WAIT_FOREVER, stage->connection, POLLIN));
    fd_close(&stage->caller);
    return NULL;
}

static void test_cancellation(void)
{
    int ends[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    auto_fd cancel_fd = ends[0];
    Stage stage = {.caller = ends[1]};
    g_autofree char *reference = listen_on_loopback(&stage.listener);
    GThread *thread = g_thread_new("caller", hang_up_once_asked, &stage);
    assert_ends(reference, (Wait){NO_DEADLINE, cancel_fd}, ERROR_CANCELLED);
    g_thread_join(thread);
    fd_close(&stage.connection);
    fd_close(&stage.listener);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    image_init();
    g_test_add_func("/wait/deadline", test_deadline);
    g_test_add_func("/wait/cancellation", test_cancellation);
    return g_test_run();
}
