/* A request's body that is a form, as a stream. */
#pragma once

#include "http/request.h"

typedef struct {
    /* Gets each field in pieces, in the order in which they come. The first has `offset` 0. */
    bool (*write)(void *target, const char *name, uint64_t offset, const void *data, size_t size,
                  GError **error);
    bool (*finish)(void *target, GError **error); /* only after a form that is whole */
    GDestroyNotify release;
    void *target;
} FormSink;

/* As request_receive(). The target is released after a failure too. */
bool request_receive_form(Request *request, FormSink sink, GError **error);
