#include <sys/resource.h>

#include "tree/walk.h"
#include "trees.h"

static void lay(bool (*how)(int, int), const char *from, const char *to)
{
    g_assert_no_errno(g_mkdir_with_parents(to, 0700));
    auto_fd from_dir = open_dir(from);
    auto_fd to_dir = open_dir(to);
    g_assert_no_errno(how(from_dir, to_dir) ? 0 : -1);
}

static uint64_t size_of(const char *path)
{
    auto_fd dir = open_dir(path);
    uint64_t bytes = 0;
    g_assert_true(tree_size(dir, &bytes));
    return bytes;
}

static void set_xattr(const char *path, const char *name, const char *value)
{
    g_assert_no_errno(setxattr(path, name, value, strlen(value), 0));
}

static bool has_xattr(const char *path, const char *name)
{
    return getxattr(path, name, NULL, 0) >= 0;
}

static void test_copy_keeps_everything(void)
{
    shell("mkdir -p a/d/e a/shut; cd a; seq 100000 >big; : >empty; echo x >setid; echo y >shut/f;"
          "ln big d/e/same; ln -s /nowhere link; ln -P link d/link; mkfifo -m 640 fifo;"
          "mknod gone c 0 0; chown -h $OTHER:$OTHER . setid link fifo d; chmod 6751 setid;"
          "chmod 2750 .; chmod 0 shut; touch -h -d '2001-02-03 04:05:06.789' . d link big");
    g_assert_no_errno(mknod("a/socket", S_IFSOCK | 0600, 0));
    g_assert_no_errno(setxattr("a/setid", "security.capability", capability, sizeof capability, 0));
    set_xattr("a", "user.top", "1");
    set_xattr("a/big", "user.empty", "");
    set_xattr("a/d", "user.overlay.opaque", "y");
    set_xattr("a/d/e", "user.overlay.overlay.opaque", "y");
    umask(0777);
    lay(tree_copy, "a", "b");
    assert_same_trees("b", "a", true);
    g_assert_cmpuint(status_of("b/setid").st_uid, ==, other_id());
    g_assert_cmpuint(status_of("b/big").st_ino, !=, status_of("a/big").st_ino);
}

static void test_copy_leaves_mount_xattrs(void)
{
    static const char *const names[] = {"user.overlay.origin", "user.overlay.impure",
                                        "user.overlay.uuid", "user.overlay.redirect"};
    shell("mkdir -p a/d");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        set_xattr("a", names[i], "y");
        set_xattr("a/d", names[i], "y");
    }
    lay(tree_copy, "a", "b");
    g_assert_cmpint(listxattr("b", NULL, 0), ==, 0);
    g_assert_cmpint(listxattr("b/d", NULL, 0), ==, 0);
}

static void test_copy_keeps_holes(void)
{
    shell("mkdir a; echo start >a/f; truncate -s 1T a/f; echo middle >>a/f; truncate -s 2T a/f;"
          "truncate -s 1T a/tail; echo end >>a/tail");
    lay(tree_copy, "a", "b");
    g_assert_cmpint(status_of("b/f").st_size, ==, 2LL << 40);
    g_assert_cmpuint(size_of("b"), <, 1 << 20);
    shell("cmp -n 9000 a/f b/f; cmp -n 9000 -i 1T a/f b/f; cmp -i 1T a/tail b/tail");
}

static int descend(const char *top, int depth, bool make)
{
    int dir = open_dir(top);
    for (int i = 0; i < depth; i++) {
        auto_fd parent = dir;
        g_assert_true(!make || mkdirat(parent, "d", 0755) == 0);
        dir = openat(parent, "d", O_RDONLY | O_CLOEXEC);
        g_assert_no_errno(dir);
    }
    return dir;
}

static bool enter_tmpfs(void)
{
    shell("mkdir memory");
    if (mount("tmpfs", "memory", "tmpfs", 0, "nr_inodes=0") < 0) {
        g_test_skip("cannot mount a tmpfs here");
        return false;
    }
    g_assert_no_errno(chdir("memory"));
    return true;
}

