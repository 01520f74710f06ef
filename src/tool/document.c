#include "tool/document.h"

#include "tool/reader.h"
#include "tool/scratch.h"
#include "tool/turn.h"
#include "wire/fd.h"

enum {
    FETCH_MS = 60000,
    CAPTION_SIZE_MAX = 200,
};

static bool show_image(Call *call, const char *parser, GBytes *file, GError **error)
{
    g_autoptr(GBytes) answer = reader_parse(call, parser, file, error);
    if (!answer)
        return false;
    size_t size = 0;
    const char *caption = g_bytes_get_data(answer, &size) ?: "";
    const char *line_end = memchr(caption, '\n', MIN(size, CAPTION_SIZE_MAX));
    if (!line_end)
        return fail_protocol(error);
    size_t picture_size = size - (size_t)(line_end + 1 - caption);
    const FileFormat *format = file_format_of("", line_end + 1, picture_size);
    const char *const taken[] = {"image/png", "image/jpeg", NULL};
    if (!format || !g_strv_contains(taken, format->media_type) || picture_size > PICTURE_SIZE_MAX)
        return fail_protocol(error);
    call_add_image(call, format->media_type, line_end + 1, picture_size);
    call_say(call, "[%.*s.]", (int)(line_end - caption), caption);
    return true;
}

/* A text of several pages is kept in the session's sandbox, under the digest of its document, so
 * that the next page needs no parsing and grep can search it. */
static char *place_of_text(const Call *call, GBytes *file)
{
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, file);
    return g_strdup_printf("%s/result-%.32s.txt", call->session->scratch, digest);
}

static bool show_text(Call *call, const char *parser, GBytes *file, Window window, GError **error)
{
    g_autofree char *place = place_of_text(call, file);
    g_autoptr(GBytes) text =
        files_read(call->sandbox, (FileRequest){.path = place}, DOCUMENT_SIZE_MAX,
                   wait_at_most(call->wait, FETCH_MS), NULL);
    bool is_kept = text != NULL;
    if (!text && !(text = reader_parse(call, parser, file, error)))
        return false;
    size_t size = 0;
    const char *data = g_bytes_get_data(text, &size) ?: "";
    g_auto(Page) page = {window, .repairs = true};
    page_add(&page, data, size);
    if (!page_show(&page, call, error))
        return false;
    if (size > PAGE_ROOM && (is_kept || scratch_keep(call, place, data, size, NULL))) {
        call_say(call, "[grep can search the whole text at %s]", place);
        call_set(call, "full_text", json_from_text(place));
    }
    return true;
}

bool document_show(Call *call, const char *path, const FileFormat *format, Window window,
                   GError **error)
{
    /* One at a time, so that no user fills hutchd's memory, or takes every reader. */
    g_autofree char *subject = g_strconcat("reads ", call->session->caller->principal.user, NULL);
    auto_fd turn = turn_take(call, subject, 1, error);
    g_autoptr(GBytes) file =
        turn < 0 ? NULL
                 : files_read(call->sandbox, (FileRequest){.path = path}, DOCUMENT_SIZE_MAX,
                              wait_at_most(call->wait, FETCH_MS), error);
    if (!file)
        return false;
    call_set(call, "media_type", json_string(format->media_type));
    return g_str_has_prefix(format->media_type, "image/")
               ? show_image(call, format->parser, file, error)
               : show_text(call, format->parser, file, window, error);
}
