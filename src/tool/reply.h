/* Takes a kernel's two streams apart into a cell's output and the kernel's own records. */
#pragma once

#include "tool/kernel.h"

typedef enum {
    REPLY_AWAITED,
    REPLY_BEGUN,
    REPLY_ENDED,
    REPLY_NEVER, /* to wait for this is to wait for the kernel's death */
} ReplyStage;

typedef struct {
    Cell *cell;
    char *mark;    /* starts each record */
    Capture early; /* what was written before the cell began */
    struct {
        ReplyStage stage;
        Buffer pending; /* may be the start of a record */
    } streams[2];
    Buffer image;
} Reply;

Reply reply_new(Cell *cell);
void reply_clear(Reply *reply);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reply, reply_clear)

void reply_add(Reply *reply, EventType type, Reader data);

/* For when the kernel has died: what was held back is output after all. */
void reply_flush(Reply *reply);

/* The stage that both streams have reached. */
ReplyStage reply_stage(const Reply *reply);
