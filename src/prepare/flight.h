/* Work that many may ask for at once, and that one of them does for all. */
#pragma once

#include "prepare/prepare.h"

Flights *flights_new(void);
void flights_free(Flights *flights);

typedef bool FlightWork(void *context, GError **error);

/* Does `work`, or waits for whoever is doing it under the same key, and shares their progress and
 * their failure. It takes over if they hang up, or fail with ERROR_CONFLICT as their files changed.
 * Since another may have finished just before or meanwhile, `work` first looks whether anything is
 * left to do, and the caller looks for the result afterwards. */
bool flight_share(Job *job, const char *key, FlightWork *work, void *context, GError **error);
