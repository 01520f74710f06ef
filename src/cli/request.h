/* The API's larger objects, from a command line. */
#pragma once

#include "cli/options.h"

/* SandboxOptions. */
json_t *request_sandbox(const Invocation *invocation, GError **error);

/* A Setup for the script at the absolute path `script`, with these values of --input. */
json_t *request_setup(const json_t *given, const char *script);
