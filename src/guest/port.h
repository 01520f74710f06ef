/* Joins a connection from hutchd to a TCP port on the sandbox's loopback. Runs in a worker. */
#pragma once

#include "wire/channel.h"

void serve_port(Channel *channel, const Frame *frame);
