/* Which file each of a template's named inputs is, and how it gets to the step that needs it. */
#pragma once

#include "prepare/prepare.h"

/* Gives each Input its digest, and builds, downloads and stores nothing. The file is the first of:
 * the one that `given` names, the one that this template or its nearest ancestor was set up with,
 * and the pinned one. `given` is a Recipe's `inputs`. */
bool inputs_settle(const Preparer *preparer, const Template *template, char *const *given,
                   GError **error);

/* Makes the home keep the files that were given, for the template's later uses. */
bool inputs_remember(const Job *job, const Template *template, GError **error);

/* Undoes that for each input that `given` leaves empty. */
bool inputs_forget(const Preparer *preparer, const Template *template, char *const *given,
                   GError **error);

/* What a step's settled inputs add to its layer's key. NULL if it has none. */
char *inputs_digest(const Step *step);

/* These two put the files where the step's script finds them, and take them away again. A download
 * may reach what `network` opens. */
bool inputs_deliver(const Job *job, Sandbox *builder, const Step *step,
                    const NetworkPolicy *network, GError **error);
bool inputs_withdraw(const Job *job, Sandbox *builder, const Step *step, GError **error);
