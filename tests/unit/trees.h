/* What the tests of src/tree and src/tar share: each runs in an empty folder, as root of a user
 * namespace with its own mounts, and compares trees by their descriptions. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tree/tree.h"
#include "wire/fd.h"

typedef struct {
    const char *name;
    void (*run)(void);
} TreeTest;

/* Version 2, effective, with CAP_NET_RAW permitted. */
static const char capability[20] = {1, 0, 0, 2, 0, 0x20};

static void shell(const char *script)
{
    g_autoptr(GError) error = NULL;
    const char *argv[] = {"sh", "-ec", script, NULL};
    int status = 0;
    g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status,
                 &error);
    g_assert_no_error(error);
    if (status != 0)
        g_error("failed: %s", script);
}

static int open_dir(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_assert_no_errno(fd);
    return fd;
}

static struct stat status_of(const char *path)
{
    struct stat status;
    g_assert_no_errno(lstat(path, &status));
    return status;
}

static int is_listed(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static void describe_xattrs(GString *out, const char *path)
{
    char names[1024];
    ssize_t size = llistxattr(path, names, sizeof names);
    g_assert_no_errno((int)size);
    unsigned sum = 0;
    for (const char *name = names; name < names + size; name += strlen(name) + 1) {
        char value[256];
        ssize_t length = lgetxattr(path, name, value, sizeof value);
        g_assert_no_errno((int)length);
        g_autoptr(GBytes) bytes = g_bytes_new(value, (size_t)length);
        sum += g_str_hash(name) * (g_bytes_hash(bytes) | 1);
    }
    g_string_append_printf(out, " xattrs=%x", sum);
}

static void describe_into(GString *out, const char *path, size_t top_length, bool with_links)
{
    struct stat status = status_of(path);
    g_string_append_printf(out, "%s %o %u:%u %ld.%09ld", path + top_length, status.st_mode,
                           status.st_uid, status.st_gid, status.st_mtim.tv_sec,
                           status.st_mtim.tv_nsec);
    if (with_links && !S_ISDIR(status.st_mode))
        g_string_append_printf(out, " links=%ju", (uintmax_t)status.st_nlink);
    g_autofree char *data = g_file_read_link(path, NULL);
    size_t size = data ? strlen(data) : 0;
    if (S_ISREG(status.st_mode))
        g_assert_true(g_file_get_contents(path, &data, &size, NULL));
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_MD5, (uint8_t *)data, size);
    describe_xattrs(out, path);
    g_string_append_printf(out, " %s\n", digest);
    g_autofree struct dirent **entries = NULL;
    int count = S_ISDIR(status.st_mode) ? scandir(path, &entries, is_listed, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        g_autofree char *child = g_strconcat(path, "/", entries[i]->d_name, NULL);
        describe_into(out, child, top_length, with_links);
        free(entries[i]);
    }
}

static void assert_same_trees(const char *actual, const char *expected, bool with_links)
{
    g_autoptr(GString) a = g_string_new("");
    g_autoptr(GString) b = g_string_new("");
    describe_into(a, actual, strlen(actual), with_links);
    describe_into(b, expected, strlen(expected), with_links);
    g_auto(GStrv) actual_lines = g_strsplit(a->str, "\n", -1);
    g_auto(GStrv) expected_lines = g_strsplit(b->str, "\n", -1);
    for (size_t i = 0; actual_lines[i] || expected_lines[i]; i++)
        g_assert_cmpstr(actual_lines[i], ==, expected_lines[i]);
}

/* Whether this process is subject to modes, as an ordinary user is. */
static void obey_modes(bool obey)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    g_assert_no_errno((int)syscall(SYS_capget, &header, sets));
    sets[0].effective = obey ? 0 : sets[0].permitted;
    g_assert_no_errno((int)syscall(SYS_capset, &header, sets));
}

static bool mount_overlay(const char *lower, const char *upper, const char *target)
{
    g_autofree char *work = g_mkdtemp(g_strdup("work-XXXXXX"));
    g_autofree char *options =
        g_strconcat("userxattr,lowerdir=", lower, upper ? ",upperdir=" : NULL, upper,
                    ",volatile,workdir=", work, NULL);
    g_assert_no_errno(g_mkdir_with_parents(target, 0755));
    if (mount("overlay", target, "overlay", 0, options) == 0)
        return true;
    g_test_skip_printf("cannot mount an overlay here: %s", g_strerror(errno));
    return false;
}

static bool write_id_maps(pid_t process)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", process);
    auto_fd dir = open_dir(path);
    int count = geteuid() == 0 ? 65536 : 1;
    return (count > 1 || file_write_text(dir, "setgroups", "deny")) &&
           file_write_text(dir, "uid_map", "0 %u %d", geteuid(), count) &&
           file_write_text(dir, "gid_map", "0 %u %d", getegid(), count);
}

/* Root maps 65,536 ids, which only a process outside the namespace may do. Others map one. */
static bool enter_namespaces(void)
{
    int entered[2];
    g_assert_no_errno(pipe2(entered, O_CLOEXEC));
    pid_t mapper = fork();
    close(entered[mapper == 0]);
    auto_fd end = entered[mapper != 0];
    if (mapper == 0)
        _exit(read(end, &(char){0}, 1) == 0 && write_id_maps(getppid()) ? 0 : 1);
    bool unshared = unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0;
    fd_close(&end);
    int status = 1;
    return waitpid(mapper, &status, 0) == mapper && status == 0 && unshared &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

/* An id other than root's where one is mapped; scripts find it in $OTHER. */
static unsigned other_id(void)
{
    return (unsigned)g_ascii_strtoull(g_getenv("OTHER"), NULL, 10);
}

static void run_in_empty_folder(const void *data)
{
    const TreeTest *test = data;
    g_autofree char *folder = g_dir_make_tmp("hutch-test-XXXXXX", NULL);
    g_assert_nonnull(folder);
    g_assert_no_errno(chdir(folder));
    umask(022);
    test->run();
    g_assert_true(tree_remove(AT_FDCWD, folder));
}

static void skip_for_namespaces(const void *data)
{
    (void)data;
    g_test_skip("cannot make a user namespace here");
}

static int run_tree_tests(int argc, char **argv, const TreeTest *tests, size_t count)
{
    g_test_init(&argc, &argv, NULL);
    g_setenv("OTHER", geteuid() == 0 ? "1234" : "0", true);
    bool entered = enter_namespaces();
    for (size_t i = 0; i < count; i++)
        g_test_add_data_func(tests[i].name, &tests[i],
                             entered ? run_in_empty_folder : skip_for_namespaces);
    return g_test_run();
}
