/* The base of the built-in templates. debootstrap downloads and unpacks Debian in a
 * sandbox with the host's programs; that tree becomes the root of another, which configures it. */
#pragma once

#include "prepare/prepare.h"

bool debian_base(Job *job, Blueprint *blueprint, GError **error);
