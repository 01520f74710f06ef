/* A library that is preloaded into Monado. Monado ends if libusb cannot start, and libusb would
 * listen for new devices on a kind of socket that a sandbox does not have. */
#include <stddef.h>

enum {
    LIBUSB_OPTION_NO_DEVICE_DISCOVERY = 2
};

/* Weak, since a script may come before Monado. */
__attribute__((weak)) int libusb_set_option(void *context, int option, ...);

__attribute__((constructor)) static void discover_nothing(void)
{
    if (libusb_set_option)
        libusb_set_option(NULL, LIBUSB_OPTION_NO_DEVICE_DISCOVERY);
}
