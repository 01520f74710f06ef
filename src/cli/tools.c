/* The commands about tools, skills and sessions. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/text.h"
#include "cli/actions.h"
#include "cli/api.h"
#include "cli/caller.h"
#include "cli/report.h"

enum {
    EXIT_TOOL_FAILED = 1,
    EXIT_TIMED_OUT = 124,
    ARGUMENTS_SIZE_MAX = 48 << 20, /* as hutchd's limit on a body */
    READ_SIZE = 64 << 10,
    SUMMARY_WIDTH = 80,
};

/* Makes a request for the command line's caller. */
static json_t *ask(const Invocation *invocation, const char *request, const json_t *body,
                   GError **error)
{
    json_auto_t *sandbox = caller_options(invocation, error);
    if (!sandbox)
        return NULL;
    g_autofree char *query = caller_query(invocation, sandbox);
    const char *format = json_string_value(invocation->values[OPTION_FORMAT]);
    g_autofree char *more =
        format ? api_request(query[1] ? "&format=%s" : "format=%s", format) : NULL;
    g_autofree char *whole = g_strconcat(request, query, more, NULL);
    auto_http http = HTTP_CLOSED;
    return api_open(&http, whole, body, error) ? api_read(&http, error) : NULL;
}

static json_t *arguments_from_stdin(GError **error)
{
    auto_buffer bytes = {0};
    for (ssize_t got = 1; got > 0; bytes.length += (size_t)got) {
        if (bytes.length > ARGUMENTS_SIZE_MAX)
            return fail_null(error, ERROR_TOO_LARGE, "more than 48 MiB; `hutch cp` takes any size");
        uint8_t *place = buffer_reserve(&bytes, READ_SIZE);
        if (!place || (got = fd_read(STDIN_FILENO, place, READ_SIZE, WAIT_FOREVER)) < 0)
            return fail_errno_null(error, "cannot read stdin");
    }
    g_autoptr(GString) text = text_decode(bytes.data, bytes.length, NULL, error);
    if (text && !text->str[strspn(text->str, " \t\r\n")])
        return json_object();
    return text ? json_parse_object(text->str, text->len, error) : NULL;
}

static json_t *read_arguments(const char *given, GError **error)
{
    if (!given && isatty(STDIN_FILENO))
        return json_object();
    json_t *arguments = !given || g_str_equal(given, "-")
                            ? arguments_from_stdin(error)
                            : json_parse_object(given, strlen(given), error);
    if (!arguments)
        g_prefix_error(error, "the tool's arguments: ");
    return arguments;
}

/* Exactly as it is, but for a last line's end; and escaped on a terminal. */
static void print_text(const json_t *string)
{
    const char *text = json_string_value(string) ?: "";
    const char *end = text + json_string_length(string);
    if (!isatty(STDOUT_FILENO))
        fwrite(text, 1, (size_t)(end - text), stdout);
    else
        for (const char *piece = text; piece < end; piece += strlen(piece) + 1) {
            g_autofree char *escaped = text_escape(piece, "\n\t");
            printf("%s%s", escaped, piece + strlen(piece) < end ? "\\x00" : "");
        }
    if (end > text && end[-1] != '\n')
        putchar('\n');
}

/* Never in the place of a file that exists: "plot.png" gives way to "plot-2.png". */
static int create_beside(const char *folder, const char *name, char **path)
{
    const char *suffix = strchrnul(name + 1, '.');
    *path = g_build_filename(folder, name, NULL);
    for (unsigned number = 2;; number++) {
        int fd = open(*path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != EEXIST)
            return fd;
        g_free(*path);
        *path = g_strdup_printf("%s/%.*s-%u%s", folder, (int)(suffix - name), name, number, suffix);
    }
}

static bool save(const char *folder, const char *name, const char *base64, GError **error)
{
    size_t size = 0;
    g_autofree guchar *bytes = g_base64_decode(base64, &size);
    g_autofree char *path = NULL;
    auto_fd fd = create_beside(folder, name, &path);
    if (fd < 0 || !fd_write(fd, bytes, size, WAIT_FOREVER))
        return fail(error, error_kind_for_file(errno), "cannot save %s: %s", path, strerror(errno));
    print_line("Saved %s", path);
    return true;
}

/* Whatever hutchd was told, it is one name in the folder. */
static char *name_for(const json_t *block)
{
    const char *uri = json_get_string(json_object_get(block, "resource"), "uri");
    g_autofree char *type = g_path_get_basename(json_get_string(block, "mimeType") ?: "bin");
    g_autofree char *path = uri ? g_uri_unescape_string(uri, NULL) : NULL;
    return path ? g_path_get_basename(path) : g_strconcat("image.", type, NULL);
}

