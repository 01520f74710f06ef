/* floor ROOT SCRATCH: the least that the kernel must do to run `true` apart from its host. Five
 * namespaces, an overlay, /proc and a pivot; no user namespace, seccomp, cgroup or disk. */

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int enter(const char *root, const char *scratch)
{
    char options[4096];
    snprintf(options, sizeof options, "lowerdir=%s,upperdir=upper,workdir=work", root);
    return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
           mount("tmpfs", scratch, "tmpfs", 0, NULL) || chdir(scratch) || mkdir("upper", 0755) ||
           mkdir("work", 0755) || mount("overlay", "work", "overlay", 0, options) ||
           chdir("work") || mount("proc", "proc", "proc", 0, NULL) ||
           syscall(SYS_pivot_root, ".", ".") || umount2(".", MNT_DETACH);
}

int main(int argc, char **argv)
{
    const int namespaces = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;
    int status = 1;
    long pid = argc == 3 ? syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0) : -1;
    if (pid == 0 && enter(argv[1], argv[2]) == 0)
        execl("/bin/true", "true", NULL);
    if (pid <= 0 || wait(&status) < 0)
        perror("floor");
    return status != 0;
}
