/* The requests about files. Each runs in a worker, as the user that it names. */
#pragma once

#include "wire/channel.h"

void serve_file(Channel *channel, const Frame *frame);
