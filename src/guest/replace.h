/* Writes a file so that a failure midway leaves the old one whole, wherever another file of the
 * same owner can be renamed into its place. */
#pragma once

#include "guest/fence.h"
#include "wire/protocol.h"
#include "wire/stream.h"

/* Takes the request's path, mode, FILE_SET_MODE and FILE_APPEND. */
bool replace_file(const FileRequest *request, Source source);

/* The same, following no link, for a regular file that the fence admits. */
bool replace_at(const Spot *spot, const FileRequest *request, Source source);
