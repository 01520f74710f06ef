/* The provider "browser": Chromium, reached through hutch-browser. See docs/browser.md. */
#pragma once

#include "control/control.h"

extern const ControlProvider browser_provider;
