/* A stream's output in bounded memory: its start and its end. */
#pragma once

#include "sandbox/execution.h"

typedef struct {
    size_t head_size, tail_size;
    Buffer head, tail;
    uint64_t total;
} Capture;

void capture_clear(Capture *capture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Capture, capture_clear)

void capture_add(Capture *capture, Reader data);
bool capture_is_cut(const Capture *capture);

/* Valid UTF-8, with a note where something was cut out between the two. */
GString *capture_text(const Capture *capture);

/* An OutputHandler that adds both streams to one Capture. */
OutputHandler capture_both;

/* For an error message: "; its last output:" and the lines, or that it printed nothing. */
char *capture_last_words(const Capture *capture);
#define LAST_WORDS ((Capture){.tail_size = 2048})

/* The same of what a command or a service has written so far, as far as that can be had. */
char *capture_log(Sandbox *sandbox, const char *process, Wait wait);
