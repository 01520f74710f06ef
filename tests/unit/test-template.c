/* What template files mean. */
#include "test-template.h"

static void assert_strings(char **actual, const char *expected)
{
    g_autofree char *joined = g_strjoinv(" ", actual);
    g_assert_cmpstr(joined, ==, expected);
}

static void assert_json(const json_t *actual, const char *expected)
{
    g_autofree char *text = g_strdelimit(json_text(actual), "\"", '\'');
    g_assert_cmpstr(text, ==, expected);
}

static void test_builtins(void)
{
    g_autoptr(Template) coding = load(NULL, NULL);
    g_assert_cmpstr(coding->name, ==, "coding");
    g_assert_cmpstr(coding->description, ==, "Python");
    g_assert_cmpstr(coding->workdir, ==, "/workspace");
    g_assert_cmpuint(coding->steps->len, ==, 1);

    g_autoptr(Template) host = load("host", NULL);
    g_assert_cmpint(host->installation, ==, INSTALLATION_HOST);
    g_assert_cmpuint(host->steps->len, ==, 0);

    g_autoptr(Template) game = load("vr/opensaber@1", NULL);
    g_assert_cmpstr(game->name, ==, "vr/opensaber");
    g_assert_null(game->description);
    g_assert_cmpstr(game->user, ==, "ga");
    assert_json(game->controls,
                "{'desktop':{'width':1280,'provider':'desktop'},'vr':{'provider':'monado'}}");

    g_auto(GStrv) names = template_list("builtins");
    assert_strings(names, "coding gnome host vr/opensaber");
}

static void test_steps(void)
{
    put("project/base/base.toml",
        "[setup]\nscript = 'b.sh'\nuser = 1000\n[env]\nA = 1\nB = true\n");
    put("project/base/b.sh", "");
    put("project/app/main.py", "");
    g_autoptr(Template) template =
        load_text("extends = 'base/base'\n[env]\nA = 'two'\n"
                  "[setup]\nscript = './install.sh'\ninputs = ['app/', 'app\\main.py']\n");
    g_assert_cmpuint(template->steps->len, ==, 3);
    const Step *base = template->steps->pdata[1];
    const Step *own = template->steps->pdata[2];
    g_assert_true(g_str_has_suffix(base->folder, "/project/base"));
    g_assert_cmpstr(base->user, ==, "1000");
    assert_strings(base->env, "LANG=C.UTF-8 A=1 B=true");
    g_assert_cmpstr(own->script, ==, "install.sh");
    g_assert_null(own->user);
    assert_strings(own->inputs, "app app/main.py");
    assert_strings(own->env, "LANG=C.UTF-8 A=two B=true");
}

static void test_parents(void)
{
    put("project/coding.toml", "extends = 'coding'\nuser = 'mine'\n");
    g_autoptr(Template) namesake = load_text("extends = 'coding.toml'\n");
    g_assert_cmpstr(namesake->user, ==, "mine");
    g_assert_cmpuint(namesake->steps->len, ==, 1);
    g_autoptr(Template) builtin = load_text("extends = 'coding@1'\n");
    g_assert_null(builtin->user);
    g_autoptr(Template) installed = load_text("installation = 'gnome'\n");
    g_assert_cmpstr(installed->user, ==, "ga");

    put("project/0.toml", "user = 'first'\n");
    for (int i = 1; i <= 300; i++) {
        g_autofree char *path = g_strdup_printf("project/%d.toml", i);
        g_autofree char *text = g_strdup_printf("extends = '%d'\n", i - 1);
        put(path, text);
    }
    g_autoptr(Template) deep = load("project/300.toml", NULL);
    g_assert_cmpstr(deep->user, ==, "first");
}

