/* The error convention of everything that links GLib.
 *
 * A function that can fail takes `GError **error` last, and returns false, NULL or -1. Its message
 * says what failed, why and, where there is something, what to do; it starts in lower case and has
 * no full stop, so that callers can put their context in front. Libraries never log an error that
 * they return. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define HUTCH_ERROR (g_quark_from_static_string("hutch"))

/* What a caller can do about it. The API names each kind, and gives it an HTTP status. */
typedef enum {
    ERROR_INTERNAL,
    ERROR_INVALID,      /* the request or a user's file is wrong */
    ERROR_FORBIDDEN,    /* this principal may not */
    ERROR_NOT_FOUND,    /* no such sandbox, template, process or route */
    ERROR_CONFLICT,     /* the name is taken, or the state does not allow it */
    ERROR_TOO_LARGE,    /* past a stated limit */
    ERROR_UNSUPPORTED,  /* this host cannot */
    ERROR_NOT_PREPARED, /* the template must be built first */
    ERROR_SETUP,        /* a template's step or service failed */
    ERROR_EXHAUSTED,    /* out of processes, descriptors or memory */
    ERROR_DISK_FULL,
    ERROR_TIMEOUT,
    ERROR_CANCELLED,
    ERROR_GUEST, /* the sandbox ended or broke the protocol */
    ERROR_NO_SUCH_FILE,
    ERROR_FILE_EXISTS,
    ERROR_IS_DIRECTORY,
    ERROR_NOT_DIRECTORY,
    ERROR_NOT_EMPTY,
    ERROR_PERMISSION,
    ERROR_UNAUTHORIZED, /* no token, or one that admits nobody */
    ERROR_KIND_COUNT,
} ErrorKind;

const char *error_kind_name(ErrorKind kind);
unsigned error_kind_status(ErrorKind kind);

/* ERROR_INTERNAL for a name that is not known. */
ErrorKind error_kind_from_name(const char *name);

/* ERROR_INTERNAL for another library's error. */
ErrorKind error_kind(const GError *error);

/* The kind for a failed operation on a file that the user named. */
ErrorKind error_kind_for_file(int number);

G_GNUC_PRINTF(3, 4) void error_set(GError **error, ErrorKind kind, const char *format, ...);

/* Appends errno's text. The kind is internal, unless errno tells of a shortage or a wait's end. */
G_GNUC_PRINTF(2, 3) void error_set_errno(GError **error, const char *format, ...);

/* `return fail(error, ERROR_INVALID, "...")` from a function that returns bool or a pointer. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_null(...) (error_set(__VA_ARGS__), NULL)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)
#define fail_errno_null(...) (error_set_errno(__VA_ARGS__), NULL)

/* Puts context in front of an error that a callee has set. */
#define fail_prefix(...) (g_prefix_error(__VA_ARGS__), false)
