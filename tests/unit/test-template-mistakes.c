/* What the author of a wrong template is told. */
#include "test-template.h"

typedef struct {
    const char *text;
    const char *message; /* what follows "t.toml:" */
} Mistake;

static void assert_refused(const char *reference, ErrorKind kind, const char *pattern)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(try_load(reference, NULL, &error));
    assert_failure(error, kind, pattern);
}

static void assert_mistakes(const Mistake *mistakes)
{
    for (; mistakes->text; mistakes++) {
        g_autofree char *pattern = g_strconcat("/*/project/t.toml:", mistakes->message, NULL);
        put("project/t.toml", mistakes->text);
        assert_refused("project/t.toml", ERROR_INVALID, pattern);
    }
}

static void test_syntax(void)
{
    assert_mistakes((const Mistake[]){
        {"\n[resources]\nmemory = 8GiB\n", "3: *text goes in quotes*"},
        {"[setup]\nscript = \"scripts\\install.sh\"\n", "2: *write / in paths*"},
        {"\nuser = “me”\n", "2: *straight quotes*"},
        {"user = 'a'\nuser = 'b'\n", "2: *keep one of the two"},
        {"```toml\n", "1: *Markdown fence"},
        {"user: me\n", "1: *a template is TOML*"},
        {"\n[[[a]]]\n", "2: *"},
        {"\n# caf\xe9\n", "2: *save the file as UTF-8"},
        {"[resources]\ncpu = nan\n", "2: inf and nan*"},
        {"[env]\n\"a\\u0000\" = ''\n", "2: *NUL*"},
        {"\na.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.'a' = 1\n", "2: nested more than 16 deep*"},
        {"a = [[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]\n", "1: nested more than 16 deep*"},
        {0},
    });
}

static void test_keys(void)
{
    assert_mistakes((const Mistake[]){
        {"\n\nextend = 'coding'\n", "3: unknown key \"extend\"; did you mean \"extends\"?"},
        {"[resources]\ncpu = 1\nmemroy = 1\n", "3: resources: *did you mean \"memory\"?"},
        {"[resources]\ncpu = 'many'\n", "2: resources: cpu: expected a number*"},
        {"[resources.memory]\n\nguest = '1MiB'\n", "3: *at least 16 MiB*"},
        {"[resources.network]\n\nmood = 'offline'\n", "3: *did you mean \"mode\"?"},
        {"schema_version = 2\n", "1: *version 1*"},
        {"workdir = 'app'\n", "1: *not an absolute path*"},
        {"user = ''\n", "1: user: is empty*"},
        {"installation = 'debain'\n", "1: *did you mean \"debian\"?"},
        {"image = 'a'\ninstallation = 'host'\n", "2: *keep one of them"},
        {"\nimage = 'docker://Not An Image'\n", "2: image: *"},
        {"[env]\nA = 1\nPYTHON = 3.10\n", "3: env: PYTHON: put this number in quotes*"},
        {"[env]\nA = 1\n'B=C' = ''\n", "3: *cannot be the name*"},
        {"[env]\nA = 1\n  workdir = '/w'\n", "3: *move it above the first header*"},
        {"[setup]\nscript = 'install.sh'\nextends = 'gnome'\n", "3: *is in [setup]; move it*"},
        {"[controls.a]\ncommand_shell = 'sh'\n", "2: *is in [controls.a]; move it*"},
        {"[controls.a]\nprovider = 1\n", "2: *expected a string*"},
        {"\033 = 1", "1: *"},
        {"\"\\u001b[2J\" = 1", "1: unknown key \"\\x1b[2J\"*"},
        {0},
    });
}

static void test_unsupported(void)
{
    assert_mistakes((const Mistake[]){
        {"[resources]\ngpu = 1.5\n", "2: *a model such as*"},
        {"[resources]\nstorage = 'memory'\n", "2: *are on disk*"},
        {"[resources]\nmemory = {guest = '1g', disk = '8g'}\n", "2: *not supported*"},
        {"[runtime_options]\ninit = 'systemd'\n", "2: *its own init*"},
        {"[image]\nsha256 = 'ab'\nformat = 'qcow2.zip'\nurl = 'x'\n", "3: *no virtual machine*"},
        {"base_snapshot = 'vr-base@1'\n", "1: *not supported*"},
        {0},
    });
}

static void test_paths(void)
{
    put("secret", "");
    g_assert_no_errno(symlink("../secret", "project/leak"));
    g_assert_no_errno(mkfifo("project/pipe", 0600));
    assert_mistakes((const Mistake[]){
        {"\n[setup]\ninputs = []\n", "2: setup: \"script\" is missing"},
        {"[setup]\nscript = 'instal.sh'\n", "2: *does not exist; did you mean \"install.sh\"?"},
        {"[setup]\nscript = \"scripts\\tools.sh\"\n", "2: *write / in paths"},
        {"[setup]\nscript = '.'\n", "2: *is a folder*"},
        {"[setup]\nscript = 'leak'\n", "2: *outside the folder*"},
        {"[setup]\nscript = 'install.sh'\ninputs = [\n'.',\n'../secret']\n", "5: *outside the*"},
        {"[setup]\nscript = 'install.sh'\ninputs = 'pipe'\n", "3: *is a FIFO*"},
        {"[setup]\nscript = 'install.sh'\ninputs = ['*.txt']\n", "3: *not expanded*"},
        {0},
    });
    assert_refused("project/pipe", ERROR_INVALID, "*is a FIFO*");
    assert_refused("project", ERROR_INVALID, "*is a folder*");
    assert_refused("project/t.tml", ERROR_NOT_FOUND, "*did you mean \"t.toml\"?");
}

