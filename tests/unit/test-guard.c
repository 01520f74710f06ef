/* The guard only reads these commands. Nothing here runs one. */

#include "tool/guard.h"

static void expect(char *const *rules, const char *const *codes, bool allowed)
{
    for (; *codes; codes++) {
        g_autoptr(GError) error = NULL;
        if (guard_check(rules, *codes, &error) != allowed)
            g_test_fail_printf("%s: %s", allowed ? "blocked" : "allowed", *codes);
        if (error)
            g_assert_cmpint(error_kind(error), ==, ERROR_FORBIDDEN);
    }
}

#define BLOCKED(rules, ...) expect(rules, (const char *const[]){__VA_ARGS__, NULL}, false)
#define ALLOWED(rules, ...) expect(rules, (const char *const[]){__VA_ARGS__, NULL}, true)

static void test_usual_rules(void)
{
    BLOCKED(NULL, "rm -rf x", "rm -fr x", "rm -r x", "rm -f -r x", "rm x -Rv", "rm --recursive x",
            "mkfs x", "mkfs.ext4 x", "dd of=y if=x", "shutdown -h now", "reboot", "/sbin/reboot",
            "poweroff", "halt", "systemctl reboot", "sudo ls", "kill -9 1", "kill -KILL 1",
            "kill -s KILL 1", "kill -n 9 1", "pkill -9 x", "killall x",
            ":(){:|:&};:", ":(){ :|:& };:", "f () {\n f | f &\n}; f", "function f { f|f& }");
    ALLOWED(NULL, "", "rm x", "rm -f report", "rm --force x", "rm -- -r", "kill 9", "kill -19 1",
            "kill -TERM 99", "dd --help", "systemctl status x", "./halting", "git rm -r x",
            "f() { cat; }; f | f");
}

static void test_where_commands_stand(void)
{
    BLOCKED(NULL, "a && sudo b", "a||halt", "a;halt", "a | halt", "a & halt", "a\nhalt", "halt\r\n",
            "(halt)", "{ halt; }", "! halt", "if halt; then a; fi", "if a; then halt; fi",
            "for x in y; do halt; done", "case x in a|b) halt;; esac",
            "case x in (a) b;; esac; halt", "echo $(reboot)", "echo \"a $(b $(reboot))\"",
            "echo `halt`", "x=$(halt)", "cat <(halt)", "X=1 Y='a b' halt", "> f halt", "2>&1 halt",
            "rm &>f -r x", "'halt'", "ha\"l\"t", "\\halt", "ha\\\nlt", "a # b\nhalt",
            "f() { halt; }", "echo $((1 << 2))\nhalt", "echo a#b; halt", "cat <<< x\nhalt",
            "echo $'\\''; halt");
    ALLOWED(NULL, "echo halting", "echo halt", "grep sudo file", "echo 'a; reboot'",
            "echo \"rm -rf x\"", "echo '$(reboot)'", "echo \"\\$(reboot)\"", "a # ; halt",
            "echo > halt", "a=(halt reboot)", "for x in halt; do a; done", "echo $(a) halt",
            "echo `a` halt", "case x in\nhalt) a;;\nb|reboot) c;;\nesac", "echo a \\\n halt",
            "halt=1", "echo $((halt))", "rm x; ls -r", "diff <(a) halt");
}

static void test_commands_that_run_commands(void)
{
    BLOCKED(NULL, "env X=1 halt", "env -u X -i halt", "nohup nice -n 5 halt", "timeout -k 1 5 halt",
            "time halt", "exec halt", "command halt", "ls | xargs -n 1 rm -r", "busybox reboot",
            "sh -c 'reboot'", "/bin/bash -lc \"a; sh -c 'halt'\"", "eval 'a; halt'",
            "find . -exec ls {} \\; -exec rm -rf {} +");
    ALLOWED(NULL, "command -v sudo", "env", "timeout", "nice -n", "env echo halt", "sh -c",
            "sh -c 'echo halt'", "sh halt", "find . -name halt", "find -exec",
            "find . -exec rm {} \\; -printf x -r");
}

static void test_here_documents(void)
{
    ALLOWED(NULL, "cat <<EOF\nreboot\nit's\nEOF", "cat <<'E' > f\n$(reboot)\nE\n",
            "cat <<A <<B\nhalt\nA\nhalt\nB", "cat <<E\nEE\n E\nhalt",
            "x=$(cat <<'E'\n) halt\nE\n)");
    BLOCKED(NULL, "cat <<E\nit's\nE\nhalt", "cat <<-E\n\tx\n\tE\nhalt", "cat <<E; halt\nE",
            "cat <<E\n$(halt)\nE");
}

static void test_own_rules(void)
{
    char *rules[] = {"", " git  push -f|--force* ", "/usr/bin/apt*|dpkg", NULL};
    BLOCKED(rules, "git push -uf", "git -C x push --force-with-lease", "sudo -u x apt-get y",
            "dpkg");
    ALLOWED(rules, "git push", "git add -f", "reboot", "''");
    ALLOWED(((char *[]){NULL}), "reboot");
}

static void test_deep_nesting(void)
{
    static const char *const openers[] = {"$(", "\"$(", "eval ", "env ", "find -exec "};
    for (size_t i = 0; i < G_N_ELEMENTS(openers); i++) {
        g_autoptr(GString) code = g_string_new(NULL);
        while (code->len < 100000)
            g_string_append(code, openers[i]);
        BLOCKED(NULL, code->str);
    }
}

/* The sanitizers watch this one. */
static void test_unfinished_code(void)
{
    static const char *const pieces[] = {"$(", "`", "'",     "\"", "\\",        "<<",    "\n",
                                         " ",  "(", ")",     "=(", "|",         "&",     ";;",
                                         "a",  "#", "case ", "$'", "function ", "sh -c "};
    for (int i = 0; i < 20000; i++) {
        g_autoptr(GString) code = g_string_new(NULL);
        for (int count = g_test_rand_int_range(1, 12); count > 0; count--)
            g_string_append(code, pieces[g_test_rand_int_range(0, G_N_ELEMENTS(pieces))]);
        g_autofree char *exact = g_strdup(code->str);
        ALLOWED(((char *[]){"halt", NULL}), exact);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/guard/usual-rules", test_usual_rules);
    g_test_add_func("/guard/where-commands-stand", test_where_commands_stand);
    g_test_add_func("/guard/commands-that-run-commands", test_commands_that_run_commands);
    g_test_add_func("/guard/here-documents", test_here_documents);
    g_test_add_func("/guard/own-rules", test_own_rules);
    g_test_add_func("/guard/deep-nesting", test_deep_nesting);
    g_test_add_func("/guard/unfinished-code", test_unfinished_code);
    return g_test_run();
}
