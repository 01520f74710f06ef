/* A page as text, from the accessibility trees of its frames. */
#pragma once

#include "control/browser/program/browser.h"

/* One line for each thing: its ref, role, name, value and states. Gives out refs as it goes. */
char *outline_of(Tab *tab, GError **error);

/* Text as an outline has it between its quotes: escaped, and with plain spaces. */
char *outline_spelling(const char *text);
