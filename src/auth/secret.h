/* The text of a token: "hutch_", its id, "_" and 256 random bits in hex. */
#pragma once

#include <stdbool.h>

char *secret_new(const char *id);

/* NULL if `text` is not of that form. */
char *secret_id(const char *text);

/* What is stored. A secret is too random to guess, so a fast hash with no salt is enough. */
char *secret_digest(const char *text);

/* In constant time. */
bool secret_matches(const char *text, const char *digest);

/* Writes stars over the random part of every token in `text`. */
void secret_strike_out(char *text);
