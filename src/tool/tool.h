/* What a tool is, and what it has while it runs. Permissions are checked before it does. */
#pragma once

#include "sandbox/files.h"
#include "session/session.h"

enum {
    RESULT_TEXT_MAX = 32 << 10,  /* bytes of text in one result; the rest goes to a file */
    PICTURE_SIZE_MAX = 15 << 18, /* 5 MiB in base64, the most that some models take */
};

typedef struct {
    Session *session;
    Sandbox *sandbox; /* the session's, and running */
    Wait wait;

    /* The result so far. */
    json_t *content; /* MCP's blocks, which a model reads */
    json_t *data;    /* an object with the same facts for programs */
    bool is_error;   /* the tool did its work, and what it ran failed */
} Call;

enum {
    TOOL_EXECUTES = 1 << 0,     /* for those who may run code */
    TOOL_SANDBOX_ONLY = 1 << 1, /* never on the host */
    TOOL_READ_ONLY = 1 << 2,
};

typedef struct {
    const char *name;
    const char *description; /* written for a model */
    const char *capability;  /* that the sandbox must have */
    unsigned flags;

    /* Each has its `help`. They are read into a zeroed struct of `size` bytes, which
     * fields_clear() releases. */
    const Field *parameters;
    size_t size;

    /* An error is given to the model as the call's result, after any content. */
    bool (*run)(Call *call, const void *arguments, GError **error);

    json_t *schema;  /* of a plugin's tool, which has no capability, parameters or `run` */
    json_t *control; /* where that is a control's method; see tool/controls.h */
} Tool;

/* As fields_read(), but takes the numbers and booleans that models send as "3", 3.0 or "true". */
bool tool_read_arguments(const Tool *tool, json_t *arguments, void *values, GError **error);

/* One such value, or NULL where it is to stay as it is. */
json_t *scalar_as_meant(const json_t *value);

/* What a path from a model means in the sandbox. */
char *call_path(const Call *call, const char *path, GError **error);

/* Text that fits. Bytes that are not UTF-8 become U+FFFD. */
G_GNUC_PRINTF(2, 3) void call_say(Call *call, const char *format, ...);

/* Text of any length. Past RESULT_TEXT_MAX its middle is cut out, with a note that names a file
 * with the whole. */
void call_add_text(Call *call, const void *data, size_t size);

void call_add_image(Call *call, const char *media_type, const void *data, size_t size);

/* A new path at which the session's read_file can open what is written there. */
char *call_scratch_path(const Call *call, const char *suffix);

/* Takes over `value`. */
void call_set(Call *call, const char *key, json_t *value);
