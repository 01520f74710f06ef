/* The requests about files. Each runs in a worker, as the user that it names. */
#pragma once

#include "guest/setting.h"
#include "wire/channel.h"

void serve_file(const Setting *setting, Channel *channel, const Frame *frame);
