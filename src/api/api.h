/* The REST API of docs/openapi.yaml. Its handlers only translate, to and from JSON. */
#pragma once

#include "http/server.h"
#include "prepare/prepare.h"

/* The server's context. */
typedef struct {
    const Config *config;
    Store *store;
    Registry *registry;
    Preparer *preparer;
} Api;

extern const Route api_routes[];
