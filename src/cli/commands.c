#include "cli/commands.h"

#include "base/text.h"

#define PROGRAM_OPTIONS                                                                            \
    (WITH(ENV) | WITH(USER) | WITH(COMMAND) | WITH(CWD) | WITH(TIMEOUT) | WITH(LOGIN) |            \
     WITH(TTY) | WITH(INTERACTIVE) | WITH(NO_STDIN))
#define CALLER_OPTIONS                                                                             \
    (WITH(AS_USER) | WITH(SESSION) | WITH(SANDBOX) | CREATION_OPTIONS | WITH(ENV))
#define LISTING_OPTIONS (WITH(QUIET) | WITH(JSON))

#define EXIT_STATUSES                                                                              \
    "The exit status is the command's: 128+N after signal N, 124 after a timeout, and 126 or\n"    \
    "127 as in a shell. 125 is Hutch's own failure. Signals are passed on to the command, and\n"   \
    "a second Ctrl-C kills it."

const Command commands[] = {
    {"run", "[--] PROGRAM [ARGUMENT...]", "Run a command in a throwaway sandbox", do_run, 0,
     ANY_NUMBER, CREATION_OPTIONS | PROGRAM_OPTIONS, .program_at = 1, .heading = "Run commands",
     .details = EXIT_STATUSES,
     .examples =
         "hutch run -- python3 -c 'print(6 * 7)'\n"
         "hutch run --network offline --mount .:/workspace:rw --timeout 5m -- python -m unittest\n"
         "hutch run --image alpine -c 'cat /etc/os-release | head -1'"},
    {"exec", "ID [--] PROGRAM [ARGUMENT...]", "Run a command in a sandbox", do_exec, 1, ANY_NUMBER,
     PROGRAM_OPTIONS | WITH(BACKGROUND) | WITH(JSON), .program_at = 2, .details = EXIT_STATUSES,
     .examples = "hutch exec dev -- pip install requests\n"
                 "hutch exec dev -t top\n"
                 "hutch exec dev --background -- python3 -m http.server 8000"},
    {"shell", "[ID]", "Open a login shell; with no ID, in a throwaway sandbox", do_shell, 0, 1,
     SANDBOX_OPTIONS | WITH(CWD) | WITH(TIMEOUT),
     .details = "If stdin is not a terminal, the shell reads its commands from there.",
     .examples = "hutch shell\n"
                 "hutch shell dev --user root\n"
                 "hutch shell dev < steps.sh"},
    {"ps", "ID", "List a sandbox's commands and services", do_ps, 1, 1, LISTING_OPTIONS,
     .examples = "hutch ps dev"},
    {"logs", "ID [SERVICE|COMMAND_ID]", "Print the output of services and background commands",
     do_logs, 1, 2, WITH(FOLLOW), .details = "The last 1 MiB of each is kept.",
     .examples = "hutch logs dev\n"
                 "hutch logs dev web -f"},
    {"attach", "ID [SERVICE|COMMAND_ID]", "Join a background command", do_attach, 1, 2,
     WITH(NO_STDIN),
     .details =
         "Ctrl-C detaches and leaves the command running; if it has a terminal, Ctrl-] does.",
     .examples = "hutch attach dev 3"},
    {"kill", "ID SERVICE|COMMAND_ID...", "Send a signal to a command", do_kill, 2, ANY_NUMBER,
     WITH(SIGNAL),
     .details = "The signal goes to its process group. KILL ends all that it started.",
     .examples = "hutch kill dev 3\n"
                 "hutch kill dev web -s HUP"},

    {"create", "", "Create a sandbox that stays, and print its id", do_create, 0, 0,
     SANDBOX_OPTIONS | WITH(JSON), .heading = "Keep sandboxes",
     .examples = "hutch create --name dev --memory 8GiB --ttl 8h\n"
                 "hutch create --template ./web.toml --network 'example.org,*.example.net'\n"
                 "hutch create --from ready"},
    {"list", "", "List sandboxes", do_list, 0, 0, LISTING_OPTIONS, .alias = "ls",
     .examples = "hutch list\n"
                 "hutch pause $(hutch list -q)"},
    {"info", "ID", "Describe a sandbox, with its limits and how they are enforced", do_info, 1, 1,
     WITH(JSON), .examples = "hutch info dev"},
    {"cp", "SRC DST", "Copy a file or a folder in, out or across", do_cp, 2, 2, WITH(USER),
     .details =
         "A side in a sandbox is ID:PATH, where a relative PATH starts at the working directory.\n"
         "If DST is a folder, the copy goes into it; otherwise DST is the copy's name. SRC/. copies\n"
         "a folder's contents. - is stdin or stdout: a file's bytes, or a folder as a tar archive.",
     .examples = "hutch cp ./project dev:/workspace\n"
                 "hutch cp dev:results/. ./out\n"
                 "echo hello | hutch cp - dev:/tmp/greeting"},
    {"forward", "ID [PORT[:HOST_PORT]]",
     "Forward a sandbox's port to 127.0.0.1, and print the address", do_forward, 1, 2,
     WITH(REMOVE) | WITH(JSON),
     .details = "With no HOST_PORT, a free one is chosen. With no PORT, the forwards are listed.",
     .examples = "hutch forward dev 8000\n"
                 "hutch forward dev 5432:15432\n"
                 "hutch forward dev --rm 8000"},
    {"pause", "ID...", "Freeze every process", do_pause, 1, ANY_NUMBER,
     .examples = "hutch pause dev"},
    {"resume", "ID...", "Let a paused sandbox run on", do_resume, 1, ANY_NUMBER,
     .examples = "hutch resume dev"},
    {"stop", "ID...", "End every process and keep the files", do_stop, 1, ANY_NUMBER,
     .examples = "hutch stop dev"},
    {"start", "ID...", "Boot a stopped sandbox and its services", do_start, 1, ANY_NUMBER,
     .examples = "hutch start dev"},
    {"offline", "ID...", "Cut a sandbox off the network, for good", do_offline, 1, ANY_NUMBER,
     .examples = "hutch offline dev"},
    {"rename", "ID NAME", "Give a sandbox another name", do_rename, 2, 2,
     .examples = "hutch rename dev old"},
    {"rm", "ID...", "End sandboxes and delete their files", do_rm, 0, ANY_NUMBER, WITH(ALL),
     .examples = "hutch rm dev old\n"
                 "hutch rm --all"},

    {"desktop", "ID VERB [ARGUMENT...]", "See and work a sandbox's desktop", do_desktop, 2,
     ANY_NUMBER, WITH(SCALE) | WITH(REGION) | WITH(JSON), .verbs = &desktop_verbs,
     .heading = "Controls",
     .details =
         "The verbs:\n"
         "  screenshot [FILE]      step ACTION [FILE]     vnc\n"
         "  move X Y               click X Y              double-click X Y\n"
         "  right-click X Y        drag X Y X Y...        scroll DIRECTION [NOTCHES]\n"
         "  type TEXT              press KEYS...          launch -- PROGRAM...\n"
         "  get-clipboard          set-clipboard TEXT     windows\n"
         "  focus WINDOW           record FOLDER          stop-recording\n"
         "A picture is a PNG, or a JPEG if FILE is named so. With no FILE it goes to stdout.",
     .examples = "hutch desktop dev launch gnome-terminal\n"
                 "hutch desktop dev press ctrl+shift+t\n"
                 "hutch desktop dev screenshot screen.png --scale 0.5"},
    {"browser", "ID VERB [ARGUMENT...]", "Read and work a sandbox's browser", do_browser, 2,
     ANY_NUMBER, BROWSER_OPTIONS | WITH(JSON), .verbs = &browser_verbs,
     .details = "The verbs:\n"
                "  navigate URL         back, forward, reload    outline\n"
                "  click TARGET         hover TARGET             wait TEXT\n"
                "  fill TARGET TEXT     select TARGET OPTION...  upload TARGET PATH...\n"
                "  press KEYS [TARGET]  evaluate SCRIPT          screenshot [FILE]\n"
                "  tabs                 open-tab [URL]           switch-tab TAB\n"
                "  close-tab [TAB]\n"
                "An action prints the new outline. A TARGET is a ref from it, or a CSS selector.",
     .examples = "hutch browser web navigate localhost:8000\n"
                 "hutch browser web fill e3 'Ada Lovelace'\n"
                 "hutch browser web screenshot page.png --full-page"},
    {"control", "ID [NAME [METHOD [JSON]]]", "List a sandbox's controls, or call a method of one",
     do_control, 1, 4, WITH(OUTPUT) | WITH(JSON),
     .details = "Without a METHOD, it lists the methods. JSON is an object of arguments.",
     .examples = "hutch control dev\n"
                 "hutch control dev desktop windows\n"
                 "hutch control dev desktop screenshot '{\"scale\": 0.5}' -o screen.png"},

    {"mcp", "", "Serve the tools to an MCP client, on stdin and stdout", do_mcp, 0, 0,
     CALLER_OPTIONS | WITH(PROJECT), .heading = "Tools for models",
     .details = "The sandbox is made at the first call. It ends with this process, unless there\n"
                "is a --session.",
     .examples = "hutch mcp\n"
                 "hutch mcp --project . --network offline\n"
                 "hutch mcp --template data --session notes"},
    {"tool", "NAME [JSON]", "Call a tool, as a model would", do_tool, 1, 2,
     CALLER_OPTIONS | WITH(OUTPUT_FOLDER) | WITH(JSON),
     .details = "With no JSON, the arguments are read from stdin. Images and downloads are saved\n"
                "as new files. If the tool fails, the exit status is its command's, 124 after a\n"
                "timeout, or else 1. 125 is a refusal, or Hutch's own failure.",
     .examples = "hutch tool shell --session chat '{\"command\": \"ls\"}'\n"
                 "hutch tool read_file --user alice --session chat '{\"path\": \"notes.md\"}'"},
    {"tools", "", "List the tools that a session is offered", do_tools, 0, 0,
     CALLER_OPTIONS | WITH(FORMAT) | LISTING_OPTIONS,
     .examples = "hutch tools --user alice\n"
                 "hutch tools --format openai"},
    {"skills", "[NAME]", "List the skills, or print one", do_skills, 0, 1,
     WITH(AS_USER) | WITH(SESSION) | LISTING_OPTIONS, .examples = "hutch skills"},
    {"sessions", "[--rm SESSION...]", "List sessions, or delete their sandboxes", do_sessions, 0,
     ANY_NUMBER, WITH(AS_USER) | WITH(REMOVE) | LISTING_OPTIONS,
     .examples = "hutch sessions\n"
                 "hutch sessions --user alice --rm chat"},

    {"snapshot", "ID", "Save a sandbox's files, and print the snapshot's id", do_snapshot, 1, 1,
     WITH(SNAPSHOT_NAME) | WITH(REPLACE) | WITH(WITH_MEMORY) | WITH(JSON),
     .heading = "Snapshots, templates and images",
     .examples = "hutch snapshot dev --name ready\n"
                 "hutch run --from ready -- pytest"},
    {"snapshots", "[--rm SNAPSHOT...]", "List or remove snapshots", do_snapshots, 0, ANY_NUMBER,
     LISTING_OPTIONS | WITH(REMOVE),
     .examples = "hutch snapshots\n"
                 "hutch snapshots --rm ready"},
    {"export", "[SNAPSHOT] FILE", "Write a snapshot or a template as an OCI archive", do_export, 1,
     2, WITH(TEMPLATE) | WITH(IMAGE) | WITH(SETUP) | WITH(INPUT),
     .details = "It holds the files and settings, variables included, and no process memory.",
     .examples = "hutch export ready ready.tar\n"
                 "hutch export --template ./web.toml - | docker load"},
    {"import", "FILE", "Make a snapshot of an OCI archive, and print its id", do_import, 1, 1,
     WITH(SNAPSHOT_NAME) | WITH(REPLACE) | WITH(HOST_PROGRAMS) | WITH(JSON),
     .examples = "hutch import ready.tar --name ready\n"
                 "ssh build hutch export ready - | hutch import - --name ready"},
    {"fork", "ID", "Make independent copies of a sandbox, and print their ids", do_fork, 1, 1,
     WITH(COPIES) | WITH(TTL) | WITH(JSON), .examples = "hutch fork dev --count 8 --ttl 1h"},
    {"setup", "[ID SCRIPT]", "Build a template ahead of time, or run a script in a sandbox",
     do_setup, 0, 2,
     WITH(TEMPLATE) | WITH(IMAGE) | WITH(SETUP) | WITH(INPUT) | WITH(USER) | WITH(REFRESH) |
         WITH(JSON),
     .details = "A template is also built on its first use. A script in a sandbox is never cached.",
     .examples = "hutch setup --template coding\n"
                 "hutch setup --template ./web.toml --refresh\n"
                 "hutch setup --template vr/gunspinning --input game=gunspinning-vr-linux.zip\n"
                 "hutch setup dev ./install.sh --input requirements.txt"},
    {"templates", "", "List the built-in templates", do_templates, 0, 0, LISTING_OPTIONS,
     .examples = "hutch templates"},
    {"pull", "IMAGE", "Fetch an image, or a newer one under its tag", do_pull, 1, 1, WITH(JSON),
     .examples = "hutch pull python:3.12\n"
                 "hutch pull docker-archive:app.tar"},
    {"images", "[--rm IMAGE...]", "List or remove images", do_images, 0, ANY_NUMBER,
     LISTING_OPTIONS | WITH(REMOVE),
     .examples = "hutch images\n"
                 "hutch images --rm python:3.12"},
    {"gc", "", "Free disk space, and report its use", do_gc, 0, 0,
     WITH(BUDGET) | WITH(DRY_RUN) | WITH(JSON),
     .details = "What a sandbox uses and what a named snapshot holds is never removed.",
     .examples = "hutch gc --dry-run\n"
                 "hutch gc --budget 5GiB"},

    {"token", "create | list | revoke ID...", "Make, list or revoke tokens for clients over TCP",
     do_token, 0, ANY_NUMBER, TOKEN_OPTIONS | LISTING_OPTIONS, .heading = "Access and settings",
     .details = "A token is shown once. Revoking it also ends the calls that are open under it.",
     .examples = "hutch token create --name bot\n"
                 "hutch token create --user alice --ttl 30d\n"
                 "hutch token revoke bot"},
    {"whoami", "", "Say what you or a user may do, and where", do_whoami, 0, 0,
     WITH(AS_USER) | WITH(JSON), .examples = "hutch whoami --user alice"},
    {"audit", "", "Print the log of tool calls, refusals and changes of access", do_audit, 0, 0,
     AUDIT_OPTIONS | WITH(JSON),
     .examples = "hutch audit --user alice --since 2h\n"
                 "hutch audit --outcome refused --json"},
    {"providers", "", "List where sandboxes can come from", do_providers, 0, 0, LISTING_OPTIONS,
     .examples = "hutch providers"},
    {"plugins", "[load|reload|unload|config|new NAME]",
     "List, load, set up or start writing plugins", do_plugins, 0, ANY_NUMBER,
     LISTING_OPTIONS | WITH(FORCE) | WITH(REMOVE),
     .details = "A plugin is a folder in $HUTCH_HOME/plugins. One that is unloaded stays so.",
     .examples = "hutch plugins new mine\n"
                 "hutch plugins config mine shell=/bin/bash\n"
                 "hutch plugins config mine --rm shell\n"
                 "hutch plugins reload --force mine"},
    {"config", "get [KEY] | set KEY VALUE | unset KEY", "Read or change config.json", do_config, 0,
     3, WITH(JSON), .details = "It needs no daemon. A secret is shown only if KEY names it.",
     .examples = "hutch config get\n"
                 "hutch config set computer_use.admins alice,bob\n"
                 "hutch config unset sandbox.idle_timeout"},
    {"completion", "bash|zsh|fish", "Print the script that completes hutch in a shell",
     do_completion, 1, 1,
     .examples = "source <(hutch completion bash)\n"
                 "hutch completion fish | source"},

    {"runner", "", "Lend this machine to a Hutch or xbot server", do_runner, 0, 0,
     RUNNER_OPTIONS |
         (SANDBOX_OPTIONS & ~(WITH(FROM) | WITH(NAME) | WITH(NO_SERVICES) | WITH(WORKDIR) |
                              WITH(RESOLUTION) | WITH(RUNNER) | WITH(TTL))),
     .heading = "Other machines",
     .details = "Commands run in sandboxes that have the workspace at /workspace. With --provider\n"
                "local they run on this machine itself, as you. It dials again when it is cut off.",
     .examples = "hutch runner --server ws://bot.example:8080 --token TOKEN --name laptop\n"
                 "hutch runner --server wss://bot.example --workspace ~/project --memory 8g"},
    {"runners", "[ACTION]", "List and manage the machines that may join", do_runners, 0, 3,
     LISTING_OPTIONS | WITH(AS_USER), .verbs = &runners_verbs,
     .details =
         "list               the runners; this is the default\n"
         "use CHOICE         where tools act: a runner, __docker__, a provider, or - for none\n"
         "add NAME           make a token, and print the line that joins with it\n"
         "rm NAME            revoke its token, and hang up on it\n"
         "assign NAME USER   give it to a user; with - for USER, to the operator\n"
         "sync NAME on|off   whether skills/ and agents/ are copied to its workspace",
     .examples = "hutch runners add laptop --user alice\n"
                 "hutch runners use laptop --user alice\n"
                 "hutch runners sync laptop on"},

    {"doctor", "", "Check this host, and say how to fix what is missing", do_doctor, 0, 0,
     WITH(JSON), .heading = "The daemon", .details = "The exit status is 1 if a check failed.",
     .examples = "hutch doctor"},
    {"console", "", "Open the web console, logged in as the operator", do_console, 0, 0,
     WITH(NO_OPEN),
     .details = "It prints a link that works once. A daemon that does not listen on TCP yet\n"
                "takes a free port of 127.0.0.1.",
     .examples = "hutch console"},
    {"serve", "", "Run the daemon in the foreground", do_serve, 0, 0, WITH(DETACH) | LISTEN_OPTIONS,
     .details =
         "Any command starts the daemon when none runs, so this is for service managers.\n"
         "With --listen, a daemon that runs already is told to listen, and its URL is printed.",
     .examples = "hutch serve\n"
                 "hutch serve --detach --listen 7420\n"
                 "hutch serve --listen 0.0.0.0:7420 --tls-cert cert.pem --tls-key key.pem"},
    {"shutdown", "", "End the daemon, and wait until it has gone", do_shutdown,
     .details =
         "Sandboxes from `hutch create` are stopped and keep their files; the others are deleted.",
     .examples = "hutch shutdown"},
    {NULL},
};

