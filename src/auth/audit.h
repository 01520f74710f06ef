/* The audit log: who called what, and what was refused. Safe between threads. */
#pragma once

#include "auth/principal.h"

typedef struct Audit Audit;

Audit *audit_open(const char *home, GError **error);
void audit_close(Audit *audit);

/* Takes over `event`, an object, and adds the time and who it was. */
void audit_record(Audit *audit, const Principal *principal, json_t *event);
