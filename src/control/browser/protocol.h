/* What hutchd and hutch-browser say to each other, on a port of the sandbox's loopback. A
 * connection carries one CALL. Then come an ANSWER, a picture's DATA if there is one, and END. */
#pragma once

#include "wire/protocol.h"

enum {
    BROWSER_PORT = 5898,
};

/* A running sandbox may be older than the hutchd that adopts it: add, and never change. */
typedef enum {
    BROWSER_CALL = 300, /* JSON: method, arguments, timeout (ms), width, height and downloads */
    BROWSER_ANSWER,     /* JSON: result, or error with its code and message */
} BrowserMessage;
