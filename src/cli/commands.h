/* The table of commands, from which come dispatch, help, suggestions, completions and the man page.
 */
#pragma once

#include "cli/actions.h"

#define ANY_NUMBER SIZE_MAX

typedef struct {
    const char *name; /* NULL ends the table */
    const char *operands;
    const char *summary;
    Action *action;
    size_t least, most; /* operands */
    OptionSet options;
    size_t program_at; /* the operand, from 1, where the guest's own arguments begin; or 0 */
    const Verbs *verbs;
    const char *alias;
    const char *heading; /* of the group that begins with this command */
    const char *details;
    const char *examples; /* one on each line */
} Command;

extern const Command commands[];

const Command *command_find(const char *name, GError **error);

/* Reads and checks the words after the command's name. With --help, only the options are checked.
 */
bool command_parse(const Command *command, char *const *words, Invocation *invocation,
                   GError **error);
