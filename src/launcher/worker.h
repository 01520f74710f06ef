/* What a worker has in hand: the launcher's state, and one order. */
#pragma once

#include "engine/ids.h"
#include "engine/orders.h"
#include "launcher/filter.h"

typedef struct {
    IdRange ids;
    bool privileged; /* the launcher is root */
    int userns;      /* has all of `ids`; an ordinary user's sandboxes nest inside it */
    Filters filters;

    int socket; /* to hutchd */
    Reader order;
    int taken; /* the descriptor that came with the order, or -1 */
} Worker;

/* Carries an order out and answers it, or leaves the failure for the caller to send. */
typedef bool OrderHandler(const Worker *worker, GError **error);

/* `brought` may be -1. */
bool answer_done(int socket, int brought, uint64_t size, GError **error);
void answer_failed(int socket, const GError *error);
