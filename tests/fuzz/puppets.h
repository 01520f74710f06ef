/* A sandbox and a browser whose peers only say what a test gives them to say. */
#pragma once

#include "control/browser/program/browser.h"
#include "fuzz.h"
#include "sandbox/internal.h"

/* It points into itself. */
typedef struct {
    Machine machine;
    Reader script;
    Provider provider;
    Store store;
    Registry registry;
    Sandbox *sandbox;
} Puppet;

/* Each connection to its guest gets the next part of `script`, by socket_saying(). */
Puppet *puppet_new(Reader script);
void puppet_free(Puppet *puppet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Puppet, puppet_free)

/* With one tab, whose session is "s" and whose frame is "f". Its pipe ends with what it has heard.
 */
Browser *browser_open(void);
void browser_free(Browser *browser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Browser, browser_free)

/* Takes over `message`, which is then the next to arrive. */
void browser_hear(Browser *browser, json_t *message);

/* The same for the results of its next `count` commands, from a list. The rest are refused. */
void browser_hear_results(Browser *browser, const json_t *results, int count);
