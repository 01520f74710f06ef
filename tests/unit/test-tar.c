#include "tar/write.h"
#include "trees.h"

/* An entry for an archive that no ordinary program would write. `text` is its data or target. */
typedef struct {
    char type;
    const char *name;
    const char *text;
    mode_t mode;
    int64_t owner;
    size_t size; /* of data with a NUL in it */
} Item;

#define ITEMS(...) ((const Item[]){__VA_ARGS__, {0}})

static bool write_to_fd(void *context, const void *data, size_t size)
{
    return write(*(int *)context, data, size) == (ssize_t)size;
}

/* In pieces that fit no block, as a socket gives them. */
static ssize_t read_from_fd(void *context, void *data, size_t size)
{
    return read(*(int *)context, data, MIN(size, 3001));
}

static int create(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    g_assert_no_errno(fd);
    return fd;
}

static void pack(const char *path, const char *as, const char *archive)
{
    auto_fd fd = create(archive);
    TarFailure failure;
    if (!tar_pack(path, as, (Sink){write_to_fd, &fd}, &failure))
        g_error("%s", failure.message);
}

static void craft(const char *archive, const Item *items)
{
    auto_fd fd = create(archive);
    TarWriter writer = {{write_to_fd, &fd}};
    for (const Item *item = items; item->name; item++) {
        const char *text = item->text ? item->text : "";
        bool is_link = item->type == '1' || item->type == '2';
        size_t size = is_link ? 0 : MAX(item->size, strlen(text));
        TarEntry entry = {item->type,
                          .mode = item->mode ? item->mode : 0755,
                          .uid = item->owner,
                          .gid = item->owner,
                          .size = (int64_t)size,
                          .mtime = {1000000000}};
        g_strlcpy(entry.name, item->name, PATH_MAX);
        g_strlcpy(entry.target, is_link ? text : "", PATH_MAX);
        g_assert_true(tar_write_header(&writer, &entry) && tar_write_bytes(&writer, text, size));
    }
    g_assert_true(tar_write_bytes(&writer, NULL, 2 * TAR_BLOCK) && tar_write_flush(&writer));
    buffer_clear(&writer.pending);
}

static bool try_unpack(const char *archive, UnpackMode mode, const char *into, TarFailure *failure)
{
    g_assert_no_errno(g_mkdir_with_parents(into, 0755));
    auto_fd dir = open_dir(into);
    auto_fd fd = open(archive, O_RDONLY | O_CLOEXEC);
    bool ok = tar_unpack(dir, mode, (Source){read_from_fd, &fd}, failure);
    g_assert_true(!ok || read(fd, &(char){0}, 1) == 0);
    return ok;
}

static void unpack(const char *archive, UnpackMode mode, const char *into)
{
    TarFailure failure;
    if (!try_unpack(archive, mode, into, &failure))
        g_error("%s", failure.message);
}

static void assert_refused(const char *archive, UnpackMode mode, const char *reason)
{
    TarFailure failure;
    g_assert_false(try_unpack(archive, mode, "out", &failure));
    if (!strstr(failure.message, reason))
        g_error("expected \"%s\" in: %s", reason, failure.message);
}

static void unpack_items(UnpackMode mode, const Item *items)
{
    craft("items.tar", items);
    unpack("items.tar", mode, "out");
}

static void assert_items_refused(UnpackMode mode, const char *reason, const Item *items)
{
    craft("items.tar", items);
    assert_refused("items.tar", mode, reason);
}

/* Its times are whole seconds, which is all that most formats keep. */
static void make_sample(bool with_long_names)
{
    shell("mkdir -p in/top/locked in/top/empty; cd in/top; seq 100000 >big; : >none;"
          "echo x >locked/f; echo y >'sp ace\n\377你'; ln big locked/same; ln -s ../no link;"
          "head -c 512 big >block; chmod 751 block; chmod 400 locked/f; chmod 555 locked");
    if (with_long_names)
        shell("cd in/top; l=$(printf %0120d 7); mkdir -p $l/$l; echo z >$l/$l/$l;"
              "ln $l/$l/$l zlink; ln -s $l/$l long; touch $(printf %096d 1) $(printf %097d 1)");
    shell("find in -exec touch -h -d @1234567890 {} +");
}