static void test_extends(void)
{
    put("project/host.toml", "");
    put("project/base.toml", "");
    assert_mistakes((const Mistake[]){
        {"\nextends = 'gnom'\n", "2: *the built-ins are coding, *did you mean \"gnome\"?"},
        {"extends = 'bsae'\n", "1: *did you mean \"base.toml\"?"},
        {"extends = './bsae.toml'\n", "1: *did you mean \"base.toml\"?"},
        {"extends = 'host'\n", "1: *could be */project/host.toml or */builtins/host.toml*"},
        {"extends = ['coding']\n", "1: extends: expected a string*"},
        {"extends = 't'\n", "1: extends: a cycle*"},
        {0},
    });
    put("project/t.toml", "extends = 'a'\n");
    put("project/a.toml", "extends = 'b'\n");
    put("project/b.toml", "\nextends = 'a'\n");
    assert_refused("project/t.toml", ERROR_INVALID,
                   "*/b.toml:2: */a.toml -> */b.toml -> */a.toml;*");
    put("project/b.toml", "\n\nuser = []\n");
    assert_refused("project/t.toml", ERROR_INVALID, "*/b.toml:3: user: *");
    assert_refused("codign", ERROR_NOT_FOUND, "*coding, gnome, host, vr/opensaber; did you mean*");
    assert_refused("../project/t", ERROR_NOT_FOUND, "no template is named*");
}

static void test_services(void)
{
    put("project/base.toml", "[services.db]\ncommand = 'd'\n[services.web]\ncommand = 'w'\n"
                             "after = 'db'\n");
    assert_mistakes((const Mistake[]){
        {"\n[services.a]\nuser = 'x'\n", "2: services: a: \"command\" is missing"},
        {"[services.a]\ncommand = []\n", "2: *is empty*"},
        {"[services.a]\ncommand = ['sleep',\n5]\n", "3: *item 2: expected a string*"},
        {"[services.a]\nworkdir = '/w'\n", "2: *its folder is \"cwd\""},
        {"[services]\ncommand = 'c'\n", "2: *expected a table*"},
        {"[services.'../a']\ncommand = 'c'\n", "1: *rename it"},
        {"[services.a]\nrestart = 'alway'\n", "2: *did you mean \"always\"?"},
        {"[services.a]\nready = 'true'\n", "2: *{ tcp = 8000 }*"},
        {"[services.a]\nready = {tcp = 1, http = 2}\n", "2: *one of exec, tcp and http*"},
        {"[services.a]\nready.tcp = 65536\n", "2: *a port from 1 to 65535*"},
        {"[services.a]\nready.tcp = 'localhost'\n", "2: *a port from 1 to 65535*"},
        {"[services.a]\nready.http = 'http://example.org/'\n", "2: *not the sandbox's loopback*"},
        {"[services.a]\nready.http = 'https://localhost/'\n", "2: *only http://*"},
        {"extends = 'base'\n[services.web]\nafter = 'bd'\n", "3: *did you mean \"db\"?"},
        {"extends = 'base'\n[services.wbe]\nenabled = false\n", "2: *did you mean \"web\"?"},
        {"[services.a]\ncommand = 'a'\nafter = 'b'\n[services.b]\ncommand = 'b'\nafter = 'a'\n",
         "6: *a -> b -> a;*"},
        {0},
    });
    put("project/t.toml", "extends = 'base'\n[services.db]\nenabled = false\n");
    assert_refused("project/t.toml", ERROR_INVALID, "*/base.toml:5: *no service is named \"db\"*");
}

static void test_limits(void)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 65; i++)
        g_string_append_printf(text, "[services.s%d]\ncommand = 'c'\n", i);
    put("project/t.toml", text->str);
    assert_refused("project/t.toml", ERROR_TOO_LARGE, "*t.toml:1: *the limit is 64");
    g_assert_no_errno(truncate("project/t.toml", 1 << 30));
    assert_refused("project/t.toml", ERROR_TOO_LARGE, "*limit of 256 KiB*");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_test("/template/mistakes/syntax", test_syntax);
    add_test("/template/mistakes/keys", test_keys);
    add_test("/template/mistakes/unsupported", test_unsupported);
    add_test("/template/mistakes/paths", test_paths);
    add_test("/template/mistakes/extends", test_extends);
    add_test("/template/mistakes/services", test_services);
    add_test("/template/mistakes/limits", test_limits);
    return g_test_run();
}
