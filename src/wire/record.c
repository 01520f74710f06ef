#include "wire/record.h"

void record_put(Buffer *frames, uint32_t type, const Member *members, const void *record)
{
    size_t mark = frame_begin(frames, type);
    for (const Member *member = members; member->type != MEMBER_END; member++) {
        const void *place = (const char *)record + member->offset;
        if (member->type == MEMBER_U32)
            buffer_put_u32(frames, *(const uint32_t *)place);
        else if (member->type == MEMBER_U64)
            buffer_put_u64(frames, *(const uint64_t *)place);
        else if (member->type == MEMBER_STRING)
            buffer_put_string(frames, *(const char *const *)place);
        else
            buffer_put_strv(frames, *(char **const *)place);
    }
    frame_end(frames, mark);
}

bool record_get(Reader payload, const Member *members, void *record)
{
    for (const Member *member = members; member->type != MEMBER_END; member++) {
        void *place = (char *)record + member->offset;
        if (member->type == MEMBER_U32)
            *(uint32_t *)place = reader_u32(&payload);
        else if (member->type == MEMBER_U64)
            *(uint64_t *)place = reader_u64(&payload);
        else if (member->type == MEMBER_STRING)
            *(const char **)place = reader_string(&payload);
        else
            *(char ***)place = reader_strv(&payload);
    }
    return reader_finish(&payload);
}
