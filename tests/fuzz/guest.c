/* What a guest and its services answer, as hutchd reads it. Each part is one connection's bytes. */
#include "control/browser/browser.h"
#include "control/desktop/link.h"
#include "control/gamepad/gamepad.h"
#include "control/vr/vr.h"
#include "puppets.h"
#include "sandbox/files.h"
#include "session/sync.h"
#include "tool/format.h"
#include "tool/reply.h"
#include "tool/table.h"

/* A guest cannot make a caller believe that hutchd refused it, or that its time is up. */
static bool is_honest(bool done, GError **error)
{
    g_assert_true(done || *error);
    ErrorKind kind = done ? ERROR_GUEST : error_kind(*error);
    g_assert_true(kind != ERROR_CANCELLED && kind != ERROR_FORBIDDEN && kind != ERROR_UNAUTHORIZED);
    return done;
}

static bool guest_files(const Input *input, GError **error)
{
    g_autoptr(Puppet) puppet = puppet_new(input->bytes);
    Sandbox *sandbox = puppet->sandbox;
    FileRequest file = {.path = "a"};
    g_autoptr(GBytes) content = NULL;
    bool done = is_sound(files_stat(sandbox, file, WAIT_FOREVER, error)) &&
                is_sound(files_list(sandbox, file, WAIT_FOREVER, error)) &&
                (content = files_read(sandbox, file, 16, WAIT_FOREVER, error)) &&
                files_write(sandbox, file, "x", 1, WAIT_FOREVER, error);
    g_assert_true(!content || g_bytes_get_size(content) <= 16);
    return is_honest(done, error);
}

static bool guest_commands(const Input *input, GError **error)
{
    g_autoptr(Puppet) puppet = puppet_new(input->bytes);
    g_auto(Capture) output = {.head_size = 8, .tail_size = 8};
    g_autoptr(Execution) execution =
        execution_start(puppet->sandbox, &(Command){0}, WAIT_FOREVER, error);
    if (!is_honest(execution &&
                       execution_finish(execution, (Reader){0}, capture_both, &output, error),
                   error))
        return false;
    g_assert_true(is_sound(process_to_json(execution_process(execution))));
    g_autoptr(GString) text = capture_text(&output);
    g_assert_true(is_sound(json_stringn(text->str, text->len)));

    g_autoptr(GPtrArray) all = process_list(puppet->sandbox, NULL, WAIT_FOREVER, error);
    for (unsigned i = 0; all && i < all->len; i++)
        g_assert_true(is_sound(process_to_json(all->pdata[i])));
    return is_honest(all, error);
}

/* The list of the skills that were sent, which the sandbox keeps. */
static bool guest_skill_list(const Input *input, GError **error)
{
    g_autoptr(Puppet) puppet = puppet_new(input->bytes);
    json_auto_t *none = json_object();
    return is_honest(sync_send(puppet->sandbox, "skills", none, WAIT_FOREVER, error), error);
}

static bool desktop_replies(const Input *input, GError **error)
{
    g_autoptr(Puppet) puppet = puppet_new(input->bytes);
    g_auto(Script) nothing = SCRIPT_EMPTY;
    g_autoptr(GBytes) picture = NULL;
    Report report;
    bool done = link_act(puppet->sandbox, &(Act){.format = FORMAT_RAW}, &nothing, &report, &picture,
                         WAIT_FOREVER, error) &&
                is_sound(link_windows(puppet->sandbox, WAIT_FOREVER, error)) &&
                is_sound(link_clipboard(puppet->sandbox, WAIT_FOREVER, error));
    g_assert_true(!picture || g_bytes_get_size(picture) == 3UL * report.width * report.height);
    return is_honest(done, error);
}

static bool browser_replies(const Input *input, GError **error)
{
    g_autoptr(Puppet) puppet = puppet_new(input->bytes);
    json_auto_t *empty = json_object();
    g_auto(ControlResult) result = {0};
    ControlCall call = {NULL, puppet->sandbox, "browser", "screenshot", empty, WAIT_FOREVER};
    return is_honest(browser_provider.methods->run(empty, &call, &result, error), error);
}

