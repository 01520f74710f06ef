/* What plugins in Python run on. */
#pragma once

/* The `python3` of the environment that Hutch is installed in, or else that name, for PATH. */
char *python_of_installation(void);

/* hutchd's own, with the SDK that came with it first on the path: that one speaks its protocol. */
char **python_environment(void);
