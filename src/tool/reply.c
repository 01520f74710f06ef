#include "tool/reply.h"

#include "base/id.h"

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

enum {
    RECORD_MAX = 4096
};

Reply reply_new(Cell *cell)
{
    g_autofree char *id = id_new();
    return (Reply){cell, g_strconcat("\x1e", id, NULL), LAST_WORDS};
}

void reply_clear(Reply *reply)
{
    g_free(reply->mark);
    capture_clear(&reply->early);
    buffer_clear(&reply->streams[0].pending);
    buffer_clear(&reply->streams[1].pending);
    buffer_clear(&reply->image);
}

ReplyStage reply_stage(const Reply *reply)
{
    return MIN(reply->streams[0].stage, reply->streams[1].stage);
}

static void finish_image(Reply *reply)
{
    Buffer *image = &reply->image;
    GPtrArray *images = reply->cell->images;
    if (images->len < CELL_IMAGES_MAX && image->length > strlen(PNG_SIGNATURE) &&
        image->length <= PICTURE_SIZE_MAX &&
        memcmp(image->data, PNG_SIGNATURE, strlen(PNG_SIGNATURE)) == 0)
        g_ptr_array_add(images, g_bytes_new(image->data, image->length));
    buffer_clear(image);
}

static void take_record(Reply *reply, int stream, const char *record, size_t size)
{
    uint8_t bytes[RECORD_MAX];
    int state = 0;
    unsigned saved = 0;
    Reader data = {bytes, g_base64_decode_step(record + 1, size - 1, bytes, &state, &saved)};
    char kind = *record;
    if (kind == 'B' || kind == 'E')
        reply->streams[stream].stage = kind == 'B' ? REPLY_BEGUN : REPLY_ENDED;
    else if (kind == 'V' || kind == 'T')
        capture_add(kind == 'V' ? &reply->cell->value : &reply->cell->traceback, data);
    else if (kind == 'I' && reply->image.length <= PICTURE_SIZE_MAX)
        buffer_put(&reply->image, data.data, data.left);
    else if (kind == 'P')
        finish_image(reply);
}

static void take_output(Reply *reply, int stream, const char *text, size_t size)
{
    ReplyStage stage = reply->streams[stream].stage;
    if (size && stage != REPLY_ENDED)
        capture_add(stage == REPLY_BEGUN ? &reply->cell->result.streams[stream] : &reply->early,
                    (Reader){(const uint8_t *)text, size});
}

/* Takes the output or the record that `text` starts with. Returns its size; 0 if more must come. */
static size_t take_next(Reply *reply, int stream, const char *text, size_t size)
{
    size_t mark_size = strlen(reply->mark);
    const char *mark = memmem(text, size, reply->mark, mark_size);
    if (mark != text) {
        size_t plain = mark ? (size_t)(mark - text) : size - MIN(size, mark_size - 1);
        take_output(reply, stream, text, plain);
        return plain;
    }
    const char *record = text + mark_size;
    const char *end = memchr(record, '\n', MIN(size, RECORD_MAX) - mark_size);
    if (!end)
        return size < RECORD_MAX ? 0 : mark_size;
    if (end > record)
        take_record(reply, stream, record, (size_t)(end - record));
    return (size_t)(end + 1 - text);
}

void reply_add(Reply *reply, EventType type, Reader data)
{
    int stream = type == EVENT_STDERR;
    Buffer *pending = &reply->streams[stream].pending;
    buffer_put(pending, data.data, data.left);
    size_t done = 0;
    for (size_t taken = 1; taken && done < pending->length; done += taken)
        taken = take_next(reply, stream, (char *)pending->data + done, pending->length - done);
    buffer_consume(pending, done);
}

void reply_flush(Reply *reply)
{
    for (int stream = 0; stream < 2; stream++) {
        Buffer *pending = &reply->streams[stream].pending;
        take_output(reply, stream, (char *)pending->data, pending->length);
        buffer_clear(pending);
    }
}