/* The parts are the arguments of every method, and what the service answers each. */
static bool call_methods(const ControlProvider *provider, const Input *input)
{
    Reader rest = input->bytes;
    Reader text = next_part(&rest);
    json_auto_t *arguments = json_parse_object((const char *)text.data, text.left, NULL);
    bool taken = false;
    for (const NamedMethod *method = provider->methods; arguments && method->name; method++) {
        g_autoptr(Puppet) puppet = puppet_new(rest);
        g_auto(ControlResult) result = {0};
        ControlCall call = {NULL,         puppet->sandbox, provider->name,
                            method->name, arguments,       WAIT_FOREVER};
        bool done = method->run(NULL, &call, &result, NULL);
        g_assert_true(!done || result.value || strstr(method->name, "recording"));
        taken |= done && is_sound(json_incref(result.value));
    }
    return taken;
}

static bool gamepad(const Input *input, G_GNUC_UNUSED GError **error)
{
    return call_methods(&gamepad_provider, input);
}

static bool vr(const Input *input, G_GNUC_UNUSED GError **error)
{
    return call_methods(&vr_provider, input);
}

/* Takes over `arguments`. No text that a model is given passes the limit. */
static bool use_tool(const Tool *tool, json_t *arguments, Reader script, GError **error)
{
    g_autoptr(Puppet) puppet = puppet_new(script);
    Session session = {.may_execute = true, .sandbox = puppet->sandbox, .scratch = "/tmp/hutch"};
    Call call = {&session, puppet->sandbox, WAIT_FOREVER, json_array(), json_object()};
    g_autofree void *values = g_malloc0(tool->size);
    g_assert_true(tool_read_arguments(tool, arguments, values, NULL));
    bool done = tool->run(&call, values, error);
    fields_clear(tool->parameters, values);
    for (size_t i = 0; i < json_array_size(call.content); i++)
        g_assert_cmpuint(
            json_string_length(json_object_get(json_array_get(call.content, i), "text")), <=,
            RESULT_TEXT_MAX);
    g_assert_true(is_sound(json_pack("[ooo]", call.content, call.data, arguments)));
    return is_honest(done, error);
}

static bool ripgrep_output(const Input *input, GError **error)
{
    return use_tool(&grep_tool, json_pack("{s:s, s:s}", "pattern", "a", "path", "src"),
                    input->bytes, error);
}

/* The bytes of a file. A document would be read in another sandbox. */
static bool file_content(const Input *input, GError **error)
{
    const Reader *bytes = &input->bytes;
    const FileFormat *format = file_format_of("a.csv", bytes->data, bytes->left);
    auto_buffer script = {0};
    frame_put(&script, MESSAGE_OK, NULL, 0);
    frame_put(&script, MESSAGE_DATA, bytes->data, bytes->left);
    frame_put(&script, MESSAGE_END, NULL, 0);
    return !format && use_tool(&read_file_tool,
                               json_pack("{s:s, s:i, s:i}", "path", "a.csv", "offset",
                                         (int)(bytes->left % 2), "column", (int)(bytes->left % 3)),
                               (Reader){script.data, script.length}, error);
}

/* The parts are stdout and stderr in turn. */
static bool python_kernel(const Input *input, G_GNUC_UNUSED GError **error)
{
    g_auto(Cell) cell = cell_new();
    g_auto(Reply) reply = reply_new(&cell);
    g_strlcpy(reply.mark, "<mark>", strlen(reply.mark));
    Reader rest = input->bytes;
    for (bool is_first = true; rest.left; is_first = !is_first)
        reply_add(&reply, is_first ? EVENT_STDOUT : EVENT_STDERR, next_part(&rest));
    reply_flush(&reply);
    g_assert_cmpuint(cell.images->len, <=, CELL_IMAGES_MAX);
    return reply_stage(&reply) == REPLY_ENDED;
}

const Target guest_targets[] = {
    {"guest-files", guest_files},
    {"guest-commands", guest_commands},
    {"guest-skill-list", guest_skill_list},
    {"desktop-replies", desktop_replies},
    {"browser-replies", browser_replies},
    {"gamepad-replies", gamepad},
    {"vr-replies", vr},
    {"ripgrep-output", ripgrep_output},
    {"file-content", file_content},
    {"python-kernel", python_kernel},
    {0},
};
