#include "api/handlers.h"
#include "session/router.h"

#define SANDBOX "/v1/sandboxes/{sandbox}"
#define RUNNER "/v1/runners/{runner}"
#define PROCESS SANDBOX "/processes/{process}"

const Route api_routes[] = {
    {"GET", "/v1", get_daemon},
    {"GET", "/v1/doctor", get_doctor},
    {"POST", "/v1/shutdown", post_shutdown},
    {"POST", "/v1/gc", post_gc, TAKES_BODY},

    {"GET", "/health", get_health, FOR_ANYONE},
    {"GET", "/metrics", get_metrics},
    {"GET", "/v1/usage", get_usage, TAKES_QUERY | FOR_USERS},

    {"GET", "/", get_console, FOR_ANYONE},
    {"GET", "/console/{file}", get_console_file, TAKES_SUBPATH | FOR_ANYONE},
    {"POST", "/v1/login/codes", post_login_code},
    {"POST", "/v1/login", post_login, TAKES_BODY | FOR_ANYONE},
    {"DELETE", "/v1/login", delete_login, FOR_USERS},

    {"GET", "/v1/config", get_config},
    {"PATCH", "/v1/config", patch_config, TAKES_BODY},
    {"GET", "/v1/listener", get_listener},
    {"PUT", "/v1/listener", put_listener, TAKES_BODY},
    {"GET", "/v1/tokens", get_tokens},
    {"POST", "/v1/tokens", post_token, TAKES_BODY},
    {"DELETE", "/v1/tokens/{token}", delete_token},
    {"GET", "/v1/whoami", get_whoami, TAKES_QUERY | FOR_USERS},
    {"GET", "/v1/audit", get_audit, TAKES_QUERY | FOR_USERS},

    {"GET", "/v1/providers", get_providers, FOR_USERS},
    {"GET", "/v1/plugins", get_plugins},
    {"POST", "/v1/plugins", post_plugin, TAKES_BODY},
    {"POST", "/v1/plugins/{plugin}/load", post_plugin_load, TAKES_BODY},
    {"POST", "/v1/plugins/{plugin}/reload", post_plugin_reload, TAKES_BODY},
    {"POST", "/v1/plugins/{plugin}/unload", post_plugin_unload, TAKES_BODY},
    {"GET", "/v1/plugins/{plugin}/config", get_plugin_config},
    {"PATCH", "/v1/plugins/{plugin}/config", patch_plugin_config, TAKES_BODY},

    {"GET", "/v1/run", get_run},
    {"GET", "/v1/sandboxes", get_sandboxes, FOR_USERS},
    {"POST", "/v1/sandboxes", post_sandbox, TAKES_BODY},
    {"GET", SANDBOX, get_sandbox, FOR_USERS},
    {"PATCH", SANDBOX, patch_sandbox, TAKES_BODY | FOR_USERS},
    {"DELETE", SANDBOX, delete_sandbox, TAKES_QUERY | FOR_USERS},

    {"POST", SANDBOX "/run", post_run, TAKES_BODY | FOR_USERS},
    {"GET", SANDBOX "/exec", get_exec, FOR_USERS},
    {"GET", SANDBOX "/processes", get_processes, FOR_USERS},
    {"POST", SANDBOX "/processes", post_process, TAKES_BODY | FOR_USERS},
    {"GET", PROCESS, get_process, FOR_USERS},
    {"GET", PROCESS "/attach", get_attach, TAKES_QUERY | FOR_USERS},
    {"POST", PROCESS "/signal", post_signal, TAKES_BODY | FOR_USERS},
    {"POST", PROCESS "/resize", post_resize, TAKES_BODY | FOR_USERS},

    {"GET", SANDBOX "/files", get_file, TAKES_QUERY | FOR_USERS},
    {"PUT", SANDBOX "/files", put_file, TAKES_QUERY | TAKES_STREAM | FOR_USERS},
    {"DELETE", SANDBOX "/files", delete_file, TAKES_QUERY | FOR_USERS},
    {"GET", SANDBOX "/files/stat", get_stat, TAKES_QUERY | FOR_USERS},
    {"GET", SANDBOX "/files/list", get_listing, TAKES_QUERY | FOR_USERS},
    {"POST", SANDBOX "/files/mkdir", post_mkdir, TAKES_QUERY | FOR_USERS},
    {"GET", SANDBOX "/archive", get_archive, TAKES_QUERY | FOR_USERS},
    {"PUT", SANDBOX "/archive", put_archive, TAKES_QUERY | TAKES_STREAM | FOR_USERS},

    {"POST", SANDBOX "/pause", post_pause},
    {"POST", SANDBOX "/resume", post_resume},
    {"POST", SANDBOX "/stop", post_stop, FOR_USERS},
    {"POST", SANDBOX "/start", post_start},
    {"POST", SANDBOX "/forwards", post_forward, TAKES_BODY},
    {"DELETE", SANDBOX "/forwards/{host_port}", delete_forward},
    {"GET", SANDBOX "/ports/{port}", get_port, FOR_USERS},
    {"POST", SANDBOX "/setup", post_setup, TAKES_BODY},
    {"POST", SANDBOX "/fork", post_fork, TAKES_BODY},
    {"GET", SANDBOX "/controls", get_controls, FOR_USERS},
    {"GET", SANDBOX "/controls/{control}", get_control, TAKES_QUERY | FOR_USERS},
    {"POST", SANDBOX "/controls/{control}/{method}", post_control,
     TAKES_BODY | TAKES_QUERY | FOR_USERS},

    {"POST", SANDBOX "/snapshots", post_snapshot, TAKES_BODY},
    {"GET", "/v1/snapshots", get_snapshots},
    {"GET", "/v1/snapshots/{snapshot}", get_snapshot},
    {"DELETE", "/v1/snapshots/{snapshot}", delete_snapshot},
    {"POST", "/v1/export", post_export, TAKES_BODY},
    {"POST", "/v1/import", post_import, TAKES_QUERY | TAKES_STREAM},

    {"GET", "/v1/templates", get_templates, FOR_USERS},
    {"POST", "/v1/templates/prepare", post_prepare, TAKES_BODY},
    {"GET", "/v1/images", get_images},
    {"DELETE", "/v1/images", delete_image, TAKES_QUERY},
    {"POST", "/v1/images/pull", post_pull, TAKES_BODY},

    {"GET", "/v1/routing", get_routing, TAKES_QUERY | FOR_USERS},
    {"PUT", "/v1/routing", put_routing, TAKES_QUERY | TAKES_BODY | FOR_USERS},
    {"GET", "/v1/runners", get_runners, TAKES_QUERY | FOR_USERS},
    {"POST", "/v1/runners", post_runner, TAKES_QUERY | TAKES_BODY | FOR_USERS},
    {"PATCH", RUNNER, patch_runner, TAKES_QUERY | TAKES_BODY | FOR_USERS},
    {"DELETE", RUNNER, delete_runner, TAKES_QUERY | FOR_USERS},
    {"GET", RUNNER "/models", get_runner_models, TAKES_QUERY | FOR_USERS},
    {"POST", RUNNER "/generate", post_runner_generate, TAKES_QUERY | TAKES_BODY | FOR_USERS},

    {"GET", "/v1/tools", get_tools, TAKES_QUERY | FOR_USERS},
    {"POST", "/v1/tools/{tool}", post_tool,
     TAKES_QUERY | TAKES_BODY | TAKES_LARGE_BODY | FOR_USERS},
    {"POST", "/mcp", post_mcp, TAKES_QUERY | TAKES_BODY | TAKES_LARGE_BODY | FOR_USERS},
    {"GET", "/mcp", decline_mcp, TAKES_QUERY | FOR_USERS},
    {"DELETE", "/mcp", decline_mcp, TAKES_QUERY | FOR_USERS},
    {"GET", "/v1/skills", get_skills, TAKES_QUERY | FOR_USERS},
    {"GET", "/v1/skills/{skill}", get_skill, TAKES_QUERY | FOR_USERS},
    {"GET", "/v1/sessions", get_sessions, TAKES_QUERY | FOR_USERS},
    {"POST", "/v1/sessions", post_session, TAKES_QUERY | FOR_USERS},
    {"POST", "/v1/sessions/{session}", post_session_sandbox, TAKES_QUERY | TAKES_BODY | FOR_USERS},
    {"DELETE", "/v1/sessions/{session}", delete_session, TAKES_QUERY | FOR_USERS},
    {0},
};

Sandbox *requested_sandbox(const Request *request, GError **error)
{
    const Api *api = request_context(request);
    const Principal *principal = request_principal(request);
    g_autoptr(Sandbox) sandbox =
        registry_find(api->registry, principal, request_segment(request, 0), error);
    if (!sandbox || principal_is_operator(principal))
        return g_steal_pointer(&sandbox);
    g_autoptr(Config) config = settings_get(api->settings);
    Runtime runtime = config->computer_use.runtime;
    bool on_host = sandbox_provider(sandbox)->is_host;
    bool host_is_open = runtime == RUNTIME_LOCAL || g_str_equal(config->sandbox.mode, "local");
    if (runtime == RUNTIME_NONE || (on_host && !host_is_open) ||
        !principal_may_execute(principal, config, on_host))
        return fail_null(error, ERROR_FORBIDDEN, "this user may reach that sandbox only by tools");
    return router_check_named(api->sessions, principal, config, sandbox, error)
               ? g_steal_pointer(&sandbox)
               : NULL;
}

bool respond_list(Request *request, unsigned status, const char *key, json_t *list)
{
    return list && respond_json(request, status, json_pack("{s:o}", key, list));
}