static bool show_block(const json_t *block, const char *folder, GError **error)
{
    const char *base64 = json_get_string(block, "data")
                             ?: json_get_string(json_object_get(block, "resource"), "blob");
    g_autofree char *name = base64 ? name_for(block) : NULL;
    print_text(json_object_get(block, "text"));
    return !base64 || save(folder, name, base64, error);
}

static int status_of(const json_t *result)
{
    const json_t *data = json_object_get(result, "data");
    json_int_t code = json_integer_value(json_object_get(data, "exit_code"));
    if (!json_is_true(json_object_get(result, "is_error")))
        return 0;
    if (json_is_true(json_object_get(data, "timed_out")))
        return EXIT_TIMED_OUT;
    return code > 0 && code <= UINT8_MAX ? (int)code : EXIT_TOOL_FAILED;
}

bool do_tool(Invocation *invocation, GError **error)
{
    const char *folder = json_string_value(invocation->values[OPTION_OUTPUT_FOLDER]) ?: ".";
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return fail(error, ERROR_INVALID, "--output: %s is not a folder", folder);
    json_auto_t *arguments = read_arguments(invocation->operands[1], error);
    g_autofree char *request = api_request("POST /v1/tools/%s", invocation->operands[0]);
    json_auto_t *result = arguments ? ask(invocation, request, arguments, error) : NULL;
    if (!result)
        return false;
    invocation->status = status_of(result);
    if (invocation->values[OPTION_JSON]) {
        print_json(result);
        return true;
    }
    const json_t *content = json_object_get(result, "content");
    for (size_t i = 0; i < json_array_size(content); i++)
        if (!show_block(json_array_get(content, i), folder, error))
            return false;
    return true;
}

/* The first sentence, or as much of it as fits. */
static char *cell_summary(const json_t *row, const char *key)
{
    char *text = g_strdelimit(cell_text(row, key) ?: g_strdup(""), "\n", ' ');
    char *end = strstr(text, ". ");
    if (end)
        end[1] = '\0';
    text_cut(text, SUMMARY_WIDTH);
    return text;
}

bool do_tools(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"NAME", cell_text, "name"}, {"DESCRIPTION", cell_summary, "description"}, {NULL}};
    json_auto_t *answer = ask(invocation, "GET /v1/tools", NULL, error);
    if (answer && invocation->values[OPTION_FORMAT])
        print_json(json_object_get(answer, "tools"));
    else if (answer)
        report_rows(invocation, columns, json_object_get(answer, "tools"));
    return answer != NULL;
}

static bool show_skill(const Invocation *invocation, GError **error)
{
    g_autofree char *request = api_request("GET /v1/skills/%s", invocation->operands[0]);
    json_auto_t *skill = ask(invocation, request, NULL, error);
    if (!skill)
        return false;
    if (invocation->values[OPTION_JSON])
        print_json(skill);
    else if (json_get_string(skill, "text"))
        print_text(json_object_get(skill, "text"));
    else
        return fail(error, ERROR_INVALID, "cannot read the skill: %s",
                    json_get_string(skill, "problem"));
    return true;
}

static char *cell_skill_summary(const json_t *skill, const char *key)
{
    const char *problem = json_get_string(skill, "problem");
    return problem ? g_strdup_printf("(%s)", problem) : cell_summary(skill, key);
}

bool do_skills(Invocation *invocation, GError **error)
{
    static const Column columns[] = {{"NAME", cell_text, "name"},
                                     {"SOURCE", cell_text, "source"},
                                     {"DESCRIPTION", cell_skill_summary, "description"},
                                     {NULL}};
    if (invocation->operand_count > 0)
        return show_skill(invocation, error);
    json_auto_t *answer = ask(invocation, "GET /v1/skills", NULL, error);
    if (answer)
        report_rows(invocation, columns, json_object_get(answer, "skills"));
    return answer != NULL;
}

bool do_sessions(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"SESSION", cell_text, "session"},
        {"USER", cell_text, "holder"},
        {"SANDBOX", cell_text, "id"},
        {"STATE", cell_text, "state"},
        {"TEMPLATE", cell_origin},
        {"CREATED", cell_time, "created_at"},
        {NULL},
    };
    if (!check_removal(invocation, error))
        return false;
    bool removes = invocation->operand_count > 0;
    g_autofree char *query = caller_query(invocation, NULL);
    g_autofree char *request =
        g_strconcat(removes ? "DELETE /v1/sessions/%s" : "GET /v1/sessions", query, NULL);
    return removes ? request_each(invocation, request, invocation->operands, NULL, error)
                   : report_listing(invocation, request, "sandboxes", columns, error);
}
