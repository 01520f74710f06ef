/* What a step sends, as GNU tar reads it, and what its digest depends on. */
#include "test-template.h"

#define WITH_APP "[setup]\nscript = 'install.sh'\ninputs = ['app', 'app/a.txt']\n"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DigestCache, digest_cache_free)

static Step *step_of(const char *text)
{
    g_autoptr(Template) template = load_text(text);
    return g_ptr_array_steal_index(template->steps, template->steps->len - 1);
}

static bool append(void *text, const void *data, size_t size)
{
    g_string_append_len(text, data, (gssize)size);
    return true;
}

/* Unpacks the step into out/, and returns a line for each entry. */
static char *unpack(const Step *step)
{
    g_autoptr(GString) archive = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    step_pack(step, (Sink){append, archive}, &error);
    g_assert_no_error(error);
    put_bytes("out/.tar", archive->str, archive->len);
    char *listing = NULL;
    int status = 0;
    g_assert_true(g_spawn_command_line_sync(
        "sh -c 'cd out && tar -xf .tar && tar -tvf .tar | tr -s \" \" | cut -d \" \" -f 1,6-'",
        &listing, NULL, &status, NULL));
    g_assert_cmpint(status, ==, 0);
    return listing;
}

static void assert_holds(const char *path, const void *data, size_t size)
{
    g_autofree char *actual = NULL;
    size_t length = 0;
    g_assert_true(g_file_get_contents(path, &actual, &length, NULL));
    g_assert_cmpmem(actual, length, data, size);
}

static void test_archive(void)
{
    g_autofree char *large = g_strnfill(200001, 'x');
    g_autofree char *absolute = g_canonicalize_filename("project/app/a.txt", NULL);
    put("project/app/a.txt", "a\r\n");
    put("project/app/run", large);
    put("project/undeclared", "");
    put("project/real/conf", "c");
    g_assert_no_errno(chmod("project/app/a.txt", 0600));
    g_assert_no_errno(chmod("project/app/run", 04700));
    g_assert_no_errno(mkdir("project/app/empty", 0700));
    g_assert_no_errno(symlink("../install.sh", "project/app/link"));
    g_assert_no_errno(symlink(absolute, "project/app/whole"));
    g_assert_no_errno(symlink("real", "project/alias"));
    g_autoptr(Step) step = step_of("[setup]\nscript = 'install.sh'\n"
                                   "inputs = ['install.sh', 'app/run', 'app', 'alias/conf']\n");
    g_autofree char *listing = unpack(step);
    g_assert_cmpstr(listing, ==,
                    "drwxr-xr-x alias/\n-rw-r--r-- alias/conf\ndrwxr-xr-x app/\n"
                    "-rw-r--r-- app/a.txt\ndrwxr-xr-x app/empty/\n"
                    "lrwxr-xr-x app/link -> ../install.sh\n-rwxr-xr-x app/run\n"
                    "lrwxr-xr-x app/whole -> ../app/a.txt\n-rwxr-xr-x install.sh\n");
    assert_holds("out/app/whole", "a\r\n", 3);
    assert_holds("out/app/run", large, strlen(large));
}

static void test_scripts(void)
{
    static const struct {
        const char *saved;
        size_t saved_size;
        const char *sent;
        size_t sent_size;
    } cases[] = {
        {"\xef\xbb\xbf#!x\r\ny\rz\r\n", 13, "#!x\ny\rz\n", 8},
        {"\xff\xfex\0\r\0\n\0", 8, "x\n", 2},
        {"\xef\xbb\xbf\r\n\0\r\n", 8, "\xef\xbb\xbf\r\n\0\r\n", 8},
        {"#x\ry\r", 5, "#x\ny\n", 5},
        {"", 0, "", 0},
    };
    g_autoptr(Step) step = step_of("[setup]\nscript = 'install.sh'\ninputs = '.'\n");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        put_bytes("project/install.sh", cases[i].saved, cases[i].saved_size);
        g_autofree char *listing = unpack(step);
        g_assert_cmpstr(listing, ==, "-rwxr-xr-x install.sh\n-rw-r--r-- t.toml\n");
        assert_holds("out/install.sh", cases[i].sent, cases[i].sent_size);
    }
}

