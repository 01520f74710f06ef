/* read_file for what needs the reader. */
#pragma once

#include "tool/format.h"
#include "tool/page.h"

/* An image as a picture, and anything else as a page of its text. */
bool document_show(Call *call, const char *path, const FileFormat *format, Window window,
                   GError **error);