static void test_round_trip(void)
{
    make_sample(true);
    pack("in/top", "renamed", "a.tar");
    shell("mkdir out");
    obey_modes(true);
    umask(0777);
    unpack("a.tar", UNPACK_COPY, "out");
    assert_same_trees("out/renamed", "in/top", true);
    unpack("a.tar", UNPACK_COPY, "out");
    obey_modes(false);
    assert_same_trees("out/renamed", "in/top", true);
}

static void test_others_read_ours(void)
{
    make_sample(true);
    shell("cd in/top; mkfifo fifo; chown $OTHER:$OTHER block; chmod 6755 block;"
          "touch -d @1 . fifo; touch -d 1960-01-01 none; touch -d 2300-01-01 block");
    pack("in/top", "top", "a.tar");
    shell("mkdir gnu; tar -C gnu --warning=no-timestamp --numeric-owner -xpf a.tar;"
          "python3 -c 'import tarfile as t; a = t.open(\"a.tar\");"
          "a.extraction_filter = lambda m, _: m; a.extractall(\"python\")';"
          "find python -type l -exec touch -h -d @1234567890 {} +");
    assert_same_trees("gnu/top", "in/top", true);
    assert_same_trees("python/top", "in/top", true);
}

static void assert_unpacks_as_sample(const char *script, UnpackMode mode)
{
    shell(script);
    unpack("a.tar", mode, "out");
    assert_same_trees("out/top", "in/top", true);
    g_assert_true(tree_remove(AT_FDCWD, "out"));
}

static void test_we_read_others(void)
{
    make_sample(false);
    assert_unpacks_as_sample("tar -C in -H v7 -cf a.tar top", UNPACK_COPY);
    shell("d=in/top/$(printf %090d 1); mkdir $d; touch -d @5 $d/$(printf %090d 2) $d in/top");
    assert_unpacks_as_sample("tar -C in -H ustar -cf a.tar top", UNPACK_COPY);
    g_assert_true(tree_remove(AT_FDCWD, "in"));
    make_sample(true);
    shell("touch -d 1960-01-01 in/top/none; touch -d 2300-01-01 in/top/block");
    assert_unpacks_as_sample("tar -C in -H gnu -V label -cf a.tar top top/big", UNPACK_COPY);
    assert_unpacks_as_sample("tar -C in -H oldgnu -g state -cf a.tar .", UNPACK_COPY);
    assert_unpacks_as_sample("cd in; python3 -m tarfile -c ../a.tar top", UNPACK_COPY);

    shell("cd in/top; mkfifo fifo; chown -h $OTHER:$OTHER block link fifo empty; chmod 6755 block;"
          "touch -d @-1.25 none; touch -d @7.000000089 big");
    g_assert_no_errno(
        setxattr("in/top/block", "security.capability", capability, sizeof capability, 0));
    g_assert_no_errno(setxattr("in/top/empty", "user.bytes", "a\0\n=", 4, 0));
    assert_unpacks_as_sample("tar -C in -H pax --xattrs --pax-option comment=hi -cf a.tar top",
                             UNPACK_LAYER);
}

static void test_sparse(void)
{
    static const char *const formats[] = {"gnu", "pax --sparse-version 0.0",
                                          "pax --sparse-version 0.1", "pax --sparse-version 1.0"};
    shell("mkdir -p in/top; cd in/top; f=$(printf %0110d 1); touch $f; for i in $(seq 60); do "
          "truncate -s +32K $f; echo $i >>$f; done; truncate -s 1M holes; echo after >z;"
          "touch -d @1 * .");
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_autofree char *script = g_strdup_printf("tar -C in -S -H %s -cf a.tar top", formats[i]);
        assert_unpacks_as_sample(script, UNPACK_COPY);
    }
    shell("truncate -s 1T in/huge; tar -C in -S -cf a.tar huge");
    unpack("a.tar", UNPACK_COPY, "out");
    g_assert_cmpint(status_of("out/huge").st_size, ==, 1LL << 40);
    g_assert_cmpint(status_of("out/huge").st_blocks, <, 100);
}

