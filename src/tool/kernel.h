/* A session's Python kernel, as hutchd drives it. kernel.py has the protocol. */
#pragma once

#include "tool/outcome.h"

enum {
    CELL_IMAGES_MAX = 16
};

/* What came of one piece of code. */
typedef struct {
    Result result; /* its `exit` is the kernel's, if that `died` */
    Capture value, traceback;
    GPtrArray *images; /* of GBytes, each a PNG file */
    bool fresh;        /* the kernel was started for it */
    bool timed_out;
    bool died;
} Cell;

Cell cell_new(void);
void cell_clear(Cell *cell);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cell, cell_clear)

/* Waits for the session's earlier cells, and starts a kernel if there is none. Code that outlasts
 * `timeout` or its caller is interrupted; if it goes on, the kernel is killed. */
bool kernel_run(const Call *call, const char *code, int64_t timeout, Cell *cell, GError **error);
