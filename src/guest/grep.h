/* Runs the ripgrep that hutchd sends, from sealed memory. It needs nothing from an image, and
 * nothing that is written to a file can take its place. */
#pragma once

#include "guest/setting.h"
#include "wire/channel.h"

void serve_search(const Setting *setting, Channel *channel, const Frame *frame);
