/* Turns what a user typed into what the API takes. Failures are ERROR_INVALID. */
#pragma once

#include "base/json.h"

typedef json_t *ValueReader(const char *text, GError **error);

ValueReader value_text;
ValueReader value_count;    /* a whole number from 1 */
ValueReader value_cores;    /* a number above 0 */
ValueReader value_size;     /* bytes */
ValueReader value_duration; /* seconds */
ValueReader value_limits;
ValueReader value_variable; /* {"K": "V"} from K=V, or from K and our own environment */
ValueReader value_port;     /* a Forward from PORT[:HOST_PORT] */

/* These are in desktop.c. */
ValueReader value_scale;
ValueReader value_region;     /* a list of numbers */
ValueReader value_resolution; /* a sandbox's `controls` */

/* The daemon has another working directory, so these make host paths absolute. */
ValueReader value_path;     /* one that exists */
ValueReader value_new_path; /* one whose folder exists */
ValueReader value_template;
ValueReader value_image;
ValueReader value_mount; /* a Mount from SRC:DST[:rw|:ro] */