static void test_pack_parts(void)
{
    shell("mkdir -p in/b; touch in/c in/a in/b/B in/b/a; ln -s in link");
    g_assert_no_errno(mknod("in/socket", S_IFSOCK | 0600, 0));
    auto_fd fd = create("a.tar");
    Sink sink = {write_to_fd, &fd};
    TarFailure failure;
    g_assert_true(tar_add_path("in", ".", sink, &failure));
    g_assert_true(tar_add_path("link", "x/link", sink, &failure));
    g_assert_true(tar_add_bytes("x/run", 0700, "hi", 2, sink, &failure));
    g_assert_false(tar_add_path("nothing", "x", sink, &failure));
    g_assert_cmpstr(failure.message, ==, "cannot pack \"nothing\": No such file or directory");
    g_assert_false(tar_add_path("in/socket", "x", sink, &failure));
    g_assert_nonnull(strstr(failure.message, "socket or a device"));
    g_assert_true(tar_finish(sink, &failure));
    shell("test \"$(tar -tf a.tar | xargs)\" = './ a b/ b/B b/a c x/link x/run'");

    shell("mkdir -m 711 out");
    umask(077);
    unpack("a.tar", UNPACK_COPY, "out");
    shell("cd out; test -L x/link; test $(cat x/run) = hi;"
          "test \"$(stat -c %a . x x/run | xargs)\" = '711 755 700'");

    shell("mkdir -p in/$(for i in $(seq 20); do printf %0250d/ 1; done)");
    g_assert_false(tar_pack("in", "in", sink, &failure));
    g_assert_nonnull(strstr(failure.message, "at most 4095 bytes"));
}

static bool write_one_chunk(void *context, const void *data, size_t size)
{
    return write_to_fd(context, data, size) && fail_with(EPIPE);
}

static void test_pack_large_numbers(void)
{
    shell("truncate -s 9G huge");
    auto_fd fd = create("a.tar");
    TarFailure failure;
    g_assert_false(tar_pack("huge", "huge", (Sink){write_one_chunk, &fd}, &failure));
    g_assert_cmpint(errno, ==, EPIPE);
    shell("tar -tvf a.tar 2>&1 | grep -q ' 9663676416 '");
    craft("a.tar", ITEMS({'0', "f", .owner = 3000000000}));
    shell("tar -tvf a.tar | grep -q ' 3000000000/3000000000 '");
}

static bool write_and_resize(void *context, const void *data, size_t size)
{
    shell("truncate -s 300000 in/a; if test -e in/b; then echo more >>in/b; fi; rm -f in/c");
    return write_to_fd(context, data, size);
}

static void test_pack_changing_files(void)
{
    shell("mkdir in; seq 200000 >in/a; seq 200000 >in/b; touch in/c; echo last >in/d");
    auto_fd fd = create("a.tar");
    TarFailure failure;
    g_assert_true(tar_pack("in", ".", (Sink){write_and_resize, &fd}, &failure));
    shell("mkdir out; tar -C out -xf a.tar; cmp in/d out/d; cmp -n 300000 in/a out/a;"
          "cmp -n 1288895 in/b out/b; test ! -e out/c");
}

static void test_copy_drops_privileges(void)
{
    unpack_items(UNPACK_COPY,
                 ITEMS({'x', "pax", "25 SCHILY.xattr.user.a=b\n"}, {'0', "f", "x", 06755, 1234},
                       {'5', "d", .mode = 03775}, {'6', "fifo"}, {'1', "same", "fifo"},
                       {'3', "device"}, {'0', ".wh.f"}, {'0', "dev/f"}));
    shell("cd out; test \"$(stat -c %a:%u f d | xargs)\" = '755:0 1775:0';"
          "test \"$(LC_ALL=C ls -A | xargs)\" = '.wh.f d dev f'");
    g_assert_cmpint(listxattr("out/f", NULL, 0), ==, 0);
}

