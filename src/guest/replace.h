/* Writes a file so that a failure midway leaves the old one whole, wherever another file of the
 * same owner can be renamed into its place. */
#pragma once

#include "wire/protocol.h"
#include "wire/stream.h"

/* Takes the request's path, mode, FILE_SET_MODE and FILE_APPEND. */
bool replace_file(const FileRequest *request, Source source);