static void test_resources(void)
{
    put("project/base.toml", "[resources]\ncpu = 2\npids = 64\nruntime_memory = '512MiB'\n"
                             "network = {mode = 'allowlist', allowed_hosts = ['example.org']}\n");
    g_autoptr(Template) template = load_text(
        "schema_version = 1\nextends = 'base'\nname = 'x'\n[runtime_options]\ninit = 'agent'\n"
        "[resources]\ncpu = 0.5\ngpu = false\nstorage = 'disk'\n"
        "memory = {guest = '8g', runtime = '1GiB'}\nnetwork.allow_cidrs = ['10.1.0.0/16']\n");
    g_assert_cmpfloat(template->resources.cpu, ==, 0.5);
    g_assert_cmpint(template->resources.pids, ==, 64);
    g_assert_cmpuint(template->resources.memory, ==, 8ULL << 30);
    g_assert_cmpint(template->resources.network.mode, ==, NETWORK_ALLOWLIST);
    assert_strings(template->resources.network.allowed_hosts, "example.org");
    assert_strings(template->resources.network.allow_cidrs, "10.1.0.0/16");
}

static void test_images(void)
{
    put("project/t.toml", "[setup]\nscript = 'install.sh'\n[services.a]\ncommand = 'a'\n");
    g_autoptr(Template) swapped = load("project/t.toml", "python:3.12");
    g_assert_cmpstr(swapped->image, ==, "docker://docker.io/library/python:3.12");
    g_assert_cmpuint(swapped->steps->len, ==, 1);
    assert_strings(((Step *)swapped->steps->pdata[0])->env, "");
    g_assert_cmpuint(swapped->services->len, ==, 1);
    g_assert_null(swapped->workdir);
    g_assert_null(swapped->command_shell);
    g_assert_cmpuint(swapped->resources.memory, ==, 1 << 30);

    g_autoptr(Template) alone = load(NULL, "python:3.12");
    g_assert_cmpstr(alone->name, ==, alone->image);
    g_assert_cmpuint(alone->steps->len + alone->resources.memory, ==, 0);

    put("project/layout/oci-layout", "{}");
    g_autofree char *here = g_get_current_dir();
    g_autofree char *expected = g_strdup_printf("oci:%s/project/layout", here);
    static const char *const spellings[] = {
        "image = 'oci:layout'", "image = './layout'", "extends = 'coding'\nimage = '.\\layout'",
        "image = {format = 'oci', url = 'oci:../project/layout'}"};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autoptr(Template) local = load_text(spellings[i]);
        g_assert_cmpstr(local->image, ==, expected);
        g_assert_cmpuint(local->steps->len, ==, 0);
    }

    put("project/base.toml", "image = 'python'\n");
    g_autoptr(Template) rebased = load_text("extends = 'base'\ninstallation = 'host'\n");
    g_assert_null(rebased->image);
}

static void assert_order(const GPtrArray *services, const char *expected)
{
    g_autofree char **names = g_new0(char *, services->len + 1);
    for (guint i = 0; i < services->len; i++)
        names[i] = ((Service *)services->pdata[i])->name;
    assert_strings(names, expected);
}

static void test_service_order(void)
{
    g_autoptr(Template) template =
        load_text("[services.zed]\ncommand = 'z'\n[services.web]\ncommand = 'w'\nafter = 'db'\n"
                  "[services.db]\ncommand = 'd'\nafter = ['zed']\n[services.a]\ncommand = 'a'\n");
    assert_order(template->services, "zed db web a");
    const Service *first = template->services->pdata[0];
    g_assert_cmpint(first->ready_timeout, ==, 120000);
    g_assert_cmpint(first->restart, ==, RESTART_NEVER);
}