static void test_deep(void)
{
    const int depth = g_test_slow() ? 100000 : 10000;
    if (!enter_tmpfs())
        return;
    shell("mkdir a; echo x >a/z");
    auto_fd bottom = descend("a", depth, true);
    g_assert_no_errno(linkat(AT_FDCWD, "a/z", bottom, "z", 0));
    fd_close(&bottom);
    struct rlimit usual;
    g_assert_no_errno(getrlimit(RLIMIT_NOFILE, &usual));
    g_assert_no_errno(setrlimit(RLIMIT_NOFILE, &(struct rlimit){80, usual.rlim_max}));

    lay(tree_copy, "a", "b");
    g_assert_cmpuint(status_of("b/z").st_nlink, ==, 2);
    lay(tree_merge, "a", "b");
    g_assert_cmpuint(size_of("b"), ==, size_of("a"));
    bottom = descend("b", depth, false);
    g_assert_no_errno(faccessat(bottom, "z", F_OK, 0));
    fd_close(&bottom);
    g_assert_true(tree_remove(AT_FDCWD, "a") && tree_remove(AT_FDCWD, "b"));

    g_assert_no_errno(setrlimit(RLIMIT_NOFILE, &usual));
    shell("test -z \"$(ls -A)\"");
    g_assert_no_errno(chdir(".."));
    g_assert_no_errno(umount("memory"));
}

static void test_most_links(void)
{
    shell("mkdir a; echo x >a/0");
    int links = 1;
    for (char name[16]; links < 66000; links++) {
        snprintf(name, sizeof name, "a/%d", links);
        if (link("a/0", name) < 0)
            break;
    }
    lay(tree_copy, "a", "b");
    g_assert_cmpuint(status_of("b/0").st_nlink, ==, links);
    lay(tree_merge, "a", "c");
    g_assert_cmpuint(status_of("c/0").st_ino, ==, status_of("c/9999").st_ino);
}

