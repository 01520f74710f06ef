/* xbot's requests that run a command to its end. */

#include "runner/duty.h"
#include "sandbox/run.h"

enum {
    TIMEOUT_SECONDS = 60,
    TIMEOUT_SECONDS_MAX = 30 * 24 * 3600,
    OUTPUT_MAX = 32 << 20, /* xbot edits a file by what `cat` printed, so little may be cut */
    DOWNLOAD_MS = 300000,
};

static void add_words(char ***argv, const char *program, char *const *words)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    if (program)
        g_strv_builder_add(all, program);
    if (words)
        g_strv_builder_addv(all, (const char **)words);
    *argv = g_strv_builder_end(all);
}

bool command_from_body(json_t *body, bool names_program, Command *command, GError **error)
{
    static const Field fields[] = {
        FIELD_AS("args", Command, line.argv, read_strings),
        FIELD_AS("dir", Command, cwd, read_string),
        FIELD(Command, env, read_strings),
        FIELD_AS("run_as_user", Command, user, read_string),
        {0},
    };
    g_autofree char *text = NULL;
    if (!fields_read_known(fields, body, command, error) ||
        !fields_read_known((const Field[]){{"command", read_string}, {0}}, body, &text, error))
        return false;
    if (command->user && !*command->user)
        g_clear_pointer(&command->user, g_free);
    g_auto(GStrv) words = g_steal_pointer(&command->line.argv);
    if (json_is_true(json_object_get(body, "shell")))
        add_words(&command->line.argv, "/bin/sh", (char *[]){"-c", text ?: "", NULL});
    else if (!names_program || (text && *text))
        add_words(&command->line.argv, names_program ? text : NULL, words);
    return command_check(command, error);
}

json_t *json_from_capture(const Capture *capture)
{
    g_autoptr(GString) text = capture_text(capture);
    return json_stringn_nocheck(text->str, text->len);
}

/* It never says "timed_out", on which xbot would run the command a second time. */
json_t *respond_exec(Duty *duty, json_t *body, GError **error)
{
    static const char note[] = "\n[hutch: the command timed out, and was killed]\n";
    g_auto(Command) command = {0};
    g_autoptr(Sandbox) sandbox =
        command_from_body(body, false, &command, error) ? duty_sandbox(duty, error) : NULL;
    json_int_t seconds = json_integer_value(json_object_get(body, "timeout"));
    command.timeout = 1000 * (seconds > 0 ? MIN(seconds, TIMEOUT_SECONDS_MAX) : TIMEOUT_SECONDS);
    const json_t *text = json_object_get(body, "stdin");
    g_autoptr(GBytes) input =
        json_string_length(text)
            ? g_bytes_new_static(json_string_value(text), json_string_length(text))
            : NULL;
    g_auto(Result) result = {{{.head_size = OUTPUT_MAX}, {.head_size = OUTPUT_MAX}}};
    if (!sandbox || !sandbox_run(sandbox, &command, input, &result, link_wait(duty->link), error))
        return NULL;
    if (result.exit.timed_out)
        capture_add(&result.streams[1], (Reader){(const uint8_t *)note, sizeof note - 1});
    return json_pack("{s:o, s:o, s:i, s:b}", "stdout", json_from_capture(&result.streams[0]),
                     "stderr", json_from_capture(&result.streams[1]), "exit_code",
                     result.exit.returncode, "timed_out", false);
}

/* The sandbox's own curl fetches it, so its network policy holds. */
json_t *respond_download(Duty *duty, json_t *body, GError **error)
{
    char *url = (char *)json_get_string(body, "url");
    char *path = (char *)json_get_string(body, "output_path");
    if (!url || !path || !*path)
        return fail_null(error, ERROR_INVALID, "a download needs \"url\" and \"output_path\"");
    g_autofree char *output = g_strconcat(*path == '/' ? "" : "./", path, NULL);
    Command command = {
        .line.argv =
            (char *[]){"curl", "-qfsSLg", "--proto", "=http,https", "--max-filesize", "100M",
                       "--create-dirs", "-o", output, "-w", "%{size_download}", "--url", url, NULL},
        .timeout = DOWNLOAD_MS,
    };
    g_auto(Result) result = {{LAST_WORDS, LAST_WORDS}};
    g_autoptr(Sandbox) sandbox = duty_sandbox(duty, error);
    if (!sandbox || !sandbox_run(sandbox, &command, NULL, &result, link_wait(duty->link), error))
        return NULL;
    g_autoptr(GString) size = capture_text(&result.streams[0]);
    g_autofree char *words = capture_last_words(&result.streams[1]);
    if (result.exit.returncode != 0)
        return fail_null(error, ERROR_GUEST, "the download failed%s", words);
    return json_pack("{s:I}", "size", (json_int_t)g_ascii_strtoll(size->str, NULL, 10));
}