static void test_merging(void)
{
    put("project/base.toml",
        "extends = 'vr/opensaber'\n[services.web]\ncommand = ['a', 'b']\nuser = 'www'\n"
        "env = {A = '1', B = '2'}\nready.exec = 'true'\n[services.old]\ncommand = 'o'\n");
    g_autoptr(Template) template = load_text(
        "extends = 'base.toml'\n[services.web]\ncommand = ['c']\nenv.B = 3\nready.tcp = 80\n"
        "[services.old]\nenabled = false\n[capabilities.vr]\nenabled = false\n"
        "[controls.desktop]\nenabled = true\nuser = 'x'\n");
    assert_order(template->services, "web");
    const Service *web = template->services->pdata[0];
    assert_strings(web->command.argv, "c");
    assert_strings(web->env, "A=1 B=3");
    g_assert_cmpstr(web->user, ==, "www");
    g_assert_cmpint(web->ready.tcp, ==, 80);
    g_assert_null(web->ready.exec.shell);
    assert_json(template->controls, "{'desktop':{'width':1280,'user':'x','provider':'desktop'}}");
}

/* Each is read from TOML, written as JSON and read again. */
static void test_service_spellings(void)
{
    static const struct {
        const char *line, *key, *expected;
    } cases[] = {
        {"ready = { exec = 'curl -fsS x' }", "ready", "{'exec':'curl -fsS x'}"},
        {"ready.exec = ['test', '-e', 'f']", "ready", "{'exec':['test','-e','f']}"},
        {"ready.tcp = 'localhost:5432'", "ready", "{'tcp':5432}"},
        {"ready.tcp = '5432'", "ready", "{'tcp':5432}"},
        {"ready.tcp = 'tcp://[::1]:1'", "ready", "{'tcp':1}"},
        {"ready.http = 8000", "ready", "{'http':'http://localhost:8000/'}"},
        {"ready.http = 'HTTP://127.0.0.1'", "ready", "{'http':'http://localhost:80/'}"},
        {"ready.http = ':81?a=%20#b'", "ready", "{'http':'http://localhost:81/?a=%20'}"},
        {"ready.http = \"localhost:8/a b\\nc\"", "ready",
         "{'http':'http://localhost:8/a%20b%0Ac'}"},
        {"ready = {}", "ready", "{}"},
        {"ready_timeout = '1m 1ms'", "ready_timeout", "60.001"},
        {"restart = 'on_failure'", "restart", "'on-failure'"},
        {"restart = 'unless-stopped'", "restart", "'always'"},
        {"restart = true", "restart", "'always'"},
        {"restart = 'No'", "restart", "'never'"},
        {"cwd = '/srv'", "cwd", "'/srv'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat("[services.s]\ncommand = 'c'\n", cases[i].line, NULL);
        g_autoptr(Template) template = load_text(text);
        json_auto_t *stored = services_to_json(template->services);
        g_autoptr(GPtrArray) services = NULL;
        g_assert_true(read_services(NULL, stored, &services, NULL));
        json_auto_t *again = services_to_json(services);
        assert_json(json_object_get(json_object_get(again, "s"), cases[i].key), cases[i].expected);
    }
}

static void test_saved_forms(void)
{
    static const char text[] =
        "\xef\xbb\xbf# žluťoučký\r\n[env]\r\n\u00a0 A\u00a0= '''x\r\ny'''\r\n"
        "B = \"\"\"a \\\r\n  é\"\"\"\"\r\n\"user\" = 2024-01-02\r\n";
    for (const char *const *encoding = (const char *[]){"UTF-8", "UTF-16LE", "UTF-16BE", NULL};
         *encoding; encoding++) {
        size_t size = 0;
        g_autofree char *saved = g_convert(text, -1, *encoding, "UTF-8", NULL, &size, NULL);
        put_bytes("project/t.toml", saved, size);
        g_autoptr(Template) template = load("project/t.toml", NULL);
        assert_strings(template->env, "LANG=C.UTF-8 A=x\ny B=a é\" user=2024-01-02");
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_test("/template/builtins", test_builtins);
    add_test("/template/steps", test_steps);
    add_test("/template/parents", test_parents);
    add_test("/template/resources", test_resources);
    add_test("/template/images", test_images);
    add_test("/template/merging", test_merging);
    add_test("/template/saved-forms", test_saved_forms);
    add_test("/template/services/order", test_service_order);
    add_test("/template/services/spellings", test_service_spellings);
    return g_test_run();
}
