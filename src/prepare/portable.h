/* A blueprint's settings as an image's configuration carries them. Variables, user and working
 * directory stand where every tool reads them, and the rest in one label. */
#pragma once

#include "image/image.h"
#include "sandbox/blueprint.h"

/* The configuration's "config" section. It has nothing that only the operator may grant. */
json_t *portable_write(const Blueprint *blueprint);

/* What that leaves out, as a sandbox's options: for an operator who means to grant it again. */
json_t *portable_withheld(const Blueprint *blueprint);

/* A blueprint with no layer yet. The image is untrusted, so only the keys that portable_write()
 * gives are read; whether `host_programs` may stand is for the caller to say. */
Blueprint *portable_read(const ImageConfig *config, GError **error);
