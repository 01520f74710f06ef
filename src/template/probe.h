/* A service's `command` and `ready`, from JSON and back. */
#pragma once

#include "template/service.h"

FieldReader read_command_line; /* CommandLine */
void command_line_clear(CommandLine *command);

/* NULL for one that is not set. */
json_t *command_line_to_json(const CommandLine *command);

FieldReader read_probe; /* Probe */
void probe_clear(Probe *probe);
json_t *probe_to_json(const Probe *probe);
