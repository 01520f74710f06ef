/* Answers a server's requests for the length of one link. */
#pragma once

#include "provider/remote/link.h"
#include "runner/machines.h"
#include "runner/model.h"
#include "sandbox/capture.h"

/* The one sandbox of a server that speaks only xbot's protocol. */
#define MAIN_MACHINE "main"

typedef struct Tasks Tasks;

typedef struct {
    Machines *machines;
    const Model *model;
    Link *link;
    Tasks *tasks;
    GThreadPool *workers;
    GThreadPool *orders; /* has one thread, so that a machine's come in order */
    int burden;          /* atomic: the size of the requests that those two hold */
} Duty;

/* Returns when the link has ended, and all that it had running in the foreground with it. */
void duty_run(Machines *machines, const Model *model, WebSocket *socket, LinkService terms,
              GError **why);

/* Gives the body of the answer. */
typedef json_t *Responder(Duty *duty, json_t *body, GError **error);

Sandbox *duty_sandbox(const Duty *duty, GError **error);

/* commands.c. With `names_program`, "command" is the program and "args" follow it. */
bool command_from_body(json_t *body, bool names_program, Command *command, GError **error);

json_t *json_from_capture(const Capture *capture);
Responder respond_exec, respond_download;

/* files.c */
Responder respond_read, respond_write, respond_stat, respond_listing, respond_mkdir, respond_remove,
    respond_remove_all;
