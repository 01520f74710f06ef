/* hutch-vr: a service in a sandbox. It runs Monado, gives it the poses and buttons that hutchd
 * sends, and takes pictures of what it shows. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "control/vr/program/headset.h"
#include "control/vr/program/probe.h"
#include "control/vr/program/requests.h"

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(EXIT_FAILURE, "give the command that runs Monado, or --has-frame or --has-content");
    bool needs_content = strcmp(argv[1], "--has-content") == 0;
    if (needs_content || strcmp(argv[1], "--has-frame") == 0) {
        const char *problem = probe_frame(needs_content);
        if (problem)
            errx(EXIT_FAILURE, "%s", problem);
        return EXIT_SUCCESS;
    }
    Headset headset = {0};
    server_open_display(&headset.desktop);
    headset_open(&headset, argv + 1);
    int listener = server_listen(VR_PORT);
    for (;;) {
        headset_catch_up(&headset); /* with the events that came while a reply was awaited */
        if (!headset_serve(&headset, NO_DEADLINE, (struct pollfd){listener, POLLIN}))
            server_accept(&headset.desktop, listener, serve_request);
    }
}