const Command *command_find(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(commands)] = {NULL};
    for (size_t i = 0; commands[i].name; i++) {
        if (strcmp(commands[i].name, name) == 0 || g_strcmp0(commands[i].alias, name) == 0)
            return &commands[i];
        names[i] = commands[i].name;
    }
    if (name[0] == '-')
        return fail_null(error, ERROR_INVALID,
                         "a command must come before %s; `hutch --help` lists them", name);
    g_autofree char *suggestion = text_suggestion(name, names);
    return fail_null(error, ERROR_INVALID, "unknown command \"%s\"%s", name,
                     *suggestion ? suggestion : "; `hutch --help` lists them");
}

static bool check_operands(const Command *command, const Invocation *invocation, GError **error)
{
    size_t count = invocation->operand_count;
    if (count < command->least)
        return fail(error, ERROR_INVALID, "too few arguments; the usage is `hutch %s %s`",
                    command->name, command->operands);
    if (count > command->most)
        return fail(error, ERROR_INVALID,
                    "unexpected \"%s\"; the usage is `hutch %s [OPTIONS]%s%s`",
                    invocation->operands[command->most], command->name,
                    *command->operands ? " " : "", command->operands);
    for (size_t i = 0; i < count && i + 1 != command->program_at; i++)
        if (!*invocation->operands[i])
            return fail(error, ERROR_INVALID, "an argument is empty; the usage is `hutch %s %s`",
                        command->name, command->operands);
    return true;
}

bool command_parse(const Command *command, char *const *words, Invocation *invocation,
                   GError **error)
{
    return invocation_parse(invocation, words, command->options | WITH(HELP), command->program_at,
                            error) &&
           (invocation->values[OPTION_HELP] || check_operands(command, invocation, error));
}
