#include "control/desktop/pictures.h"

enum {
    PIXEL_SIZE = 3,
    PIXELS_MAX = 16 << 20,
};

const char *const format_names[] = {"png", "jpeg", "raw", NULL};
const char *const format_media_types[FORMAT_NONE + 1] = {"image/png", "image/jpeg",
                                                         "application/octet-stream"};

/* Fills `size` bytes with the pixel before them. Each copy doubles what the next can take. */
static void repeat_pixel(uint8_t *place, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        step = MIN(done + PIXEL_SIZE, size - done);
        memcpy(place + done, place - PIXEL_SIZE, step);
    }
}

static GBytes *expand_runs(GBytes *runs, size_t size, GError **error)
{
    g_autofree uint8_t *rows = g_malloc(size);
    Reader reader = {g_bytes_get_data(runs, NULL), g_bytes_get_size(runs)};
    for (size_t done = 0, given, repeated; done < size; done += given + repeated) {
        given = (size_t)reader_u32(&reader) * PIXEL_SIZE;
        repeated = (size_t)reader_u32(&reader) * PIXEL_SIZE;
        if (!given || given + repeated > size - done ||
            reader_take(&reader, rows + done, given) != given) {
            fail_protocol(error);
            return NULL;
        }
        repeat_pixel(rows + done + given, repeated);
    }
    return g_bytes_new_take(g_steal_pointer(&rows), size);
}

bool peer_receive_picture(const Peer *peer, Conversation *link, const Report *report, Format format,
                          GBytes **picture, GError **error)
{
    uint64_t pixels = (uint64_t)report->width * report->height;
    if (!pixels || pixels > PIXELS_MAX || !report->size || report->size > PIXELS_MAX * 4)
        return fail_protocol(error);
    g_autoptr(GBytes) sent = peer_read(peer, link, report->size, error);
    *picture = sent && format == FORMAT_RAW ? expand_runs(sent, pixels * PIXEL_SIZE, error)
                                            : g_steal_pointer(&sent);
    return *picture;
}

static bool record_in(const Peer *peer, const ControlCall *call, const char *folder, GError **error)
{
    auto_buffer payload = {0};
    buffer_put_string(&payload, folder);
    return peer_tell(peer, call->sandbox, DESKTOP_RECORD, payload.data, payload.length, call->wait,
                     error);
}

bool peer_start_recording(const Peer *peer, const ControlCall *call, GError **error)
{
    static const Field fields[] = {{"folder", read_string, .required = true}, {0}};
    g_autofree char *folder = NULL;
    return fields_read(fields, call->arguments, &folder, error) &&
           (*folder || fail(error, ERROR_INVALID, "folder: it is empty")) &&
           record_in(peer, call, folder, error);
}

bool peer_stop_recording(const Peer *peer, const ControlCall *call, GError **error)
{
    return fields_read((Field[]){{0}}, call->arguments, NULL, error) &&
           record_in(peer, call, "", error);
}