static void test_copy_stays_inside(void)
{
    shell("mkdir -m 700 outside; echo mine >outside/f; touch -d @5 outside; cp -a outside before");
    g_autofree char *absolute = g_canonicalize_filename("outside/f", NULL);
    const Item link = {'2', "link", "../outside"};
    assert_items_refused(UNPACK_COPY, "leads outside", ITEMS({'0', "../outside/f"}));
    assert_items_refused(UNPACK_COPY, "leads outside", ITEMS({'0', "a/../b"}));
    assert_items_refused(UNPACK_COPY, "leads outside", ITEMS({'0', absolute}));
    assert_items_refused(UNPACK_COPY, "hard link", ITEMS({'1', "h", "../outside/f"}));
    assert_items_refused(UNPACK_COPY, "hard link", ITEMS({'1', "h", absolute}));
    assert_items_refused(UNPACK_COPY, "is missing", ITEMS({'1', "h", "nothing"}));
    assert_items_refused(UNPACK_COPY, "needs a folder", ITEMS(link, {'0', "link/f"}));
    assert_items_refused(UNPACK_COPY, "needs a folder", ITEMS(link, {'5', "link/"}));
    assert_items_refused(UNPACK_COPY, "needs a folder", ITEMS(link, {'1', "h", "link/f"}));
    assert_items_refused(UNPACK_COPY, "in its way", ITEMS({'5', "d"}, {'2', "d", "../outside"}));
    assert_items_refused(UNPACK_COPY, "no name", ITEMS({'2', ".", "outside"}));
    unpack_items(UNPACK_COPY, ITEMS({'2', "f", absolute}, {'1', "h", "f"}, {'0', "f", "new"},
                                    {'0', "h", "new"}, {'0', "..a.."}));
    shell("test \"$(LC_ALL=C ls -A out | xargs)\" = '..a.. d f h link'");
    assert_same_trees("outside", "before", true);
}

static void test_cut_short(void)
{
    craft("a.tar", ITEMS({'x', "pax", "9 path=f\n"}, {'0', "name", "new"}));
    static const struct {
        int size;
        bool is_whole_layer;
    } cuts[] = {{0, true},     {100, false}, {512, false}, {1024, false}, {1536, false},
                {1538, false}, {1539, true}, {2048, true}, {2100, false}};
    for (size_t i = 0; i < G_N_ELEMENTS(cuts); i++) {
        g_autofree char *script = g_strdup_printf(
            "mkdir -p out; echo old >out/f; head -c %d a.tar >cut.tar", cuts[i].size);
        shell(script);
        assert_refused("cut.tar", UNPACK_COPY, "cut short");
        shell(cuts[i].size < 1539 ? "test $(cat out/f) = old" : "test $(cat out/f) = new");
        shell("test $(ls -A out) = f");
        if (cuts[i].is_whole_layer)
            unpack("cut.tar", UNPACK_LAYER, "out");
        else
            assert_refused("cut.tar", UNPACK_LAYER, "cut short");
    }
}

