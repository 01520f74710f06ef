/* Tries what the native provider needs of the host, and says how to get what is missing. */
#pragma once

#include "provider/native/state.h"

/* Of Check, causes before their effects. With `boot`, the last one starts a real sandbox. */
GArray *doctor_examine(Native *native, bool boot);
