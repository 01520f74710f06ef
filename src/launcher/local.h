/* Starts hutch-guest as a plain process of this host, in no namespace. */
#pragma once

#include "launcher/worker.h"

OrderHandler order_start_local;
