#include "launcher/orphans.h"

#include "wire/buffer.h"

/* The image has two magic numbers, and then each process after its parent: a size, and a protocol
 * buffer that starts with these four varints. */
enum {
    PID,
    PARENT,
    GROUP,
    SESSION,
    FIELD_COUNT
};

enum {
    FIELD_SIZE_MAX = 6,
    TAG_SHIFT = 3,
    VARINT_BITS = 7,
    VARINT_GOES_ON = 1 << VARINT_BITS,
};

typedef struct Process {
    uint32_t fields[FIELD_COUNT];
    uint32_t saved_session;
    Reader rest; /* its other fields */
    const struct Process *parent;
} Process;

static bool read_field(Reader *reader, unsigned field, uint32_t *value)
{
    uint8_t byte = 0;
    if (!reader_take(reader, &byte, 1) || byte != (field + 1) << TAG_SHIFT)
        return false;
    for (unsigned shift = 0; shift < 32 && reader_take(reader, &byte, 1); shift += VARINT_BITS) {
        *value |= (uint32_t)(byte & ~VARINT_GOES_ON) << shift;
        if (!(byte & VARINT_GOES_ON))
            return true;
    }
    return false;
}

static bool read_process(Reader *image, Process *process)
{
    uint32_t size = reader_u32(image);
    if (size > image->left)
        return false;
    process->rest = (Reader){image->data, size};
    *image = (Reader){image->data + size, image->left - size};
    for (unsigned i = 0; i < FIELD_COUNT; i++)
        if (!read_field(&process->rest, i, &process->fields[i]))
            return false;
    process->saved_session = process->fields[SESSION];
    return true;
}

static void write_process(Buffer *image, const Process *process)
{
    uint8_t start[FIELD_COUNT * FIELD_SIZE_MAX];
    size_t size = 0;
    for (unsigned i = 0; i < FIELD_COUNT; i++) {
        start[size++] = (uint8_t)((i + 1) << TAG_SHIFT);
        uint32_t value = process->fields[i];
        for (; value >= VARINT_GOES_ON; value >>= VARINT_BITS)
            start[size++] = (uint8_t)(value | VARINT_GOES_ON);
        start[size++] = (uint8_t)value;
    }
    buffer_put_u32(image, (uint32_t)(size + process->rest.left));
    buffer_put(image, start, size);
    buffer_put(image, process->rest.data, process->rest.left);
}

static bool is_below_its_leader(const Process *process)
{
    uint32_t leader = process->saved_session;
    while (process && process->fields[PID] != leader)
        process = process->parent;
    return process != NULL;
}

static void settle(Process *process)
{
    uint32_t *own = process->fields;
    const Process *parent = process->parent;
    if (!parent || is_below_its_leader(process))
        return;
    bool follows = parent->saved_session == process->saved_session;
    own[SESSION] = follows ? parent->fields[SESSION] : own[PID];
    own[GROUP] = follows && own[GROUP] != own[PID] ? parent->fields[GROUP] : own[PID];
}

static bool rewrite(Reader image, Buffer *mended)
{
    g_autoptr(GHashTable) by_pid = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, g_free);
    buffer_put_u64(mended, reader_u64(&image));
    while (image.left) {
        g_autofree Process *process = g_new0(Process, 1);
        uint32_t *fields = process->fields;
        if (!read_process(&image, process) || g_hash_table_contains(by_pid, &fields[PID]))
            return false;
        process->parent = g_hash_table_lookup(by_pid, &fields[PARENT]);
        settle(process);
        write_process(mended, process);
        g_hash_table_insert(by_pid, &fields[PID], g_steal_pointer(&process));
    }
    return !image.failed && !mended->failed;
}

bool orphans_give_sessions(const char *images, GError **error)
{
    g_autofree char *path = g_build_filename(images, "pstree.img", NULL);
    g_autofree char *image = NULL;
    auto_buffer mended = {0};
    size_t size = 0;
    return g_file_get_contents(path, &image, &size, error) &&
           (rewrite((Reader){(const uint8_t *)image, size}, &mended) ||
            fail(error, ERROR_UNSUPPORTED, "CRIU's list of processes has an unknown form")) &&
           g_file_set_contents_full(path, (const char *)mended.data, (gssize)mended.length,
                                    G_FILE_SET_CONTENTS_NONE, 0600, error);
}
