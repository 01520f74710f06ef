#include "api/bay/internal.h"

#define PREFIX "/bay/"
#define SANDBOX PREFIX "v1/sandboxes/{sandbox}"

static const Route routes[] = {
    {"GET", PREFIX "v1/profiles", bay_get_profiles, TAKES_QUERY | FOR_USERS},
    {"POST", PREFIX "v1/sandboxes", bay_post_sandbox, TAKES_BODY | FOR_USERS},
    {"GET", SANDBOX, bay_get_sandbox, FOR_USERS},
    {"DELETE", SANDBOX, bay_delete_sandbox, FOR_USERS},

    {"POST", SANDBOX "/shell/exec", bay_post_shell, TAKES_BODY | FOR_USERS},
    {"POST", SANDBOX "/python/exec", bay_post_python, TAKES_BODY | FOR_USERS},
    {"POST", SANDBOX "/browser/exec", bay_post_browser, TAKES_BODY | FOR_USERS},
    {"POST", SANDBOX "/browser/exec_batch", bay_post_browser_batch, TAKES_BODY | FOR_USERS},

    {"GET", SANDBOX "/filesystem/files", bay_get_file, TAKES_QUERY | FOR_USERS},
    {"PUT", SANDBOX "/filesystem/files", bay_put_file, TAKES_BODY | TAKES_LARGE_BODY | FOR_USERS},
    {"DELETE", SANDBOX "/filesystem/files", bay_delete_file, TAKES_QUERY | FOR_USERS},
    {"GET", SANDBOX "/filesystem/directories", bay_get_directory, TAKES_QUERY | FOR_USERS},
    {"GET", SANDBOX "/filesystem/download", bay_get_download, TAKES_QUERY | FOR_USERS},
    {"POST", SANDBOX "/filesystem/upload", bay_post_upload, TAKES_STREAM | FOR_USERS},
    {0},
};

typedef struct {
    const char *name;
    unsigned status;
} Code;

static const Code codes[ERROR_KIND_COUNT] = {
    [ERROR_INVALID] = {"validation_error", 400},
    [ERROR_TOO_LARGE] = {"validation_error", 400},
    [ERROR_IS_DIRECTORY] = {"invalid_path", 400},
    [ERROR_NOT_DIRECTORY] = {"invalid_path", 400},
    [ERROR_UNSUPPORTED] = {"capability_not_supported", 400},
    [ERROR_UNAUTHORIZED] = {"unauthorized", 401},
    [ERROR_FORBIDDEN] = {"forbidden", 403},
    [ERROR_PERMISSION] = {"forbidden", 403},
    [ERROR_NOT_FOUND] = {"not_found", 404},
    [ERROR_NO_SUCH_FILE] = {"file_not_found", 404},
    [ERROR_CONFLICT] = {"conflict", 409},
    [ERROR_FILE_EXISTS] = {"conflict", 409},
    [ERROR_NOT_EMPTY] = {"conflict", 409},
    [ERROR_EXHAUSTED] = {"quota_exceeded", 429},
    [ERROR_DISK_FULL] = {"quota_exceeded", 429},
    [ERROR_GUEST] = {"ship_error", 502},
    [ERROR_SETUP] = {"ship_error", 502},
    [ERROR_NOT_PREPARED] = {"session_not_ready", 503},
    [ERROR_TIMEOUT] = {"timeout", 504},
};

/* AstrBot offers its model tools for all of Bay, and shows it this when it calls one. */
#define NOT_SERVED                                                                                 \
    "this server is Hutch, which has no such route: it serves Bay's shell, Python, files and "     \
    "browser commands, but no execution history, skill releases or cargos"

static json_t *describe_error(const GError *error, bool has_route, unsigned *status)
{
    ErrorKind kind = error_kind(error);
    Code code = codes[kind].name ? codes[kind] : (Code){"internal_error", 500};
    *status = code.status;
    return json_pack(
        "{s:{s:s, s:o, s:{}}}", "error", "code", code.name, "message",
        json_from_text(kind == ERROR_NOT_FOUND && !has_route ? NOT_SERVED : error->message),
        "details");
}

const ForeignApi bay_api = {PREFIX, routes, describe_error};