static void test_remove(void)
{
    shell("mkdir -p kept a/b/shut; echo x >kept/f; ln -s ../kept a/link; ln -s kept link;"
          "mkfifo a/fifo; touch a/b/shut/f file; chmod 0 a/b/shut; chmod 555 a/b");
    obey_modes(true);
    static const char *const names[] = {"a", "link", "file", "missing"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        g_assert_true(tree_remove(AT_FDCWD, names[i]));
    obey_modes(false);
    g_assert_false(tree_remove(AT_FDCWD, "kept/.."));
    g_assert_false(tree_remove(AT_FDCWD, "."));
    shell("test \"$(ls -A)\" = kept; test -f kept/f");
}

static void test_remove_stops_at_mounts(void)
{
    shell("mkdir -p a/mounted kept; touch kept/f");
    g_assert_no_errno(mount("kept", "a/mounted", NULL, MS_BIND, NULL));
    g_assert_false(tree_remove(AT_FDCWD, "a"));
    g_assert_cmpint(errno, ==, EBUSY);
    g_assert_no_errno(umount("a/mounted"));
    shell("test -f kept/f");
}

static void test_size(void)
{
    shell("mkdir -p a/b; seq 50000 >a/f; ln a/f a/b/g; truncate -s 1G a/holes; ln -s /usr a/usr;"
          "mkfifo a/fifo");
    g_autofree char *script =
        g_strdup_printf("test $(du -sB1 a | cut -f1) = %" G_GUINT64_FORMAT, size_of("a"));
    shell(script);
}

static bool note_and_move(Walk *walk, void *context)
{
    if (S_ISDIR(walk->status.st_mode))
        return walk_enter(walk);
    g_string_append_printf(context, "%s ", walk->path);
    if (strcmp(walk->name, "f") == 0)
        shell("mv a/1/2/3/4 outside; mv a/1 outside; rm a/gone");
    return true;
}

static bool do_nothing(Walk *walk, void *context)
{
    return walk && context;
}

/* The folders are deep enough that the walk has closed the upper ones, and must find them again. */
static void test_walk_stays_inside(void)
{
    static const char make[] =
        "rm -rf a outside; d=a/1/2/3/4/5/6/7/8/9/10/11/12; mkdir -p $d outside;"
        "touch $d/f a/1/z a/gone a/z outside/z";
    g_autoptr(GString) seen = g_string_new("");
    shell(make);
    g_assert_true(walk_tree(AT_FDCWD, "a", note_and_move, NULL, seen));
    g_assert_cmpstr(seen->str, ==, "1/2/3/4/5/6/7/8/9/10/11/12/f z ");
    shell(make);
    g_assert_false(walk_tree(AT_FDCWD, "a", note_and_move, do_nothing, seen));
    g_assert_cmpint(errno, ==, ESTALE);
}

/* Runs `script` in an overlay on `lower`, and keeps what it changed as the layer `name`. */
static bool make_layer(const char *name, const char *lower, const char *script)
{
    shell("mkdir upper");
    if (!mount_overlay(lower, "upper", "root"))
        return false;
    g_autofree char *inside = g_strconcat("cd root;", script, NULL);
    shell(inside);
    lay(tree_copy, "upper", name);
    g_autofree char *stack = g_strconcat(name, ":", lower, NULL);
    g_assert_true(mount_overlay(stack, NULL, "restored"));
    assert_same_trees("restored", "root", false);
    g_assert_no_errno(umount("restored"));
    g_assert_no_errno(umount("root"));
    g_assert_true(tree_remove(AT_FDCWD, "upper"));
    return true;
}

static void assert_same_overlays(const char *actual, const char *expected)
{
    g_assert_true(mount_overlay(actual, NULL, "actual"));
    g_assert_true(mount_overlay(expected, NULL, "expected"));
    assert_same_trees("actual", "expected", false);
    g_assert_no_errno(umount("actual"));
    g_assert_no_errno(umount("expected"));
}

static void test_merge(void)
{
    shell("mkdir base; cd base; for d in deleted revived refiled emptied kept late; do "
          "mkdir $d; echo base >$d/old; done; echo base >file; echo base >changed");
    set_xattr("base/kept", "user.stale", "1");
    if (!make_layer("1", "base",
                    "touch deleted/one kept/one late/one; rm -r revived refiled emptied;"
                    "echo 1 >refiled; mkdir -p emptied new/sub; touch emptied/one emptied/two;"
                    "touch new/one new/sub/one; echo 1 >>changed; chmod 4755 changed"))
        return;
    g_assert_true(make_layer("2", "1:base",
                             "rm -r deleted refiled file late kept/old emptied/one new/sub/one;"
                             "mkdir revived refiled file late; touch revived/two late/two;"
                             "chown $OTHER kept .; chmod 700 kept; echo 2 >>changed;"
                             "ln -s changed link; ln changed same"));
    g_assert_no_errno(removexattr("2/kept", "user.stale"));
    g_assert_true(make_layer("3", "2:1:base", "rm -r late; echo 3 >late; touch emptied/three"));
    lay(tree_copy, "1", "1-before");
    lay(tree_copy, "2", "2-before");

    lay(tree_merge, "1", "flat");
    lay(tree_merge, "2", "flat");
    assert_same_overlays("flat:base", "2:1:base");
    g_assert_true(has_xattr("flat/revived", "user.overlay.opaque"));
    lay(tree_merge, "3", "flat");
    assert_same_overlays("flat:base", "3:2:1:base");
    g_assert_cmpuint(status_of("flat/changed").st_ino, ==, status_of("2/changed").st_ino);
    assert_same_trees("1", "1-before", false);
    assert_same_trees("2", "2-before", false);
}

static void test_merge_folder_over_what_hid(void)
{
    shell("mkdir -p base/a base/b base/c 1 2/a 2/b 2/c; touch base/a/f base/b/f base/c/f;"
          "mknod 1/a c 0 0; echo x >1/b; ln -s a 1/c; touch 2/a/g 2/c/g");
    if (!mount_overlay("2:1:base", NULL, "probe"))
        return;
    g_assert_no_errno(umount("probe"));
    lay(tree_merge, "1", "flat");
    lay(tree_merge, "2", "flat");
    assert_same_overlays("flat:base", "2:1:base");
}

static void test_merge_xattr_whiteouts(void)
{
    shell("mkdir -p 1/d 2/d; echo x >1/d/f; touch 1/d/kept 2/d/f");
    set_xattr("2/d", "user.overlay.opaque", "x");
    set_xattr("2/d/f", "user.overlay.whiteout", "");
    lay(tree_merge, "1", "flat");
    lay(tree_merge, "2", "flat");
    shell("test -c flat/d/f; test -f flat/d/kept");
    g_assert_false(has_xattr("flat/d", "user.overlay.opaque"));
}

int main(int argc, char **argv)
{
    static const TreeTest tests[] = {
        {"/tree/copy/keeps-everything", test_copy_keeps_everything},
        {"/tree/copy/leaves-mount-xattrs", test_copy_leaves_mount_xattrs},
        {"/tree/copy/keeps-holes", test_copy_keeps_holes},
        {"/tree/deep", test_deep},
        {"/tree/most-links", test_most_links},
        {"/tree/remove/follows-no-link", test_remove},
        {"/tree/remove/stops-at-mounts", test_remove_stops_at_mounts},
        {"/tree/size", test_size},
        {"/tree/walk/stays-inside", test_walk_stays_inside},
        {"/tree/merge/chain", test_merge},
        {"/tree/merge/folder-over-what-hid", test_merge_folder_over_what_hid},
        {"/tree/merge/xattr-whiteouts", test_merge_xattr_whiteouts},
    };
    return run_tree_tests(argc, argv, tests, G_N_ELEMENTS(tests));
}