static void test_damaged(void)
{
    static const struct {
        Item item;
        const char *reason;
    } cases[] = {
        {{'x', "pax", "12 path=a\0b\n", .size = 12}, "NUL byte"},
        {{'L', "name", "a\0b", .size = 4}, "NUL byte"},
        {{'x', "pax", "99 path=a\n"}, "pax header is damaged"},
        {{'x', "pax", "0 path=a\n"}, "pax header is damaged"},
        {{'x', "pax", "7 path\n"}, "pax header is damaged"},
        {{'x', "pax", "11 size=-1\n"}, "pax header is damaged"},
        {{'x', "pax", "29 size=99999999999999999999\n"}, "pax header is damaged"},
        {{'x', "pax", "28 size=9223372036854775807\n"}, "cut short"},
        {{'x', "pax", "21 GNU.sparse.size=1\n22 GNU.sparse.map=1,4\n"}, "sparse file"},
        {{'x', "pax", "21 GNU.sparse.size=9\n22 GNU.sparse.map=0,9\n"}, "sparse file"},
        {{'x', "pax", "21 GNU.sparse.size=9\n22 GNU.sparse.major=1\n"}, "sparse file"},
        {{'M', "volume"}, "multi-volume"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_items_refused(UNPACK_COPY, cases[i].reason,
                             ITEMS(cases[i].item, {'0', "f", "data"}));
    g_autofree char *huge = g_strnfill(2 << 20, 'a');
    assert_items_refused(UNPACK_COPY, "larger than 1 MiB", ITEMS({'x', "pax", huge}));
    assert_items_refused(UNPACK_COPY, "larger than 64 KiB", ITEMS({'g', "pax", huge}));
    huge[PATH_MAX] = '\0';
    assert_items_refused(UNPACK_COPY, "4095 bytes", ITEMS({'L', "name", huge}, {'0', "f"}));
    shell("test -z \"$(ls -A out)\"; seq 1000 >f; tar -czf a.tgz f; tar -cf a.tar f;"
          "(head -c 512 /dev/zero; cat a.tar) >gap.tar; (head -c 4608 a.tar; cat f) >junk.tar");
    assert_refused("a.tgz", UNPACK_LAYER, "if it is compressed");
    assert_refused("gap.tar", UNPACK_LAYER, "header is damaged");
    assert_refused("junk.tar", UNPACK_LAYER, "header is damaged");
}

static void craft_image_layers(void)
{
    int64_t other = other_id();
    craft("1.tar",
          ITEMS({'5', "./", .mode = 0751}, {'5', "usr"}, {'5', "usr/lib"}, {'2', "lib", "usr/lib"},
                {'2', "abs", "/usr/../../lib"}, {'0', "usr/lib/old", "1"}, {'0', "usr/lib/gone"},
                {'5', "early"}, {'0', "early/old"}, {'5', "late"}, {'0', "late/old"},
                {'5', "late/sub"}, {'0', "late/sub/old"}, {'0', "late/linked", "2"}, {'5', "tree"},
                {'5', "tree/sub"}, {'0', "tree/sub/f"}, {'5', "was-folder"}, {'0', "was-folder/f"},
                {'0', "was-file"}, {'2', "was-link", "usr"},
                {'x', "pax", "25 SCHILY.xattr.user.a=b\n"}, {'5', "plain", .owner = other}));
    craft("2.tar",
          ITEMS({'0', "/lib/new", "3", 04755, other}, {'0', "./abs/newer", "4"},
                {'0', "lib/.wh.gone"}, {'1', "same", "lib/old"}, {'0', "early/.wh..wh..opq"},
                {'0', "early/new"}, {'0', "late/sub/new"}, {'1', "late/link", "late/linked"},
                {'0', "late/.wh..wh..opq"}, {'0', ".wh.tree"}, {'0', ".wh.nothing"},
                {'0', "was-folder", "5"}, {'5', "was-file", .mode = 02555}, {'0', "was-file/f"},
                {'5', "was-link"}, {'5', "plain", .mode = 0700}, {'0', "usr/../own"},
                {'0', ".wh.own"}, {'6', "fifo", .owner = other}));
}

/* Applies the second layer the way a sandbox does: on an overlay over the first. */
static bool unpack_image_on_overlay(void)
{
    craft_image_layers();
    unpack("1.tar", UNPACK_LAYER, "lower");
    shell("mkdir upper; chmod --reference lower upper; touch -r lower upper");
    if (!mount_overlay("lower", "upper", "out"))
        return false;
    unpack("2.tar", UNPACK_LAYER, "out");
    return true;
}

static void test_layer_on_overlay(void)
{
    if (!unpack_image_on_overlay())
        return;
    shell("cd out; test \"$(find . -type f | LC_ALL=C sort | xargs)\" = './early/new ./late/link "
          "./late/sub/new ./own ./same ./usr/lib/new ./usr/lib/newer ./usr/lib/old ./was-file/f "
          "./was-folder'; test ../upper/same -ef ../upper/usr/lib/old;"
          " test ! -L was-link; test ! -e tree;"
          "test $(stat -c %a:%u lib/new) = 4755:$OTHER; test $(stat -c %Y usr/lib) = 1000000000");
    g_assert_no_errno(umount("out"));
}

static void test_layer_equals_umoci(void)
{
    g_autofree char *umoci = g_find_program_in_path("umoci");
    if (!umoci) {
        g_test_skip("umoci is not installed");
        return;
    }
    if (!unpack_image_on_overlay())
        return;
    shell("umoci init --layout i; umoci new --image i:t; umoci raw add-layer --image i:t 1.tar;"
          "umoci raw add-layer --image i:t 2.tar; umoci raw unpack --image i:t expected");
    /* umoci lets an opaque folder's whiteout change the time of a folder inside it. */
    shell("touch -r out/late/sub expected/late/sub");
    assert_same_trees("out", "expected", false);
    g_assert_no_errno(umount("out"));
}

static void test_layer_stays_inside(void)
{
    shell("mkdir outside; echo mine >outside/f; cp -a outside before");
    g_autofree char *absolute = g_canonicalize_filename("outside", NULL);
    assert_items_refused(UNPACK_LAYER, "leads outside", ITEMS({'0', "a/../../outside/f"}));
    assert_items_refused(UNPACK_LAYER, "hard link", ITEMS({'1', "h", "../outside/f"}));
    assert_items_refused(UNPACK_LAYER, "names no entry", ITEMS({'0', ".wh..."}));
    assert_items_refused(UNPACK_LAYER, "names no entry", ITEMS({'0', ".wh.."}));
    assert_items_refused(UNPACK_LAYER, "symbolic links", ITEMS({'2', "o", "o"}, {'0', "o/f"}));
    umask(077);
    unpack_items(UNPACK_LAYER,
                 ITEMS({'2', "up", "../outside"}, {'0', "up/.wh.f"}, {'0', "up/.wh..wh..opq"},
                       {'0', "up/f", "1"}, {'2', "abs", absolute}, {'0', "abs/f", "2"}));
    shell("test $(cat out/outside/f out$PWD/outside/f) = 12; test $(stat -c %a out/outside) = 755");
    assert_same_trees("outside", "before", true);
}

static void test_layer_leaves_out(void)
{
    shell("mkdir -p out/dev out/.hutch; touch out/dev/null out/.hutch/socket out/old out/device");
    unpack_items(UNPACK_LAYER,
                 ITEMS({'2', "proc", "elsewhere"}, {'0', "/sys/f"}, {'0', "dev/null", "x"},
                       {'2', "d", "/dev"}, {'0', "d/f"}, {'0', "d/.wh.null"}, {'0', ".wh.dev"},
                       {'1', "h", "d/null"}, {'4', "device"}, {'1', "same", "device"},
                       {'0', ".wh..wh..opq"},
                       {'x', "pax",
                        "38 SCHILY.xattr.user.overlay.opaque=y\n28 SCHILY.xattr.trusted.a=b\n"
                        "24 SCHILY.xattr.odd.a=b\n"},
                       {'5', "system"}, {'0', "unmapped", "x", 06755, 70000},
                       {'0', "wraps", "x", 04755, 1LL << 32}));
    shell("cd out; test \"$(find . | LC_ALL=C sort | xargs)\" = '. ./.hutch ./.hutch/socket ./d "
          "./dev ./dev/null ./system ./unmapped ./wraps'; test ! -s dev/null;"
          "test \"$(stat -c %a:%u:%g unmapped wraps | xargs)\" = '755:0:0 755:0:0'");
    g_assert_cmpint(listxattr("out/system", NULL, 0), ==, 0);
}

static void test_global_records(void)
{
    unpack_items(UNPACK_LAYER, ITEMS({'g', "pax", "11 mtime=7\n"}, {'0', "a"},
                                     {'x', "pax", "11 mtime=8\n"}, {'0', "b"}, {'0', "c"}));
    shell("cd out; test \"$(stat -c %Y * | xargs)\" = '7 8 7'");
}

int main(int argc, char **argv)
{
    static const TreeTest tests[] = {
        {"/tar/round-trip", test_round_trip},
        {"/tar/others-read-ours", test_others_read_ours},
        {"/tar/we-read-others", test_we_read_others},
        {"/tar/read/sparse", test_sparse},
        {"/tar/read/global-records", test_global_records},
        {"/tar/read/cut-short", test_cut_short},
        {"/tar/read/damaged", test_damaged},
        {"/tar/pack/parts", test_pack_parts},
        {"/tar/pack/large-numbers", test_pack_large_numbers},
        {"/tar/pack/changing-files", test_pack_changing_files},
        {"/tar/copy/drops-privileges", test_copy_drops_privileges},
        {"/tar/copy/stays-inside", test_copy_stays_inside},
        {"/tar/layer/on-overlay", test_layer_on_overlay},
        {"/tar/layer/equals-umoci", test_layer_equals_umoci},
        {"/tar/layer/stays-inside", test_layer_stays_inside},
        {"/tar/layer/leaves-out", test_layer_leaves_out},
    };
    return run_tree_tests(argc, argv, tests, G_N_ELEMENTS(tests));
}
