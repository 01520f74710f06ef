/* What each command does. The table in commands.c has checked the options and counted the operands.
 */
#pragma once

#include "cli/verbs.h"

typedef bool Action(Invocation *invocation, GError **error);

enum {
    EXIT_HUTCH_FAILED = 125
};

/* run.c */
Action do_run, do_exec, do_shell;

/* processes.c */
Action do_ps, do_attach, do_logs, do_kill;

/* sandboxes.c */
Action do_create, do_fork, do_rename;
Action do_pause, do_resume, do_stop, do_start, do_offline, do_rm;

/* describe.c */
Action do_list, do_info;

/* forward.c */
Action do_forward;

/* control.c */
Action do_control;

/* browser.c */
Action do_browser;
extern const Verbs browser_verbs;

/* desktop.c */
Action do_desktop;
extern const Verbs desktop_verbs;

/* tools.c */
Action do_tool, do_tools, do_skills, do_sessions;

/* mcp.c */
Action do_mcp;

/* copy.c */
Action do_cp;

/* store.c */
bool check_removal(const Invocation *invocation, GError **error);
Action do_snapshot, do_snapshots, do_setup, do_templates, do_pull, do_images, do_gc;

/* archives.c */
Action do_export, do_import;

/* access.c */
Action do_token, do_whoami, do_audit;

/* console.c */
Action do_console;

/* config.c */
Action do_config;

/* runner.c */
Action do_runner, do_runners;
extern const Verbs runners_verbs;

/* plugins.c */
Action do_plugins, do_providers;

/* completion.c */
Action do_completion;

/* admin.c */
Action do_doctor, do_serve, do_shutdown;
