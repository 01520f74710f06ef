#include "control/desktop/program/screen.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xcb/damage.h>
#include <xcb/shm.h>
#include <xcb/xtest.h>

/* The memory that is shared with the server holds two frames. */
typedef enum {
    SLOT_NOW,
    SLOT_MARKED,
    SLOT_COUNT,
} Slot;

static size_t frame_size(const Image *screen)
{
    return (size_t)screen->width * (size_t)screen->height * sizeof *screen->pixels;
}

bool screen_open(Desktop *desktop)
{
    xcb_connection_t *x = desktop->x;
    const xcb_query_extension_reply_t *damage = xcb_get_extension_data(x, &xcb_damage_id);
    if (!damage->present || !xcb_get_extension_data(x, &xcb_shm_id)->present ||
        !xcb_get_extension_data(x, &xcb_test_id)->present ||
        xcb_setup_roots_iterator(xcb_get_setup(x)).data->root_depth != 24)
        return false;
    xcb_discard_reply(x, xcb_damage_query_version(x, 1, 1).sequence);
    desktop->damage_event = damage->first_event + XCB_DAMAGE_NOTIFY;
    desktop->damage = xcb_generate_id(x);
    desktop->segment = xcb_generate_id(x);
    xcb_damage_create(x, desktop->damage, desktop->root, XCB_DAMAGE_REPORT_LEVEL_NON_EMPTY);
    return true;
}

bool screen_measure(Desktop *desktop)
{
    xcb_connection_t *x = desktop->x;
    auto_free xcb_get_geometry_reply_t *root =
        desktop_require(xcb_get_geometry_reply(x, xcb_get_geometry(x, desktop->root), NULL));
    Image *old = &desktop->screen;
    if (root->width == old->width && root->height == old->height)
        return true;
    Image screen = {NULL, root->width, root->height, root->width};
    size_t size = SLOT_COUNT * frame_size(&screen);
    auto_fd memory = memfd_create("screen", MFD_CLOEXEC);
    if (memory < 0 || ftruncate(memory, (off_t)size) < 0 ||
        (screen.pixels = mmap(NULL, size, PROT_READ, MAP_SHARED, memory, 0)) == MAP_FAILED)
        return refuse(desktop, errno, "cannot share memory with the X server: %m");
    if (old->pixels) {
        xcb_shm_detach(x, desktop->segment);
        munmap((void *)old->pixels, SLOT_COUNT * frame_size(old));
    }
    xcb_shm_attach_fd(x, desktop->segment, fd_steal(&memory), false);
    *old = screen;
    return true;
}

static bool capture(Desktop *desktop, Slot slot)
{
    const Image *screen = &desktop->screen;
    xcb_shm_get_image_cookie_t cookie =
        xcb_shm_get_image(desktop->x, desktop->root, 0, 0, screen->width, screen->height, ~0U,
                          XCB_IMAGE_FORMAT_Z_PIXMAP, desktop->segment, slot * frame_size(screen));
    auto_free void *reply = xcb_shm_get_image_reply(desktop->x, cookie, NULL);
    return reply || refuse(desktop, EIO, "the X server gave no picture");
}

bool screen_capture(Desktop *desktop)
{
    return capture(desktop, SLOT_NOW);
}

/* The server tells of damage once, and again only after this. */
static void forget_damage(Desktop *desktop)
{
    xcb_damage_subtract(desktop->x, desktop->damage, XCB_NONE, XCB_NONE);
}

bool screen_mark(Desktop *desktop)
{
    return capture(desktop, SLOT_MARKED);
}

static bool is_damage(const Desktop *desktop, const xcb_generic_event_t *event)
{
    return event_type(event) == desktop->damage_event;
}

/* Whether the screen was still for `ms` before the deadline, with no window about to come. */
static bool await_stillness(Desktop *desktop, int64_t ms, int64_t deadline)
{
    for (int64_t left; (left = deadline - now_ms()) > 0 && !desktop_is_abandoned(desktop);) {
        bool was_launching = now_ms() < desktop->launching_until;
        forget_damage(desktop);
        if (!desktop_await(desktop, is_damage, ms < left ? ms : left) && !was_launching &&
            now_ms() >= desktop->launching_until)
            return ms <= left;
    }
    return false;
}

/* Damage is only a hint: a compositor also paints what was there already. */
bool screen_await(Desktop *desktop, const Act *act, Report *report)
{
    const Image *screen = &desktop->screen;
    size_t size = frame_size(screen);
    int64_t deadline = now_ms() + act->timeout;
    do {
        report->settled = await_stillness(desktop, act->settle, deadline);
        if (!screen_capture(desktop))
            return false;
        report->changed = memcmp(screen->pixels, (const char *)screen->pixels + size, size) != 0;
    } while (!report->changed && act->expects_change && now_ms() < deadline &&
             desktop_await(desktop, is_damage, deadline - now_ms()));
    return true;
}

int32_t scaled_length(int32_t length, uint32_t scale)
{
    return (int32_t)(((int64_t)length * scale + FULL_SCALE / 2) / FULL_SCALE) ?: 1;
}
