#include <signal.h>

#include "api/handlers.h"
#include "sandbox/run.h"

enum {
    OUTPUT_SIZE_DEFAULT = 16 << 20,
    OUTPUT_SIZE_MAX = 256 << 20,
};

typedef enum {
    ENCODING_TEXT,
    ENCODING_BASE64,
} Encoding;

/* The command comes first, so that its fields serve both tables. */
typedef struct {
    Command command;
    json_t *input;
    Encoding encoding;
    uint64_t max_output_bytes;
} RunRequest;

static void run_request_clear(RunRequest *run)
{
    command_clear(&run->command);
    json_decref(run->input);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunRequest, run_request_clear)

static const Field terminal_fields[] = {
    FIELD(Terminal, rows, read_integer, .required = true, .min = 1, .max = UINT16_MAX),
    FIELD(Terminal, cols, read_integer, .required = true, .min = 1, .max = UINT16_MAX),
    {0},
};

#define COMMON_FIELDS                                                                              \
    FIELD_AS("command", Command, line.shell, read_string),                                         \
        FIELD_AS("argv", Command, line.argv, read_strings), FIELD(Command, shell, read_string),    \
        FIELD(Command, login, read_bool), FIELD(Command, cwd, read_string),                        \
        FIELD(Command, env, read_environment), FIELD(Command, user, read_string),                  \
        FIELD(Command, timeout, read_duration, .min = 1),                                          \
        FIELD(Command, pty, read_struct, .fields = terminal_fields)

const Field command_fields[] = {
    COMMON_FIELDS,
    FIELD_AS("stdin", Command, keeps_stdin, read_bool),
    FIELD(Command, background, read_bool),
    {0},
};

static const Field run_fields[] = {
    COMMON_FIELDS,
    FIELD(RunRequest, input, read_json),
    FIELD(RunRequest, encoding, read_choice,
          .choices = (const char *const[]){"text", "base64", NULL}),
    FIELD(RunRequest, max_output_bytes, read_size, .max = OUTPUT_SIZE_MAX),
    {0},
};

/* GLib would skip what is not base64, and so lose input without a word. */
static bool is_base64(const char *text, size_t size)
{
    size_t digits =
        strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    return size % 4 == 0 && size - digits <= 2 && digits + strspn(text + digits, "=") == size;
}

static bool decode_input(const RunRequest *run, GBytes **input, GError **error)
{
    const char *text = json_string_value(run->input);
    size_t size = json_string_length(run->input);
    if (run->input && !text)
        return fail_type("a string", run->input, error) || fail_prefix(error, "input: ");
    if (size && run->encoding == ENCODING_BASE64) {
        if (!is_base64(text, size))
            return fail(error, ERROR_INVALID, "input: it is not base64");
        guchar *data = g_base64_decode(text, &size);
        *input = g_bytes_new_take(data, size);
    } else if (size) {
        *input = g_bytes_new_static(text, size);
    }
    return true;
}

static json_t *encode_output(const Capture *capture, Encoding encoding)
{
    if (encoding == ENCODING_BASE64) {
        g_autofree char *text = g_base64_encode(capture->head.data, capture->head.length);
        return json_string_nocheck(text);
    }
    g_autoptr(GString) text = capture_text(capture);
    return json_stringn_nocheck(text->str, text->len);
}

bool post_run(Request *request, GError **error)
{
    g_auto(RunRequest) run = {.max_output_bytes = OUTPUT_SIZE_DEFAULT};
    g_autoptr(GBytes) input = NULL;
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    if (!sandbox || !request_read_body(request, run_fields, &run, error) ||
        !decode_input(&run, &input, error))
        return false;
    size_t tail = run.encoding == ENCODING_TEXT ? run.max_output_bytes / 2 : 0;
    Capture room = {run.max_output_bytes - tail, tail};
    g_auto(Result) result = {.streams = {room, room}};
    if (!sandbox_run(sandbox, &run.command, input, &result, request_wait(request), error))
        return false;
    json_t *answer = exit_to_json(&result.exit);
    json_object_set_new(answer, "stdout", encode_output(&result.streams[0], run.encoding));
    json_object_set_new(answer, "stderr", encode_output(&result.streams[1], run.encoding));
    json_object_set_new(
        answer, "truncated",
        json_boolean(capture_is_cut(&result.streams[0]) || capture_is_cut(&result.streams[1])));
    return respond_json(request, STATUS_OK, answer);
}

bool get_processes(Request *request, GError **error)
{
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    g_autoptr(GPtrArray) processes =
        sandbox ? process_list(sandbox, NULL, request_wait(request), error) : NULL;
    json_t *list = processes ? json_array() : NULL;
    for (unsigned i = 0; processes && i < processes->len; i++)
        json_array_append_new(list, process_to_json(processes->pdata[i]));
    return respond_list(request, STATUS_OK, "processes", list);
}

bool post_process(Request *request, GError **error)
{
    g_auto(Command) command = {0};
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    if (!sandbox || !request_read_body(request, command_fields, &command, error))
        return false;
    command.background = true;
    g_autoptr(Execution) execution =
        execution_start(sandbox, &command, request_wait(request), error);
    return execution &&
           respond_json(request, STATUS_CREATED, process_to_json(execution_process(execution)));
}

bool get_process(Request *request, GError **error)
{
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    g_autoptr(GPtrArray) found =
        sandbox ? process_list(sandbox, request_segment(request, 1), request_wait(request), error)
                : NULL;
    return found && respond_json(request, STATUS_OK, process_to_json(found->pdata[0]));
}

static bool read_signal(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
                        GError **error)
{
    const char *name = json_string_value(value);
    if (!name)
        return read_integer(&(Field){.min = 1, .max = SIGRTMAX}, value, member, error);
    const char *bare = g_ascii_strncasecmp(name, "SIG", 3) == 0 ? name + 3 : name;
    for (int number = 1; number < SIGRTMIN; number++) {
        if (sigabbrev_np(number) && g_ascii_strcasecmp(sigabbrev_np(number), bare) == 0) {
            *(int64_t *)member = number;
            return true;
        }
    }
    return fail(error, ERROR_INVALID, "\"%s\" is not a signal such as TERM or KILL", name);
}

bool post_signal(Request *request, GError **error)
{
    static const Field fields[] = {{"signal", read_signal, .required = true}, {0}};
    int64_t number = 0;
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    return sandbox && request_read_body(request, fields, &number, error) &&
           process_signal(sandbox, request_segment(request, 1), (int)number, request_wait(request),
                          error) &&
           respond_nothing(request);
}

bool post_resize(Request *request, GError **error)
{
    Terminal size = {0};
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    return sandbox && request_read_body(request, terminal_fields, &size, error) &&
           process_resize(sandbox, request_segment(request, 1), (unsigned)size.rows,
                          (unsigned)size.cols, request_wait(request), error) &&
           respond_nothing(request);
}