static void assert_unsendable(const Step *step, ErrorKind kind, const char *pattern)
{
    g_autoptr(DigestCache) cache = digest_cache_new();
    g_autoptr(GString) archive = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    g_assert_null(step_digest(step, cache, &error));
    assert_failure(error, kind, pattern);
    g_assert_false(step_pack(step, (Sink){append, archive}, NULL));
    g_assert_cmpuint(archive->len, ==, 0);
    g_assert_no_errno(unlink("project/app/bad"));
}

static void test_refusals(void)
{
    put("secret", "");
    put("project/app/a.txt", "a");
    g_assert_no_errno(symlink("..", "project/app/top"));
    g_autoptr(Step) step = step_of(WITH_APP);
    g_autofree char *absolute = g_canonicalize_filename("secret", NULL);
    const char *const targets[] = {"../../secret", absolute, "../../missing", "top/../secret"};
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        g_assert_no_errno(symlink(targets[i], "project/app/bad"));
        assert_unsendable(step, ERROR_INVALID, "*app/bad is a link to *outside the folder*");
    }
    g_assert_no_errno(mkfifo("project/app/bad", 0600));
    assert_unsendable(step, ERROR_INVALID, "*app/bad is a FIFO*");
    put("project/app/bad", "");
    g_assert_no_errno(truncate("project/app/bad", 17LL << 30));
    assert_unsendable(step, ERROR_TOO_LARGE, "*16 GiB*");
}

static bool shorten_input(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const void *data,
                          G_GNUC_UNUSED size_t size)
{
    return truncate("project/app/a.txt", 1) == 0;
}

static void test_change_while_packing(void)
{
    put("project/app/a.txt", "");
    g_assert_no_errno(truncate("project/app/a.txt", 4 << 20));
    g_autoptr(Step) step = step_of(WITH_APP);
    g_autoptr(GError) error = NULL;
    g_assert_false(step_pack(step, (Sink){shorten_input, NULL}, &error));
    assert_failure(error, ERROR_CONFLICT, "*a.txt changed while it was read*");
}

typedef struct {
    DigestCache *cache;
    char *last;
} Watch;

static bool digest_changed(Watch *watch, const char *text)
{
    g_autoptr(Step) step = step_of(text);
    g_autofree char *before = watch->last;
    watch->last = step_digest(step, watch->cache, NULL);
    g_assert_cmpuint(strlen(watch->last), ==, 64);
    return g_strcmp0(before, watch->last) != 0;
}

static void test_digest(void)
{
    g_autoptr(DigestCache) cache = digest_cache_new();
    Watch watch = {cache};
    put("project/app/a.txt", "a");
    g_assert_true(digest_changed(&watch, WITH_APP));

    put("project/app/a.txt", "a");
    put("project/install.sh", "\xef\xbb\xbf#!/bin/sh\r\necho hi\r\n");
    put("project/undeclared", "");
    g_assert_no_errno(chmod("project/app/a.txt", 0600));
    g_assert_no_errno(rename("project", "moved"));
    g_assert_no_errno(symlink("moved", "project"));
    g_assert_false(digest_changed(&watch, WITH_APP "user = 'root'\n[resources]\ncpu = 4\n"));

    put("project/app/a.txt", "b");
    g_assert_true(digest_changed(&watch, WITH_APP));
    g_assert_no_errno(chmod("project/app/a.txt", 0700));
    g_assert_true(digest_changed(&watch, WITH_APP));
    g_assert_no_errno(mkdir("project/app/b", 0755));
    g_assert_true(digest_changed(&watch, WITH_APP));
    g_assert_no_errno(rename("project/app/b", "project/app/c"));
    g_assert_true(digest_changed(&watch, WITH_APP));
    g_assert_no_errno(symlink("b", "project/app/link"));
    g_assert_true(digest_changed(&watch, WITH_APP));
    g_assert_no_errno(unlink("project/app/link"));
    g_assert_no_errno(symlink("c", "project/app/link"));
    g_assert_true(digest_changed(&watch, WITH_APP));
    g_assert_true(digest_changed(&watch, WITH_APP "user = 'me'\n"));
    g_assert_true(digest_changed(&watch, WITH_APP "user = 'me'\n[env]\nA = 1\nB = 2\n"));
    g_assert_false(digest_changed(&watch, WITH_APP "user = 'me'\n[env]\nB = 2\nA = 1\n"));
    g_free(watch.last);
}

