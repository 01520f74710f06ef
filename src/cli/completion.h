/* What the scripts in completions/ ask at each Tab. It is read from the usages in the tables of
 * commands, verbs and options, so a new row needs nothing here. */
#pragma once

/* `words` follow "hutch", and the last is the one being typed. Prints "files" if the shell is to
 * offer file names too, and else "words"; then a line "WORD\tDESCRIPTION" for each candidate. */
void completion_answer(char *const *words);
