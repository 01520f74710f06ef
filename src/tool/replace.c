#include "tool/replace.h"

enum {
    LISTED_MAX = 10 /* matches whose lines an error names */
};

/* Copies a text to `result`, counting in the bytes of its form with LF for CRLF. */
typedef struct {
    const char *next;
    const char *line_end; /* of the line that `next` is in, or else of the one before */
    GString *result;
} Copier;

static bool is_crlf(const char *at)
{
    return at[0] == '\r' && at[1] == '\n';
}

static GString *with_lf(const char *text)
{
    GString *plain = g_string_sized_new(strlen(text));
    for (; *text; text++)
        if (!is_crlf(text))
            g_string_append_c(plain, *text);
    return plain;
}

static const char *find(const GString *text, const char *from, const GString *wanted)
{
    return memmem(from, (size_t)(text->str + text->len - from), wanted->str, wanted->len);
}

static size_t line_of(const GString *text, const char *place)
{
    size_t line = 1;
    for (const char *at = text->str; at < place; at++)
        line += *at == '\n';
    return line;
}

static GString *without_blanks(const GString *text)
{
    GString *rest = g_string_sized_new(text->len);
    for (const char *at = text->str; *at; at++)
        if (!strchr(" \t\r", *at))
            g_string_append_c(rest, *at);
    return rest;
}

static bool fail_no_match(const GString *text, const GString *old, GError **error)
{
    g_autoptr(GString) bare_text = without_blanks(text);
    g_autoptr(GString) bare_old = without_blanks(old);
    const char *near = bare_old->len ? find(bare_text, bare_text->str, bare_old) : NULL;
    if (near)
        return fail(error, ERROR_INVALID,
                    "`old` was not found, but the text at line %zu differs from it only in spaces "
                    "or tabs; copy it from read_file",
                    line_of(bare_text, near));
    return fail(error, ERROR_INVALID, "`old` was not found; copy it exactly from read_file");
}

/* Matches that overlap count too. */
static bool check_unique(const GString *text, const char *match, const GString *old, GError **error)
{
    if (!find(text, match + 1, old))
        return true;
    g_autoptr(GString) lines = g_string_new(NULL);
    for (int i = 0; match && i < LISTED_MAX; i++, match = find(text, match + 1, old))
        g_string_append_printf(lines, "%s%zu", i ? ", " : "", line_of(text, match));
    return fail(error, ERROR_INVALID,
                "`old` matches more than once, at lines %s%s; give more of the text around it, or "
                "set replace_all",
                lines->str, match ? " and more" : "");
}

static void enter_line(Copier *copier)
{
    const char *end = strchr(copier->next, '\n');
    if (end)
        copier->line_end = end > copier->next && end[-1] == '\r' ? "\r\n" : "\n";
}

static void advance(Copier *copier, size_t count, bool keeps)
{
    const char *start = copier->next;
    while (count--) {
        copier->next += is_crlf(copier->next);
        if (*copier->next++ == '\n')
            enter_line(copier);
    }
    if (keeps)
        g_string_append_len(copier->result, start, copier->next - start);
}

/* Each line of `new` ends like the line that it replaces. */
static void exchange(Copier *copier, const char *old, const char *old_end, const char *new,
                     const char *new_end)
{
    for (; new < new_end; new ++) {
        if (*new != '\n') {
            g_string_append_c(copier->result, *new);
            continue;
        }
        g_string_append(copier->result, copier->line_end);
        const char *line_end = memchr(old, '\n', (size_t)(old_end - old));
        if (line_end) {
            advance(copier, (size_t)(line_end + 1 - old), false);
            old = line_end + 1;
        }
    }
    advance(copier, (size_t)(old_end - old), false);
}

/* What the two have in common, at the start and at the end, is copied as it was. */
static void replace_match(Copier *copier, const GString *old, const GString *new)
{
    size_t most = MIN(old->len, new->len);
    size_t head = 0;
    size_t tail = 0;
    while (head < most && old->str[head] == new->str[head])
        head++;
    while (head + tail < most && old->str[old->len - tail - 1] == new->str[new->len - tail - 1])
        tail++;
    advance(copier, head, true);
    exchange(copier, old->str + head, old->str + old->len - tail, new->str + head,
             new->str + new->len - tail);
    advance(copier, tail, true);
}

static bool check_change(const GString *old, const GString *new, GError **error)
{
    if (!old->len)
        return fail(error, ERROR_INVALID, "`old` is empty; write_file writes a whole file");
    return !g_string_equal(old, new) ||
           fail(error, ERROR_INVALID, "`old` and `new` are the same, line ends aside");
}

GString *replace_text(const GString *text, const Replacement *replacement, Replaced *replaced,
                      GError **error)
{
    g_autoptr(GString) plain = with_lf(text->str);
    /* Lines that end in CR CR LF, as some CSV files' do, are shown with CRLF. */
    bool keeps_cr = strstr(replacement->old, "\r\n") && strstr(plain->str, replacement->old);
    g_autoptr(GString) old = (keeps_cr ? g_string_new : with_lf)(replacement->old);
    g_autoptr(GString) new = (keeps_cr ? g_string_new : with_lf)(replacement->new);
    const char *match = find(plain, plain->str, old);
    if (!check_change(old, new, error) || (!match && !fail_no_match(plain, old, error)) ||
        (!replacement->all && !check_unique(plain, match, old, error)))
        return NULL;
    *replaced = (Replaced){.line = line_of(plain, match)};
    g_autoptr(GString) result = g_string_sized_new(text->len);
    Copier copier = {text->str, "\n", result};
    enter_line(&copier);
    for (const char *done = plain->str; match; match = find(plain, done, old)) {
        advance(&copier, (size_t)(match - done), true);
        replace_match(&copier, old, new);
        done = match + old->len;
        replaced->count++;
        if (result->len > EDITED_SIZE_MAX)
            return fail_null(error, ERROR_TOO_LARGE, "it would grow past %d MiB",
                             EDITED_SIZE_MAX >> 20);
    }
    g_string_append(result, copier.next);
    return g_steal_pointer(&result);
}
