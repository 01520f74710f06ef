#include "sandbox/capture.h"

#include <inttypes.h>

#include "base/text.h"

void capture_clear(Capture *capture)
{
    buffer_clear(&capture->head);
    buffer_clear(&capture->tail);
}

void capture_add(Capture *capture, Reader data)
{
    size_t first = MIN(data.left, capture->head_size - capture->head.length);
    capture->total += data.left;
    buffer_put(&capture->head, data.data, first);
    buffer_put(&capture->tail, data.data + first, data.left - first);
    if (capture->tail.length > 2 * capture->tail_size)
        buffer_consume(&capture->tail, capture->tail.length - capture->tail_size);
}

void capture_both(void *context, G_GNUC_UNUSED EventType stream, Reader data)
{
    capture_add(context, data);
}

bool capture_is_cut(const Capture *capture)
{
    return capture->total > capture->head_size + capture->tail_size;
}

static bool continues_a_character(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* How much of the head there is without a character that the cut has split. */
static size_t whole_head(const Buffer *head)
{
    size_t lead = head->length;
    while (lead > 0 && head->length - lead < 3 && continues_a_character(head->data[lead - 1]))
        lead--;
    bool split = lead > 0 && (size_t)g_utf8_skip[head->data[lead - 1]] > head->length - lead + 1;
    return split ? lead - 1 : head->length;
}

GString *capture_text(const Capture *capture)
{
    const Buffer *tail = &capture->tail;
    bool cut = capture_is_cut(capture);
    size_t kept = cut ? whole_head(&capture->head) : capture->head.length;
    size_t skipped = tail->length - MIN(tail->length, capture->tail_size);
    for (int i = 0;
         cut && i < 3 && skipped < tail->length && continues_a_character(tail->data[skipped]); i++)
        skipped++;
    g_autoptr(GString) bytes = g_string_new_len((const char *)capture->head.data, (gssize)kept);
    if (cut && capture->head_size)
        g_string_append_printf(bytes, "\n[hutch: %" PRIu64 " bytes of output were cut here]\n",
                               capture->total - kept - (tail->length - skipped));
    if (tail->length > skipped)
        g_string_append_len(bytes, (const char *)tail->data + skipped,
                            (gssize)(tail->length - skipped));
    return text_repair(bytes->str, bytes->len);
}

char *capture_last_words(const Capture *capture)
{
    g_autoptr(GString) text = capture_text(capture);
    const char *second_line = strchr(text->str, '\n');
    char *words = g_strchomp(capture_is_cut(capture) && second_line && second_line[1]
                                 ? (char *)second_line + 1
                                 : text->str);
    return *words ? g_strconcat("; its last output:\n", words, NULL)
                  : g_strdup("; it printed nothing");
}

char *capture_log(Sandbox *sandbox, const char *process, Wait wait)
{
    g_auto(Capture) output = LAST_WORDS;
    g_autoptr(Execution) log = execution_attach(sandbox, process, false, wait, NULL);
    if (log)
        execution_finish(log, (Reader){0}, capture_both, &output, NULL);
    return capture_last_words(&output);
}
