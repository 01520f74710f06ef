/* The limits on what guests, their services and plugins say. */
#include <sys/socket.h>
#include <sys/stat.h>

#include "control/browser/browser.h"
#include "control/browser/program/outline.h"
#include "control/browser/protocol.h"
#include "control/desktop/link.h"
#include "control/scope.h"
#include "control/vr/protocol.h"
#include "control/vr/vr.h"
#include "provider/plugin/internal.h"
#include "sandbox/files.h"
#include "sandbox/process.h"
#include "stated-limits.h"

#define format_names browser_format_names /* as it is compiled here */
#include "control/browser/program/methods.h"

#define NONSENSE "makes no sense"

typedef struct {
    int socket;
    GBytes *bytes;
} Speech;

static void *speak(void *pointer)
{
    g_autofree Speech *speech = pointer;
    g_autoptr(GBytes) bytes = speech->bytes;
    auto_fd socket = speech->socket;
    fd_write(socket, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), WAIT_FOREVER);
    shutdown(socket, SHUT_WR);
    for (char scrap[4096]; fd_read(socket, scrap, sizeof scrap, WAIT_FOREVER) > 0;)
        continue;
    return NULL;
}

/* These are larger than a socket's buffer. */
int socket_saying(Reader bytes)
{
    int ends[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
    Speech speech = {ends[1], g_bytes_new(bytes.data, bytes.left)};
    g_thread_unref(g_thread_new("guest", speak, g_memdup2(&speech, sizeof speech)));
    return ends[0];
}

static Puppet *saying(const Buffer *script)
{
    return puppet_new((Reader){script->data, script->length});
}

static void put_data(Buffer *script, size_t size)
{
    g_autofree char *chunk = g_malloc0(CHUNK_SIZE);
    for (size_t done = 0; done < size; done += CHUNK_SIZE)
        frame_put(script, MESSAGE_DATA, chunk, MIN(CHUNK_SIZE, size - done));
    frame_put(script, MESSAGE_END, NULL, 0);
}

static bool guest_frame(size_t size, GError **error)
{
    g_autofree char *payload = g_malloc0(size);
    auto_buffer script = {0};
    buffer_put_u32(&script, size);
    buffer_put_u32(&script, MESSAGE_OK);
    buffer_put(&script, payload, size);
    g_autoptr(Puppet) puppet = saying(&script);
    return files_change(puppet->sandbox, REQUEST_MKDIR, (FileRequest){.path = "a"}, WAIT_FOREVER,
                        error);
}

static bool listing(size_t count, GError **error)
{
    auto_buffer script = {0};
    for (size_t i = 0; i < count; i++)
        record_put(&script, MESSAGE_ENTRY, file_entry_members, &(FileEntry){"a"});
    frame_put(&script, MESSAGE_END, NULL, 0);
    g_autoptr(Puppet) puppet = saying(&script);
    return is_sound(files_list(puppet->sandbox, (FileRequest){.path = "a"}, WAIT_FOREVER, error));
}

static bool report_size(size_t size, GError **error)
{
    auto_buffer script = {0};
    record_put(&script, MESSAGE_PROCESS, process_report_members, &(ProcessReport){0});
    g_autofree char *name = g_strnfill(size + FRAME_HEADER_SIZE - script.length, 'a');
    script.length = 0;
    record_put(&script, MESSAGE_PROCESS, process_report_members, &(ProcessReport){.service = name});
    frame_put(&script, MESSAGE_END, NULL, 0);
    g_autoptr(Puppet) puppet = saying(&script);
    g_autoptr(GPtrArray) list = process_list(puppet->sandbox, NULL, WAIT_FOREVER, error);
    return list;
}

/* Its last report begins that far into it. */
static bool process_listing(size_t size, GError **error)
{
    auto_buffer script = {0};
    record_put(&script, MESSAGE_PROCESS, process_report_members, &(ProcessReport){0});
    size_t bare = script.length;
    for (size_t left; (left = size - 1 - script.length) > 0;) {
        g_autofree char *name = g_strnfill((left > 30000 ? 20000 : left) - bare, 'a');
        record_put(&script, MESSAGE_PROCESS, process_report_members,
                   &(ProcessReport){.service = name});
    }
    record_put(&script, MESSAGE_PROCESS, process_report_members, &(ProcessReport){0});
    frame_put(&script, MESSAGE_END, NULL, 0);
    g_autoptr(Puppet) puppet = saying(&script);
    g_autoptr(GPtrArray) list = process_list(puppet->sandbox, NULL, WAIT_FOREVER, error);
    return list;
}

static bool pixels(size_t count, GError **error)
{
    auto_buffer script = {0};
    frame_put(&script, MESSAGE_OK, NULL, 0);
    record_put(&script, DESKTOP_REPORT, report_members,
               &(Report){.width = count, .height = 1, .size = 1});
    buffer_put(&script, "", 1);
    g_autoptr(Puppet) puppet = saying(&script);
    g_auto(Script) nothing = SCRIPT_EMPTY;
    g_autoptr(GBytes) picture = NULL;
    return link_act(puppet->sandbox, &(Act){0}, &nothing, &(Report){0}, &picture, WAIT_FOREVER,
                    error);
}

static bool windows(size_t count, GError **error)
{
    auto_buffer script = {0};
    frame_put(&script, MESSAGE_OK, NULL, 0);
    for (size_t i = 0; i < count; i++)
        record_put(&script, DESKTOP_WINDOW, window_members, &(Window){0});
    frame_put(&script, MESSAGE_END, NULL, 0);
    g_autoptr(Puppet) puppet = saying(&script);
    return is_sound(link_windows(puppet->sandbox, WAIT_FOREVER, error));
}

/* Takes over `arguments`. */
static bool take_screenshot(json_t *arguments, size_t size, GError **error)
{
    const char *answer = "{\"result\": 1}";
    auto_buffer script = {0};
    frame_put(&script, MESSAGE_OK, NULL, 0);
    frame_put(&script, BROWSER_ANSWER, answer, strlen(answer));
    put_data(&script, size);
    g_autoptr(Puppet) puppet = saying(&script);
    json_auto_t *config = json_object();
    json_auto_t *given = arguments;
    g_auto(ControlResult) result = {0};
    ControlCall call = {NULL, puppet->sandbox, "browser", "screenshot", given, WAIT_FOREVER};
    return browser_provider.methods->run(config, &call, &result, error);
}

static bool browser_picture(size_t size, GError **error)
{
    return take_screenshot(json_object(), size, error);
}

/* The call's other keys take some of the last one. */
static bool browser_kibibytes(size_t count, GError **error)
{
    g_autofree char *text = g_strnfill(count * 1024 - 512, 'a');
    return take_screenshot(json_pack("{s:s}", "a", text), 1, error);
}

/* Of a page with `count` texts, each of `size` bytes. */
static char *outline_with(size_t count, size_t size)
{
    g_autofree char *name = g_strnfill(size, 'a');
    json_auto_t *results = json_pack("[{s:[{s:[]}]}]", "nodes", "childIds");
    json_t *nodes = json_object_get(json_array_get(results, 0), "nodes");
    for (size_t i = 0; i < count; i++) {
        json_t *id = json_sprintf("%zu", i);
        json_array_append_new(json_object_get(json_array_get(nodes, 0), "childIds"), id);
        json_array_append_new(nodes, json_pack("{s:O, s:i, s:{s:s}, s:{s:s}}", "nodeId", id,
                                               "backendDOMNodeId", 1, "role", "value", "StaticText",
                                               "name", "value", name));
    }
    g_autoptr(Browser) browser = browser_open();
    browser_hear_results(browser, results, 1);
    browser->visit = &(Visit){WAIT_FOREVER};
    return outline_of(browser->current, NULL);
}

/* A line has six bytes beside its text. */
static bool outline_kibibytes(size_t count, G_GNUC_UNUSED GError **error)
{
    g_autofree char *text = outline_with(count, 1024 - 6);
    return !strstr(text, "cut off");
}

static bool outline_text(size_t size, G_GNUC_UNUSED GError **error)
{
    g_autofree char *text = outline_with(1, size);
    return !strstr(text, "…");
}

static bool browser_events(size_t count, G_GNUC_UNUSED GError **error)
{
    g_autoptr(Browser) browser = browser_open();
    for (size_t i = 0; i < count; i++)
        browser_note(browser, "tab", "Something happened.");
    return json_array_size(browser->events) == count;
}

static bool page_height(size_t height, GError **error)
{
    json_auto_t *results = json_pack("[{s:{s:i}}]", "cssContentSize", "height", (int)height);
    g_autoptr(Browser) browser = browser_open();
    browser_hear_results(browser, results, 1);
    /* The command between the two is not waited for. */
    browser_hear(browser, json_pack("{s:i, s:{}}", "id", browser->chromium.last_id + 3, "result"));
    browser->visit = &(Visit){WAIT_FOREVER};
    Answer answer = {0};
    get_screenshot(browser->current, &(Arguments){.full_page = true}, &answer, error);
    json_auto_t *value = answer.value;
    g_bytes_unref(answer.picture);
    return json_is_false(json_object_get(value, "truncated"));
}

/* Takes over `params`. */
static bool ask_scope(Scope *scope, const char *method, json_t *params, GError **error)
{
    PluginListener listener = scope_listener(scope);
    json_auto_t *given = params;
    json_auto_t *answer = listener.answer(listener.context, method, given, error);
    return answer;
}

static bool control_data(size_t size, GError **error)
{
    auto_buffer script = {0};
    frame_put(&script, MESSAGE_OK, NULL, 0);
    put_data(&script, size);
    g_autoptr(Puppet) puppet = saying(&script);
    g_auto(Scope) scope = {puppet->sandbox, WAIT_FOREVER};
    return ask_scope(&scope, "file.read", json_pack("{s:s}", "path", "a"), error);
}

static bool control_ports(size_t count, GError **error)
{
    auto_buffer script = {0};
    for (size_t i = 0; i < count; i++) {
        frame_put(&script, MESSAGE_OK, NULL, 0);
        buffer_put(&script, "\n~~\n", 4);
    }
    g_autoptr(Puppet) puppet = saying(&script);
    g_auto(Scope) scope = {puppet->sandbox, WAIT_FOREVER};
    while (count > 0 && ask_scope(&scope, "port.open", json_pack("{s:i}", "port", 80), error))
        count--;
    return count == 0;
}

/* The headset's answer is as for a program that draws nothing. */
static bool vr_frames(size_t count, GError **error)
{
    auto_buffer script = {0};
    frame_put(&script, MESSAGE_OK, NULL, 0);
    record_put(&script, VR_SIGHT, sight_members, &(Sight){SIGHT_NO_PROGRAM});
    g_autoptr(Puppet) puppet = saying(&script);
    json_auto_t *arguments = json_pack("{s:i}", "frames", (int)count);
    ControlCall call = {NULL, puppet->sandbox, "vr", "step", arguments, WAIT_FOREVER};
    const NamedMethod *method = vr_provider.methods;
    while (!g_str_equal(method->name, call.method))
        method++;
    method->run(NULL, &call, &(ControlResult){0}, error);
    if (error_kind(*error) == ERROR_TIMEOUT)
        g_clear_error(error);
    return !*error;
}

static bool configure_vr(const char *key, size_t value, GError **error)
{
    g_autoptr(Blueprint) blueprint = blueprint_new();
    json_auto_t *config = json_pack("{s:i}", key, (int)value);
    return vr_provider.configure(config, blueprint, error);
}

static bool eye_width(size_t width, GError **error)
{
    return configure_vr("width", width, error);
}

static bool vr_rate(size_t rate, GError **error)
{
    return configure_vr("fps", rate, error);
}

static bool declaration(size_t size, GError **error)
{
    g_autofree char *prompt =
        g_strnfill(size - strlen("{'id':'a','capabilities':[],'system_prompt':''}"), 'a');
    json_auto_t *declared =
        json_pack("{s:s, s:[], s:s}", "id", "a", "capabilities", "system_prompt", prompt);
    g_autoptr(Offer) offer =
        offer_new(&(PluginProviders){.built_in = (Provider *[]){NULL}}, NULL, declared, error);
    return offer;
}

const Limit peer_limits[] = {
    {"a frame from a guest", guest_frame, 4 << 20, NONSENSE},
    {"entries in a listing", listing, 200000, "more than 200000 entries", true},
    {"a guest's report of a command", report_size, 32 << 10, NONSENSE},
    {"a guest's list of commands", process_listing, 32 << 20, NONSENSE},
    {"pixels of a desktop's picture", pixels, 16777216, NONSENSE},
    {"windows in a list", windows, 1024, NONSENSE},
    {"frames in a step of VR", vr_frames, 100, "at most 100"},
    {"an eye's picture", eye_width, 1344, "at most 1344"},
    {"frames a second in VR", vr_rate, 240, "at most 240"},
    {"a browser's picture", browser_picture, 48 << 20, NONSENSE},
    {"the arguments of a browser's call", browser_kibibytes, 1024, "at most 1 MiB"},
    {"an outline", outline_kibibytes, 1024},
    {"one text in an outline", outline_text, 100000},
    {"a full-page screenshot", page_height, 16384},
    {"a browser's events", browser_events, 32},
    {"a file or a stream that a control reads", control_data, 32 << 20, "larger than 32 MiB"},
    {"ports that a control opens in a call", control_ports, 64, "at most 64 connections"},
    {"a plugin's declaration of a provider", declaration, 256 << 10, "more than 256 KiB"},
    {0},
};
