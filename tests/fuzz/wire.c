/* Frames, records and tar streams. */
#include <fcntl.h>
#include <sys/stat.h>

#include "control/desktop/protocol.h"
#include "engine/orders.h"
#include "fuzz.h"
#include "tar/pax.h"
#include "tar/tar.h"
#include "tree/tree.h"
#include "wire/channel.h"
#include "wire/protocol.h"

/* Written again, the frames that were read are the start of the input. */
static bool frames(const Input *input, G_GNUC_UNUSED GError **error)
{
    auto_channel channel = {socket_saying(input->bytes), WAIT_FOREVER};
    auto_buffer again = {0};
    for (Frame frame; channel_receive(&channel, &frame);)
        frame_put(&again, frame.type, frame.payload.data, frame.payload.left);
    g_assert_cmpmem(again.data, again.length, input->bytes.data, again.length);
    return again.length == input->bytes.left;
}

/* A record has one spelling. The frame's type chooses among `tables`. */
static bool round_trip(Reader bytes, const Member *const *tables, size_t count)
{
    uint32_t type = reader_u32(&bytes);
    const Member *members = tables[type % count];
    uint64_t record[32] = {0};
    auto_buffer again = {0};
    bool taken = record_get(bytes, members, record);
    if (taken) {
        record_put(&again, type, members, record);
        g_assert_cmpmem(again.data + FRAME_HEADER_SIZE, again.length - FRAME_HEADER_SIZE,
                        bytes.data, bytes.left);
    }
    for (const Member *member = members; member->type != MEMBER_END; member++)
        if (member->type == MEMBER_STRV)
            free(*(char ***)((char *)record + member->offset));
    return taken;
}

static bool guest_requests(const Input *input, G_GNUC_UNUSED GError **error)
{
    const Member *tables[] = {exec_request_members, process_request_members, file_request_members,
                              search_request_members, act_members};
    return round_trip(input->bytes, tables, COUNT(tables));
}

static bool launcher_orders(const Input *input, G_GNUC_UNUSED GError **error)
{
    const Member *tables[] = {boot_order_members, tree_order_members, local_order_members,
                              memory_order_members};
    g_autoptr(GError) answer = NULL;
    g_assert_false(fail_with_answer(input->bytes, &answer));
    g_assert_nonnull(error_kind_name(error_kind(answer)));
    return round_trip(input->bytes, tables, COUNT(tables));
}

static bool pax(const Input *input, G_GNUC_UNUSED GError **error)
{
    TarEntry entry = {.full_size = -1};
    TarFailure failure = {""};
    bool taken =
        pax_apply(&(Buffer){(uint8_t *)input->bytes.data, input->bytes.left}, &entry, &failure);
    g_assert_true(taken ? entry.size >= 0 : *failure.message);
    buffer_clear(&entry.xattrs);
    buffer_clear(&entry.extents);
    return taken;
}

/* What is exported can be imported, and is then exported the same. */
static void export_twice(int root)
{
    auto_buffer once = {0};
    auto_buffer twice = {0};
    TarFailure failure = {""};
    if (!tar_pack_layer(root, sink_of(&once), &failure))
        return;
    g_assert_no_errno(mkdir("top/again", 0755));
    auto_fd again = open("top/again", O_RDONLY | O_DIRECTORY);
    if (!tar_unpack(again, UNPACK_LAYER, source_of(&(Reader){once.data, once.length}), &failure) ||
        !tar_pack_layer(again, sink_of(&twice), &failure))
        g_error("%s", failure.message);
    g_assert_cmpmem(once.data, once.length, twice.data, twice.length);
}

/* The seeds' links lead to ../outside, which must stay as it is, like the folder above it. */
static bool unpack(Reader bytes, UnpackMode mode)
{
    lay_file("top/outside", reader_of("kept"));
    g_assert_no_errno(mkdir("top/root", 0755));
    struct stat before[2];
    struct stat after[2];
    g_assert_no_errno(stat("top", before) | stat("top/outside", before + 1));

    auto_fd root = open("top/root", O_RDONLY | O_DIRECTORY);
    TarFailure failure = {""};
    bool taken = tar_unpack(root, mode, source_of(&bytes), &failure);
    g_assert_true(taken || *failure.message);
    g_assert_no_errno(stat("top", after) | stat("top/outside", after + 1));
    g_assert_cmpmem(before, sizeof before, after, sizeof after);
    if (taken && mode == UNPACK_LAYER)
        export_twice(root);
    g_assert_true(tree_remove(AT_FDCWD, "top"));
    return taken;
}

/* No change to a header would get past its checksum. */
static bool tar(const Input *input, G_GNUC_UNUSED GError **error)
{
    auto_buffer archive = {0};
    buffer_put(&archive, input->bytes.data, input->bytes.left);
    for (size_t at = 0; at + TAR_BLOCK <= archive.length; at += TAR_BLOCK) {
        TarHeader *header = (TarHeader *)(archive.data + at);
        if (header->magic[0] == 'u')
            g_snprintf(header->checksum, sizeof header->checksum, "%06o",
                       (unsigned)header_checksum(header, false));
    }
    Reader mended = {archive.data, archive.length};
    return archive.length && unpack(mended, UNPACK_COPY) + unpack(mended, UNPACK_LAYER);
}

const Target wire_targets[] = {
    {"frames", frames},
    {"guest-requests", guest_requests},
    {"launcher-orders", launcher_orders},
    {"pax", pax},
    {"tar", tar},
    {0},
};
