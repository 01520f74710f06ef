#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net/confine.h"

#define assert_barred(call) g_assert_true((call) == -1 && errno == ENOSYS)

static void confine_and_try(void)
{
    g_assert_true(confine_identity(NULL));
    g_assert_cmpuint(geteuid(), !=, 0);
    g_assert_cmpint(prctl(PR_GET_DUMPABLE), ==, 0);
    g_assert_true(confine_calls(NULL));

    int stream = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    g_assert_no_errno(stream);
    assert_barred(listen(stream, 1));
    assert_barred(socket(AF_UNIX, SOCK_STREAM, 0));
    assert_barred(socket(AF_NETLINK, SOCK_RAW, 0));
    assert_barred(socket(AF_INET, SOCK_STREAM, IPPROTO_SCTP));
    assert_barred(open("/dev/null", O_RDONLY | O_CLOEXEC));
    assert_barred(execl("/bin/false", "false", NULL));
    assert_barred(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    assert_barred(kill(getpid(), 0));
    assert_barred((intptr_t)mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    _exit(0);
}

static void test_confinement(void)
{
    if (g_test_subprocess())
        confine_and_try();
    g_test_trap_subprocess(NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
    g_test_trap_assert_passed();
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/net-confine/confinement", test_confinement);
    return g_test_run();
}
