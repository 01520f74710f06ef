/* --help, from the tables of commands and options. */
#pragma once

#include "cli/commands.h"

void help_print_overview(void);
void help_print_command(const Command *command);
