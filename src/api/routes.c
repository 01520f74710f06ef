#include "api/handlers.h"

#define SANDBOX "/v1/sandboxes/{sandbox}"
#define PROCESS SANDBOX "/processes/{process}"

const Route api_routes[] = {
    {"GET", "/v1", get_daemon},
    {"GET", "/v1/doctor", get_doctor},
    {"POST", "/v1/shutdown", post_shutdown},
    {"POST", "/v1/gc", post_gc, TAKES_BODY},

    {"GET", "/v1/run", get_run},
    {"GET", "/v1/sandboxes", get_sandboxes},
    {"POST", "/v1/sandboxes", post_sandbox, TAKES_BODY},
    {"GET", SANDBOX, get_sandbox},
    {"PATCH", SANDBOX, patch_sandbox, TAKES_BODY},
    {"DELETE", SANDBOX, delete_sandbox, TAKES_QUERY},

    {"POST", SANDBOX "/run", post_run, TAKES_BODY},
    {"GET", SANDBOX "/exec", get_exec},
    {"GET", SANDBOX "/processes", get_processes},
    {"POST", SANDBOX "/processes", post_process, TAKES_BODY},
    {"GET", PROCESS, get_process},
    {"GET", PROCESS "/attach", get_attach, TAKES_QUERY},
    {"POST", PROCESS "/signal", post_signal, TAKES_BODY},
    {"POST", PROCESS "/resize", post_resize, TAKES_BODY},

    {"GET", SANDBOX "/files", get_file, TAKES_QUERY},
    {"PUT", SANDBOX "/files", put_file, TAKES_QUERY | TAKES_STREAM},
    {"DELETE", SANDBOX "/files", delete_file, TAKES_QUERY},
    {"GET", SANDBOX "/files/stat", get_stat, TAKES_QUERY},
    {"GET", SANDBOX "/files/list", get_listing, TAKES_QUERY},
    {"POST", SANDBOX "/files/mkdir", post_mkdir, TAKES_QUERY},
    {"GET", SANDBOX "/archive", get_archive, TAKES_QUERY},
    {"PUT", SANDBOX "/archive", put_archive, TAKES_QUERY | TAKES_STREAM},

    {"POST", SANDBOX "/pause", post_pause},
    {"POST", SANDBOX "/resume", post_resume},
    {"POST", SANDBOX "/stop", post_stop},
    {"POST", SANDBOX "/start", post_start},
    {"POST", SANDBOX "/forwards", post_forward, TAKES_BODY},
    {"DELETE", SANDBOX "/forwards/{host_port}", delete_forward},
    {"POST", SANDBOX "/setup", post_setup, TAKES_BODY},
    {"POST", SANDBOX "/fork", post_fork, TAKES_BODY},

    {"POST", SANDBOX "/snapshots", post_snapshot, TAKES_BODY},
    {"GET", "/v1/snapshots", get_snapshots},
    {"GET", "/v1/snapshots/{snapshot}", get_snapshot},
    {"DELETE", "/v1/snapshots/{snapshot}", delete_snapshot},

    {"GET", "/v1/templates", get_templates},
    {"POST", "/v1/templates/prepare", post_prepare, TAKES_BODY},
    {"GET", "/v1/images", get_images},
    {"DELETE", "/v1/images", delete_image, TAKES_QUERY},
    {"POST", "/v1/images/pull", post_pull, TAKES_BODY},
    {0},
};

Sandbox *requested_sandbox(const Request *request, GError **error)
{
    const Api *api = request_context(request);
    return registry_find(api->registry, request_segment(request, 0), error);
}

bool respond_list(Request *request, unsigned status, const char *key, json_t *list)
{
    return list && respond_json(request, status, json_pack("{s:o}", key, list));
}
