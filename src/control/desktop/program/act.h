/* The request that sends input, waits and takes a picture, or does only some of that. */
#pragma once

#include "control/desktop/program/desktop.h"

/* Reads the events that follow `payload`, and answers unless it fails. */
bool serve_act(Desktop *desktop, Reader payload);
