#include "tool/outcome.h"

#include "base/units.h"

static void start_line(GString *text)
{
    if (text->len && text->str[text->len - 1] != '\n')
        g_string_append_c(text, '\n');
}

void outcome_note(GString *text, const char *format, ...)
{
    start_line(text);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(g_string_append_c(text, '['), format, arguments);
    va_end(arguments);
    g_string_append_c(text, ']');
}

void outcome_add(Call *call, GString *text, const char *key, const char *heading,
                 const Capture *capture)
{
    g_autoptr(GString) part = capture_text(capture);
    call_set(call, key, json_stringn_nocheck(part->str, part->len));
    if (capture_is_cut(capture))
        call_set(call, "truncated", json_true());
    if (!part->len)
        return;
    if (heading)
        outcome_note(text, "%s", heading);
    start_line(text);
    g_string_append_len(text, part->str, (gssize)part->len);
}

void outcome_add_streams(Call *call, GString *text, const Capture streams[2])
{
    call_set(call, "truncated", json_false());
    outcome_add(call, text, "stdout", NULL, &streams[0]);
    outcome_add(call, text, "stderr", "stderr", &streams[1]);
}

char *exit_in_words(const Exit *exit)
{
    if (exit->timed_out) {
        g_autofree char *time = format_duration(exit->duration);
        return g_strdup_printf("timed out after %s, and was killed", time);
    }
    if (exit->oom_killed)
        return g_strdup_printf("exit code %d: out of memory", exit->returncode);
    if (exit->signal)
        return g_strdup_printf("exit code %d: %s", exit->returncode, g_strsignal(exit->signal));
    return g_strdup_printf("exit code %d", exit->returncode);
}

void outcome_add_exit(Call *call, GString *text, const Exit *exit)
{
    json_auto_t *facts = exit_to_json(exit);
    json_object_del(facts, "returncode");
    json_object_update(call->data, facts);
    call_set(call, "exit_code", json_integer(exit->returncode));
    g_autofree char *words = exit_in_words(exit);
    outcome_note(text, "%s", words);
}

void outcome_finish(Call *call, GString *text)
{
    if (!text->len)
        outcome_note(text, "no output");
    call_add_text(call, text->str, text->len);
}