enum {
    SIZE = 1 << 20
};

static uint64_t bytes_read_so_far(void)
{
    char text[512];
    g_assert_true(file_read_text(AT_FDCWD, "/proc/self/io", text, sizeof text));
    return g_ascii_strtoull(text + strlen("rchar:"), NULL, 10);
}

static void test_cache(void)
{
    g_autoptr(DigestCache) cache = digest_cache_new();
    Watch watch = {cache};
    g_autofree char *bytes = g_strnfill(SIZE, 'a');
    put("project/app/a.txt", bytes);
    struct stat old;
    g_assert_no_errno(stat("project/app/a.txt", &old));
    g_usleep(old.st_ctim.tv_nsec ? 150000 : 2200000); /* until the cache trusts its timestamps */
    g_assert_true(digest_changed(&watch, WITH_APP));
    uint64_t before = bytes_read_so_far();
    g_assert_false(digest_changed(&watch, WITH_APP));
    g_assert_cmpuint(bytes_read_so_far() - before, <, SIZE);

    for (int i = 0; i < 10; i++) {
        bytes[i] = 'b';
        put("project/app/a.txt", bytes);
        g_assert_no_errno(utimensat(AT_FDCWD, "project/app/a.txt",
                                    (struct timespec[]){old.st_atim, old.st_mtim}, 0));
        g_assert_true(digest_changed(&watch, WITH_APP));
    }
    g_free(watch.last);
}

/* A second write in the same tick of the clock would not show in stat(). */
static void test_fresh_file_is_not_cached(void)
{
    g_autoptr(DigestCache) cache = digest_cache_new();
    put("project/app/a.txt", "");
    g_autoptr(Step) step = step_of(WITH_APP);
    int64_t start = g_get_monotonic_time();
    g_assert_no_errno(truncate("project/app/a.txt", SIZE));
    g_free(step_digest(step, cache, NULL));
    if (g_get_monotonic_time() - start > 80000) {
        g_test_skip("the machine is too busy to read a file while it is fresh");
        return;
    }
    uint64_t before = bytes_read_so_far();
    g_free(step_digest(step, cache, NULL));
    g_assert_cmpuint(bytes_read_so_far() - before, >=, SIZE);
}

static void test_request(void)
{
    put("project/data", "");
    g_autofree char *script = g_canonicalize_filename("project/install.sh", NULL);
    json_auto_t *request = json_pack("{s:s, s:[s]}", "script", script, "inputs", "data");
    g_autoptr(Step) step = NULL;
    g_assert_true(read_step(NULL, request, &step, NULL));
    g_autofree char *listing = unpack(step);
    g_assert_cmpstr(listing, ==, "-rw-r--r-- data\n-rwxr-xr-x install.sh\n");

    g_autoptr(GError) error = NULL;
    json_object_set_new(request, "inputs", json_pack("[s]", "../builtins"));
    g_assert_false(read_step(NULL, request, &step, &error));
    assert_failure(error, ERROR_INVALID, "inputs: item 1: *outside the folder*");
    g_clear_error(&error);
    json_object_set_new(request, "script", json_string("install.sh"));
    g_assert_false(read_step(NULL, request, &step, &error));
    assert_failure(error, ERROR_INVALID, "script: *not an absolute path");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_test("/template/step/archive", test_archive);
    add_test("/template/step/scripts", test_scripts);
    add_test("/template/step/refusals", test_refusals);
    add_test("/template/step/change-while-packing", test_change_while_packing);
    add_test("/template/step/digest", test_digest);
    add_test("/template/step/cache", test_cache);
    add_test("/template/step/fresh-file", test_fresh_file_is_not_cached);
    add_test("/template/step/request", test_request);
    return g_test_run();
}
