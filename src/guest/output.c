#include "guest/output.h"

#include <string.h>
#include <unistd.h>

#include "wire/channel.h"

uint64_t output_end(const Output *output)
{
    return output->start + output->frames.length;
}

static ssize_t read_in_place(Buffer *frames, int fd, MessageType type)
{
    uint8_t *place = frames->data + frames->length;
    ssize_t got = read(fd, place + FRAME_HEADER_SIZE, CHUNK_SIZE);
    if (got > 0) {
        memcpy(place, frame_header(type, (size_t)got).bytes, FRAME_HEADER_SIZE);
        frames->length += FRAME_HEADER_SIZE + (size_t)got;
    }
    return got;
}

ssize_t output_read(Output *output, int fd, MessageType type)
{
    if (output_end(output) >= CHUNK_SIZE &&
        buffer_reserve(&output->frames, FRAME_HEADER_SIZE + CHUNK_SIZE))
        return read_in_place(&output->frames, fd, type);
    /* Most commands write little or nothing, and only the pages that a read fills are touched. */
    uint8_t data[CHUNK_SIZE];
    ssize_t got = read(fd, data, sizeof data);
    if (got > 0)
        frame_put(&output->frames, type, data, (size_t)got);
    return got;
}

Reader output_from(const Output *output, uint64_t position)
{
    size_t left = output_end(output) - position;
    return (Reader){left ? output->frames.data + (position - output->start) : NULL, left};
}

void output_trim(Output *output, uint64_t position, size_t keep)
{
    if (position > output->start)
        output->start += frames_trim(&output->frames, position - output->start, keep);
}
