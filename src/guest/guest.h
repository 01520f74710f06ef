/* The state of the guest's main process, which serves every command from one poll() loop. */
#pragma once

#include "guest/command.h"
#include "wire/channel.h"

/* One connection from hutchd. */
typedef struct Client {
    struct Client *next;
    Channel channel;
    Buffer reply;     /* goes out before any output */
    Command *command; /* that it streams, or NULL */
    uint64_t position;
    bool served;   /* its request has come */
    bool greeted;  /* it has been told that the command started */
    bool finished; /* to be closed */
} Client;

typedef struct {
    const Setting *setting;
    int listener;
    int signals;
    int64_t next_watch;
    Spawner spawner;
    Command *commands; /* the oldest first */
    Client *clients;
    uint32_t last_id;
    bool ending;
} Guest;

/* Returns on SIGTERM, where that is among its signals, or if poll() fails. */
void guest_serve(Guest *guest);
