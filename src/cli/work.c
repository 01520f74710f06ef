#include "cli/work.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/api.h"
#include "cli/print.h"
#include "cli/terminal.h"

#define ERASE_LINE "\r\033[K"

enum {
    OUTPUT_LINE_MAX = 4096,
    STATUS_INTERVAL_MS = 2000, /* where a line cannot be replaced */
};

typedef struct {
    bool on_terminal;
    GString *output; /* the start of a line whose end has not come */
    int64_t next_status;
} Display;

/* On a terminal, the next line takes this one's place. */
static void show_detail(const Display *display, const char *text)
{
    g_autofree char *line = g_strconcat("    ", text, NULL);
    g_autofree char *safe = text_escape(g_strdelimit(line, "\t", ' '), "");
    if (display->on_terminal) {
        text_cut(safe, terminal_size(STDERR_FILENO).ws_col - 1U);
        fprintf(stderr, ERASE_LINE "\033[2m%s\033[0m", safe);
    } else {
        fprintf(stderr, "%s\n", safe);
    }
}

/* Scripts colour their output whether or not it goes to a terminal. Escaped, that is only noise. */
static void drop_colours(GString *line)
{
    for (char *start = line->str; (start = strstr(start, "\033["));) {
        size_t length = 2 + strspn(start + 2, "0123456789;");
        if (start[length] == 'm' || start[length] == 'K')
            g_string_erase(line, start - line->str, (gssize)length + 1);
        else
            start += length;
    }
}

static void end_output_line(Display *display)
{
    drop_colours(display->output);
    if (*g_strchomp(display->output->str))
        show_detail(display, display->output->str);
    g_string_truncate(display->output, 0);
}

static void show_output(Display *display, const char *text)
{
    for (; *text; text++) {
        bool ends = *text == '\n' || *text == '\r';
        bool begins_character = (*text & 0xC0) != 0x80;
        if (ends || (display->output->len >= OUTPUT_LINE_MAX && begins_character))
            end_output_line(display);
        if (!ends)
            g_string_append_c(display->output, *text);
    }
}

static void show_status(Display *display, const char *text)
{
    if (!display->on_terminal && now_ms() < display->next_status)
        return;
    display->next_status = now_ms() + STATUS_INTERVAL_MS;
    show_detail(display, text);
}

static void clear_detail(Display *display)
{
    end_output_line(display);
    if (display->on_terminal)
        fputs(ERASE_LINE, stderr);
}

static void show_step(Display *display, const char *text)
{
    clear_detail(display);
    g_autofree char *safe = text_escape(text, "");
    fprintf(stderr, "==> %s\n", safe);
}

/* Shows one message, and returns false for the one that ends the stream. */
static bool show(Display *display, const json_t *message)
{
    static const struct {
        const char *type;
        void (*show)(Display *display, const char *text);
    } kinds[] = {{"step", show_step}, {"status", show_status}, {"output", show_output}};
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (g_strcmp0(json_get_string(message, "type"), kinds[i].type) == 0)
            kinds[i].show(display, json_get_string(message, "text") ?: "");
    return json_object_get(message, "text") != NULL;
}

static json_t *next_message(Http *http, GString *unread, GError **error)
{
    const char *end = NULL;
    while (!(end = memchr(unread->str, '\n', unread->len))) {
        char block[4096];
        ssize_t got = http_read(http, block, sizeof block);
        if (got <= 0) {
            errno = got == 0 ? ECONNRESET : errno;
            fail_connection(error);
            return NULL;
        }
        g_string_append_len(unread, block, got);
    }
    json_t *message = json_parse_object(unread->str, (size_t)(end - unread->str), error);
    g_string_erase(unread, 0, end - unread->str + 1);
    return message;
}

json_t *work_follow(const char *request, const json_t *body, GError **error)
{
    auto_http http = HTTP_CLOSED;
    if (!api_open(&http, request, body, error))
        return NULL;
    g_autoptr(GString) unread = g_string_new(NULL);
    g_autoptr(GString) output = g_string_new(NULL);
    Display display = {
        .on_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
        .output = output,
    };
    json_auto_t *message = NULL;
    while ((message = next_message(&http, unread, error)) && show(&display, message))
        json_decref(message);
    clear_detail(&display);
    if (g_strcmp0(json_get_string(message, "type"), "done") == 0)
        return json_incref(json_object_get(message, "result")) ?: json_object();
    if (message)
        fail_as_told(message, error);
    return NULL;
}

json_t *work_prepare(const json_t *sandbox, bool refresh, bool remember, GError **error)
{
    json_auto_t *body =
        json_pack("{sO* sO* sO* sb}", "template", json_object_get(sandbox, "template"), "image",
                  json_object_get(sandbox, "image"), "setup", json_object_get(sandbox, "setup"),
                  "refresh", refresh);
    json_t *inputs = json_object_get(sandbox, "inputs");
    if (inputs)
        json_object_update_new(body, json_pack("{sO sb}", "inputs", inputs, "remember", remember));
    return work_follow("POST /v1/templates/prepare", body, error);
}

bool work_when_prepared(json_t *sandbox, Attempt *attempt, void *context, GError **error)
{
    g_autoptr(GError) first = NULL;
    json_object_set_new(sandbox, "prepare", json_false());
    if (attempt(context, &first))
        return true;
    if (error_kind(first) != ERROR_NOT_PREPARED) {
        g_propagate_error(error, g_steal_pointer(&first));
        return false;
    }
    json_auto_t *result = work_prepare(sandbox, false, false, error);
    /* An input may change, or gc may take a layer, before the second attempt. */
    json_object_set_new(sandbox, "prepare", json_true());
    return result && attempt(context, error);
}
