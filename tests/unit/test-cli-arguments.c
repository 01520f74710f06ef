/* From a command line to what the daemon is asked. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/request.h"

/* The sandbox's options and the operands of `line`, or the message of its failure. */
static char *outcome(const char *line)
{
    g_auto(GStrv) words = NULL;
    g_assert_true(g_shell_parse_argv(line, NULL, &words, NULL));
    g_autoptr(GError) error = NULL;
    g_auto(Invocation) invocation = {0};
    const Command *command = command_find(words[0], &error);
    if (!command || !command_parse(command, words + 1, &invocation, &error))
        return g_strdup(error->message);
    json_auto_t *sandbox = request_sandbox(&invocation, &error);
    if (!sandbox)
        return g_strdup(error->message);
    g_autofree char *body = json_text(sandbox);
    g_autofree char *operands = g_strjoinv("|", (char **)invocation.operands);
    return g_strconcat(g_strdelimit(body, "\"", '\''), operands, NULL);
}

static void test_good_lines(void)
{
    static const char *const cases[][2] = {
        {"run ls -l --memory", "{}ls|-l|--memory"},
        {"run --memory=1k --ttl 1m30s -- --odd ''", "{'memory':1024,'ttl':90.0}--odd|"},
        {"exec -u me box -it -eA=b=c ls -- -u", "{'env':{'A':'b=c'},'user':'me'}box|ls|--|-u"},
        {"create --env A=1 -e FROM_HOST -e A=", "{'env':{'A':'','FROM_HOST':'x y'}}"},
        {"create --template host --image oci:../usr:org/app:1",
         "{'template':'host','image':'oci:/usr:org/app:1'}"},
        {"create --image python:3.12", "{'image':'python:3.12'}"},
        {"create --mount .:/a --mount ../etc/:/b:rw",
         "{'mounts':[{'source':'/dev','destination':'/a','read_only':true},"
         "{'source':'/etc','destination':'/b','read_only':false}]}"},
        {"create --setup null --input /dev/zero --input absent",
         "{'setup':{'script':'/dev/null','inputs':['zero','absent']}}"},
        {"create --network 'a.org, b.org' --allow-cidr 192.0.2.0/24",
         "{'network':{'mode':'allowlist','allowed_hosts':['a.org','b.org'],"
         "'allow_cidrs':['192.0.2.0/24']}}"},
    };
    g_assert_no_errno(chdir("/dev"));
    g_setenv("FROM_HOST", "x y", true);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *seen = outcome(cases[i][0]);
        g_assert_cmpstr(seen, ==, cases[i][1]);
    }
}

static void test_mistakes(void)
{
    static const char *const cases[][2] = {
        {"craete", "did you mean \"create\"?"},
        {"run --memroy 1g ls", "did you mean \"--memory\"?"},
        {"run -env A=b ls", "did you mean \"--env\"?"},
        {"exec box --memory 1g ls", "--memory does not apply"},
        {"run --name -- ls", "--name needs a value"},
        {"run --tty=yes ls", "--tty takes no value"},
        {"run --cpu 1 --cpu 2 ls", "given twice"},
        {"run --cpu nan ls", "not a number of cores"},
        {"run --pids -1 ls", "not a whole number"},
        {"run --env NEVER_EXPORTED ls", "NEVER_EXPORTED is not set"},
        {"run --mount .:relative ls", "absolute DST"},
        {"run --mount .:/a:rx ls", "is not SRC:DST"},
        {"run --template absent.toml ls", "\"absent.toml\": No such file"},
        {"run --from s --image i ls", "exclude each other"},
        {"run echo \xff", "is not UTF-8"},
        {"rm ''", "an argument is empty"},
        {"rename a", "too few arguments"},
        {"info a b", "unexpected \"b\""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *seen = outcome(cases[i][0]);
        if (!strstr(seen, cases[i][1]))
            g_test_fail_printf("%s: %s", cases[i][0], seen);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/arguments/good", test_good_lines);
    g_test_add_func("/arguments/mistakes", test_mistakes);
    return g_test_run();
}
