/* The shapes that commands share. */
#pragma once

#include "cli/options.h"
#include "cli/print.h"

/* "running" or "exited with 1", for a whole Process. */
Cell cell_process_state;

/* The image or else the template of a whole Sandbox or Snapshot. */
Cell cell_origin;

/* Prints the array `rows` as --json or --quiet ask, or else as a table. --quiet gives the first
 * column. */
void report_rows(const Invocation *invocation, const Column *columns, const json_t *rows);

/* The same for the array at `key` in the answer to `request`. */
bool report_listing(const Invocation *invocation, const char *request, const char *key,
                    const Column *columns, GError **error);

/* Prints `thing` as --json asks, or else as a record. Returns false if it is NULL. */
bool report_record(const Invocation *invocation, const Column *lines, const json_t *thing);

/* Prints a new thing's id, or with --json all of it. */
void report_created(const Invocation *invocation, const json_t *thing);

/* Shows the failure of one operand among several. The others are still tried, and hutch fails. */
void report_failure(Invocation *invocation, const GError *error);

/* Makes the request `format` once for each of `names`, which takes the place of its %s. */
bool request_each(Invocation *invocation, const char *format, const char *const *names,
                  const json_t *body, GError **error);
