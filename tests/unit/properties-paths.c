#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/names.h"
#include "base/paths.h"
#include "guest/fence.h"
#include "properties.h"
#include "tar/names.h"
#include "wire/fd.h"

enum {
    PATHS_IN_A_TREE = 100
};

static const char *const parts[] = {"a", "b", "ab", "l", "m", "..", "..", ".", "", NULL};
static const char *const plain_parts[] = {"a", "b", "ab", NULL};

void clean_names(GRand *dice)
{
    g_autofree char *name = random_join(dice, parts, 8, "/");
    g_auto(GStrv) given = g_strsplit(name, "/", -1);
    char *stack[9] = {NULL};
    int depth = 0;
    for (char **part = given; *part && depth >= 0; part++)
        if (g_str_equal(*part, ".."))
            depth--;
        else if (**part && !g_str_equal(*part, "."))
            stack[depth++] = *part;
    stack[MAX(depth, 0)] = NULL;
    g_autofree char *expected = depth < 0 ? NULL : g_strjoinv("/", stack);
    char clean[PATH_MAX];
    g_assert_cmpstr(name_clean(name, clean) ? clean : NULL, ==, expected);
    g_assert_cmpint(name_has_dot_dot(name), ==, g_strv_contains((const char **)given, ".."));
}

static char *canonical_path(GRand *dice)
{
    g_autofree char *path = random_join(dice, parts, 4, "/");
    g_autofree char *absolute = g_strconcat("/./", path, NULL);
    return g_canonicalize_filename(absolute, NULL);
}

/* A folder holds a path if going up from there comes to it. */
void folders_hold_paths(GRand *dice)
{
    g_autofree char *folder = canonical_path(dice);
    g_autofree char *path = canonical_path(dice);
    g_autofree char *above = g_strdup(path);
    while (!g_str_equal(above, folder) && above[1]) {
        g_autofree char *below = above;
        above = g_path_get_dirname(below);
    }
    g_assert_cmpint(path_is_within(path, folder), ==, g_str_equal(above, folder));
}

/* Folders, some of which have the links "l" and "m". Those lead anywhere, or nowhere. */
static void grow_tree(GRand *dice)
{
    for (int i = 0; i < 8; i++) {
        g_autofree char *below = random_join(dice, plain_parts, 2, "/");
        g_autofree char *folder = g_build_filename("top", i < 3 ? plain_parts[i] : below, NULL);
        g_autofree char *link = g_build_filename(folder, g_rand_boolean(dice) ? "l" : "m", NULL);
        g_autofree char *target = random_join(dice, parts, 3, "/");
        g_assert_no_errno(g_mkdir_with_parents(folder, 0700));
        g_assert_true(symlink(*target ? target : "/", link) == 0 || errno == EEXIST);
    }
}

static char *place_of(int fd)
{
    return g_file_read_link(fd_path(fd).text, NULL);
}

/* Wherever the kernel finds something with the tree as its root, an archive's entry finds it too.
 */
void links_resolve_in_the_root(GRand *dice)
{
    static const char *const names[] = {"a", "b", "ab", "l", "m", NULL};
    grow_tree(dice);
    auto_fd root = open("top", O_PATH | O_CLOEXEC);
    for (int i = 0; i < PATHS_IN_A_TREE; i++) {
        g_autofree char *path = random_join(dice, names, 4, "/");
        struct open_how how = {O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
        auto_fd expected = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
        if (expected < 0)
            continue;
        char resolved[PATH_MAX];
        g_strlcpy(resolved, path, sizeof resolved);
        g_assert_true(name_resolve(root, resolved));
        auto_fd found = name_open_folder(root, resolved, false);
        g_autofree char *ours = place_of(found);
        g_autofree char *kernels = place_of(expected);
        g_assert_cmpstr(ours, ==, kernels);
    }
}

/* The user may write in "a" and read in "b". Nothing else is ever reached, and each folder in
 * those two that is named without a link is. */
void the_fence_holds(GRand *dice)
{
    grow_tree(dice);
    g_autofree char *own = realpath("top/a", NULL);
    g_autofree char *shared = realpath("top/b", NULL);
    Setting setting = {.fence = (FenceFolder[]){{own, true}, {shared, false}}, .fence_size = 2};
    for (int i = 0; i < PATHS_IN_A_TREE; i++) {
        g_autofree char *below = random_join(dice, parts, 5, "/");
        g_autofree char *path = g_strconcat("./", below, NULL);
        bool changes = g_rand_boolean(dice);
        auto_spot spot = {-1};
        bool found =
            fence_locate(&setting, own, path, FENCE_FOLLOW | (changes ? FENCE_CHANGE : 0), &spot);
        g_autofree char *folder = found ? place_of(spot.dir) : NULL;
        g_autofree char *reached = found ? g_canonicalize_filename(spot.name, folder) : NULL;
        g_autofree char *spelled = g_canonicalize_filename(path, own);
        g_autofree char *real = realpath(spelled, NULL);
        const char *place = reached ?: spelled;
        bool is_open = path_is_within(place, own) || (!changes && path_is_within(place, shared));

        g_assert_true(found ? is_open : !is_open || g_strcmp0(real, spelled) != 0);
        g_assert_true(!found || !real || g_str_equal(reached, real));
    }
}

void users_get_folders_of_their_own(GRand *dice)
{
    static const char *const pieces[] = {"a", ".", "/", "_", "+", " ", "é", "operator", NULL};
    g_autofree char *one = random_join(dice, pieces, 3, "");
    g_autofree char *other = g_rand_int(dice) % 8 ? random_join(dice, pieces, 3, "") : NULL;
    g_autofree char *folder = name_of_user(one);
    g_autofree char *others = name_of_user(other);
    g_assert_cmpint(g_str_equal(folder, others), ==, g_strcmp0(one, other) == 0);
    g_assert_true(!strchr(folder, '/') && folder[strspn(folder, ".")]);
}
