/* xbot's commands that outlast their request: background tasks, stdio streams and terminals. Each
 * has a thread, and is killed when the link ends. */
#pragma once

#include "runner/duty.h"

Tasks *tasks_new(void);

/* Once the link has ended, and no request is being answered. */
void tasks_free(Tasks *tasks);

Responder respond_task_start, respond_task_status, respond_task_kill;
Responder respond_stdio_start, respond_terminal_start, respond_stream_close;

/* These two do not block. */
Responder respond_stream_write, respond_terminal_resize;
