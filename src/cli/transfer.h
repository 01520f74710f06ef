/* Moves bytes between two places, of which one at least is in a sandbox.
 *
 * A guest never names what is made on the host. A file travels as bare bytes, and a folder as an
 * archive of its contents that is unpacked inside the destination. */
#pragma once

#include "cli/http.h"
#include "cli/place.h"

/* `to` is the file itself, and is replaced only once the copy is whole. */
bool transfer_file(const Place *from, const Place *to, GError **error);

/* `to` is the folder that takes the contents, and is made if it is missing. On stdin and stdout a
 * folder is a tar archive, whose top entry is `top` when we write it. */
bool transfer_folder(const Place *from, const Place *to, const char *top, GError **error);

/* Sends `request` with `from` as its body, and reads the head of a good answer. A folder goes as an
 * archive whose top entry is `top`, which is NULL for a file. */
bool transfer_body(Http *http, const char *request, const Place *from, const char *top,
                   GError **error);

/* Saves the body of an answer as the host's file `to`, which appears only once it is whole. */
bool transfer_answer(Http *http, const Place *from, const Place *to, GError **error);
