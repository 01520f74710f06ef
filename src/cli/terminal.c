#include "cli/terminal.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct winsize terminal_size(int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) < 0 || size.ws_row == 0 || size.ws_col == 0)
        return (struct winsize){.ws_row = 24, .ws_col = 80};
    return size;
}

json_t *terminal_describe(void)
{
    struct winsize size = terminal_size(isatty(STDIN_FILENO) ? STDIN_FILENO : STDOUT_FILENO);
    return json_pack("{si si}", "rows", size.ws_row, "cols", size.ws_col);
}

bool stdin_is_null(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && S_ISCHR(status.st_mode) &&
           status.st_rdev == makedev(1, 3);
}

void raw_mode_enter(RawMode *mode)
{
    if (mode->active || tcgetattr(STDIN_FILENO, &mode->saved) < 0)
        return;
    struct termios raw = mode->saved;
    cfmakeraw(&raw);
    mode->active = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

void raw_mode_leave(RawMode *mode)
{
    if (mode->active)
        tcsetattr(STDIN_FILENO, TCSANOW, &mode->saved);
    mode->active = false;
}
