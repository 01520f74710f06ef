/* The audit log: who called what, and what was refused. Safe between threads. */
#pragma once

#include "auth/principal.h"
#include "config/settings.h"

typedef struct Audit Audit;

Audit *audit_open(const char *home, GError **error);
void audit_close(Audit *audit);

/* Takes over `event`, an object, and adds the time and who it was. The secret of any token in it is
 * struck out, and the message of its "error" is cut short. What is nobody's has files of its own,
 * so that it pushes out no other entry. */
void audit_record(Audit *audit, const Principal *principal, json_t *event);

/* Records changes of the settings. The second is for settings_observe(), with an Audit. */
void audit_settings(Audit *audit, const Principal *principal, json_t *changes);
SettingsObserver audit_settings_file;

typedef struct {
    json_t *members; /* that an entry must have, with equal values */
    int64_t since;   /* on the clock of wall_clock_ms(), or 0 */
    size_t limit;
} AuditFilter;

/* The newest entries that pass and that `principal` may see, the oldest of them first. */
json_t *audit_read(Audit *audit, const Principal *principal, AuditFilter filter);
