/* Preloaded into hello_xr, whose OpenGL mode asks the X server for its video modes, and reads the
 * answer even if there is none. It gets one mode, all zeroes, and frees the list. */
#include <stdlib.h>

int XF86VidModeGetAllModeLines(void *display, int screen, int *count, void ***modes);

int XF86VidModeGetAllModeLines(void *display, int screen, int *count, void ***modes)
{
    static long mode[16];
    (void)display, (void)screen;
    *modes = malloc(sizeof **modes);
    **modes = mode;
    return *count = 1;
}
