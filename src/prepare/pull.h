/* Images as stacks of layers. Each of an image's archives is unpacked by the guest of a sandbox
 * that stands on the layers below it, so nothing in it can name a file of the host. */
#pragma once

#include "image/image.h"
#include "prepare/prepare.h"

/* Gives the blueprint the image's layers, variables, user and working directory. A tag is resolved
 * once, and again only by BUILD_ANEW; local files are read again when they have changed. */
bool pull_base(Job *job, Blueprint *blueprint, const char *reference, GError **error);

/* Puts the image's layers on the stack's, and unpacks those that the home does not have. */
bool pull_layers(Job *job, Blueprint *stack, Image *image, GError **error);

/* These two give images as the API shows them. */
json_t *pull_image(Job *job, const char *reference, GError **error);
json_t *pull_list(Store *store);

bool pull_forget(Store *store, const char *reference, GError **error);
