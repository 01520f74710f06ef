#include "base/error.h"

#include <errno.h>

static const struct {
    const char *name;
    unsigned status;
} kinds[ERROR_KIND_COUNT] = {
    [ERROR_INTERNAL] = {"internal", 500},         [ERROR_INVALID] = {"invalid", 400},
    [ERROR_FORBIDDEN] = {"forbidden", 403},       [ERROR_NOT_FOUND] = {"not_found", 404},
    [ERROR_CONFLICT] = {"conflict", 409},         [ERROR_TOO_LARGE] = {"too_large", 413},
    [ERROR_UNSUPPORTED] = {"unsupported", 422},   [ERROR_NOT_PREPARED] = {"not_prepared", 409},
    [ERROR_SETUP] = {"setup_failed", 422},        [ERROR_EXHAUSTED] = {"exhausted", 503},
    [ERROR_DISK_FULL] = {"disk_full", 507},       [ERROR_TIMEOUT] = {"timeout", 504},
    [ERROR_CANCELLED] = {"cancelled", 503},       [ERROR_GUEST] = {"guest_failed", 502},
    [ERROR_NO_SUCH_FILE] = {"no_such_file", 404}, [ERROR_FILE_EXISTS] = {"file_exists", 409},
    [ERROR_IS_DIRECTORY] = {"is_directory", 409}, [ERROR_NOT_DIRECTORY] = {"not_directory", 409},
    [ERROR_NOT_EMPTY] = {"not_empty", 409},       [ERROR_PERMISSION] = {"permission_denied", 403},
    [ERROR_UNAUTHORIZED] = {"unauthorized", 401},
};

const char *error_kind_name(ErrorKind kind)
{
    return kinds[kind].name;
}

unsigned error_kind_status(ErrorKind kind)
{
    return kinds[kind].status;
}

ErrorKind error_kind_from_name(const char *name)
{
    for (ErrorKind kind = 0; kind < ERROR_KIND_COUNT; kind++)
        if (g_strcmp0(kinds[kind].name, name) == 0)
            return kind;
    return ERROR_INTERNAL;
}

ErrorKind error_kind(const GError *error)
{
    return error->domain == HUTCH_ERROR ? (ErrorKind)error->code : ERROR_INTERNAL;
}

static ErrorKind kind_for_errno(int number, ErrorKind otherwise)
{
    switch (number) {
    case ENOSPC:
    case EDQUOT:
        return ERROR_DISK_FULL;
    case EAGAIN:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
        return ERROR_EXHAUSTED;
    case E2BIG:
        return ERROR_TOO_LARGE;
    case ETIMEDOUT:
        return ERROR_TIMEOUT;
    case ECANCELED:
        return ERROR_CANCELLED;
    default:
        return otherwise;
    }
}

ErrorKind error_kind_for_file(int number)
{
    switch (number) {
    case ENOENT:
        return ERROR_NO_SUCH_FILE;
    case EEXIST:
        return ERROR_FILE_EXISTS;
    case EISDIR:
        return ERROR_IS_DIRECTORY;
    case ENOTDIR:
        return ERROR_NOT_DIRECTORY;
    case ENOTEMPTY:
        return ERROR_NOT_EMPTY;
    case EACCES:
    case EPERM:
    case EROFS:
        return ERROR_PERMISSION;
    default:
        return kind_for_errno(number, ERROR_INVALID);
    }
}

void error_set(GError **error, ErrorKind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(HUTCH_ERROR, kind, format, arguments));
    va_end(arguments);
}

void error_set_errno(GError **error, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    error_set(error, kind_for_errno(number, ERROR_INTERNAL), "%s: %s", what, strerror(number));
    errno = number;
}
