/* Reads shell code far enough to tell which commands it holds. It expands and runs nothing. */
#pragma once

#include "base/error.h"

/* The command that stands for a function which pipes itself into itself. */
#define FORK_BOMB "fork-bomb"

enum {
    WORDS_DEPTH_MAX = 64
};

/* Of char **: each simple command, also from substitutions, without its quotes, redirections and
 * leading keywords. A substitution leaves "$" in its word. NULL if they nest too deeply. */
GPtrArray *words_of_commands(const char *code);
