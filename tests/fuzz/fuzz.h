/* What the libFuzzer targets share. They are one program, which run.py starts once for each. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/json.h"
#include "wire/buffer.h"
#include "wire/fd.h"
#include "wire/stream.h"

typedef struct {
    Reader bytes;     /* end with their allocation, so that a read past them is seen */
    const char *text; /* a copy, with a NUL after it */
    json_t *json;     /* NULL unless they are JSON */
    Wait wait; /* long for a sample, and short for the rest, which may never finish a sentence */
} Input;

/* Returns whether the parser took the input, and aborts where an invariant is broken. The working
 * directory is the target's own. `error` is set only if it returns false, and need not be then. */
typedef bool Fuzzer(const Input *input, GError **error);

typedef struct {
    const char *name; /* NULL ends a table */
    Fuzzer *run;
} Target;

extern const Target backend_targets[], browser_targets[], cli_targets[], guest_targets[],
    http_targets[], image_targets[], inside_targets[], mountinfo_targets[], net_targets[],
    orphans_targets[], plugin_targets[], runner_targets[], settings_targets[], text_targets[],
    wire_targets[];

/* Cuts off what stands before the next "\n~~\n", for an input that has several parts. */
Reader next_part(Reader *rest);

/* Gives `*rest` a few bytes at a time. */
Source source_of(Reader *rest);
/* Appends to `buffer`. */
Sink sink_of(Buffer *buffer);

/* A non-blocking socket that gives `bytes` and then ends. It takes what is written to it. Each
 * program has its own. */
int socket_saying(Reader bytes);

/* Answers each connection to `listener`, which it takes over, with the next part of `script`. */
typedef struct Player Player;
Player *player_start(int listener, Reader script);
void player_stop(Player *player);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Player, player_stop)

/* With its folders. */
void lay_file(const char *path, Reader bytes);
Reader reader_of(const char *text);

/* Releases `value`, which must be fit to send, and returns whether there was one. */
bool is_sound(json_t *value);
