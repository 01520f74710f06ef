/* The handlers, by the file that has them. */
#pragma once

#include "api/api.h"
#include "sandbox/command.h"

enum {
    STATUS_OK = 200,
    STATUS_CREATED = 201,
};

/* The sandbox that the path names first. A user must hold it, and be allowed to run code there. */
Sandbox *requested_sandbox(const Request *request, GError **error);

/* Responds with {key: list}. */
bool respond_list(Request *request, unsigned status, const char *key, json_t *list);

/* access.c. The checks are for `hutch doctor`. */
void add_access_checks(const Api *api, json_t *checks);
Handler get_tokens, post_token, delete_token, get_listener, put_listener, get_config, patch_config,
    get_whoami, get_audit;

/* archives.c */
Handler post_export, post_import;

/* daemon.c */
Handler get_daemon, get_doctor, post_shutdown, post_gc;

/* plugins.c */
Handler get_plugins, post_plugin, post_plugin_load, post_plugin_reload, post_plugin_unload,
    get_plugin_config, patch_plugin_config, get_providers;

/* sandboxes.c */
bool respond_sandbox(Request *request, unsigned status, Sandbox *sandbox);
bool respond_sandboxes(Request *request, unsigned status, const GPtrArray *sandboxes);
Handler get_sandboxes, post_sandbox, get_sandbox, patch_sandbox, delete_sandbox, post_pause,
    post_resume, post_stop, post_start, post_forward, delete_forward, post_fork;

/* commands.c */
extern const Field command_fields[];
Handler post_run, get_processes, post_process, get_process, post_signal, post_resize;

/* console.c */
Handler get_console, get_console_file, post_login_code, post_login, delete_login;

/* creation.c */
Handler post_session_sandbox;

/* metrics.c */
Handler get_health, get_metrics, get_usage;

/* ports.c */
Handler get_port;

/* controls.c */
Handler get_controls, get_control, post_control;

/* streams.c */
Handler get_run, get_exec, get_attach;

/* files.c. The first takes over a conversation that sends DATA. */
bool respond_from_guest(Request *request, const char *content_type, Conversation *guest);
Handler get_file, put_file, delete_file, get_stat, get_listing, post_mkdir, get_archive,
    put_archive;

/* mcp.c */
Handler post_mcp, decline_mcp;

/* access.c: notes a change of access in the audit log. Takes over `subject`. */
void record_change(const Request *request, const char *event, const char *action, json_t *subject);

/* runners.c */
Handler get_routing, put_routing, get_runners, post_runner, patch_runner, delete_runner,
    get_runner_models, post_runner_generate;

/* snapshots.c */
Handler post_snapshot, get_snapshots, get_snapshot, delete_snapshot;

/* templates.c */
Handler get_templates, post_prepare, post_setup, get_images, delete_image, post_pull;

/* tools.c. From the query's user, session, sandbox and options; or from its user alone. */
bool requested_caller(const Request *request, Caller *caller, GError **error);
bool requested_principal(const Request *request, Principal *principal, GError **error);
Handler get_tools, post_tool, get_skills, get_skill, get_sessions, post_session, delete_session;
