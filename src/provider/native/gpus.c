#include "provider/native/gpus.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/lock.h"
#include "provider/native/runtime.h"
#include "wire/fd.h"

#define CONTROL_DEVICE "/dev/nvidiactl"
#define MEMORY_DEVICE "/dev/nvidia-uvm"

enum {
    RELEASE_PATIENCE_MS = 3000,
    RETRY_MS = 20,
    INDEX_DIGITS_MAX = 2, /* "4090" is a model */
};

struct Gpus {
    Launcher *launcher;
    char **allowed;
    GMutex mutex; /* what follows is set once, under it */
    Nvml nvml;
    Driver driver;
    char *layer;
};

Gpus *gpus_new(Launcher *launcher, char *const *allowed)
{
    Gpus *gpus = g_new(Gpus, 1);
    *gpus = (Gpus){launcher, g_strdupv((char **)allowed)};
    return gpus;
}

void gpus_free(Gpus *gpus)
{
    nvml_clear(&gpus->nvml);
    driver_clear(&gpus->driver);
    g_strfreev(gpus->allowed);
    g_free(gpus->layer);
    g_free(gpus);
}

void gpu_lease_clear(GpuLease *lease)
{
    fd_close(&lease->lock);
}

static char *spaced_words(const char *text)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    return g_strconcat(" ", g_strdelimit(lower, "-_", ' '), " ", NULL);
}

/* A model is matched by whole words, so that an A10 is no A100. */
static bool is_chosen(const Gpu *gpu, const char *choice)
{
    uint64_t index = 0;
    if (strlen(choice) <= INDEX_DIGITS_MAX &&
        g_ascii_string_to_unsigned(choice, 10, 0, UINT_MAX, &index, NULL))
        return index == gpu->index;
    g_autofree char *name = spaced_words(gpu->name);
    g_autofree char *words = spaced_words(choice);
    return !*choice || g_ascii_strcasecmp(choice, gpu->uuid) == 0 || strstr(name, words);
}

static bool is_allowed(const Gpus *gpus, const Gpu *gpu)
{
    for (char **choice = gpus->allowed; choice && *choice; choice++)
        if (**choice && is_chosen(gpu, *choice))
            return true;
    return !gpus->allowed;
}

/* Under root, a guest is nobody in particular. */
static bool guests_can_open(const char *device)
{
    struct stat status;
    return stat(device, &status) == 0 && S_ISCHR(status.st_mode) &&
           (geteuid() == 0 ? (status.st_mode & 06) == 06 : access(device, R_OK | W_OK) == 0);
}

static const char *obstacle_of(const Gpus *gpus, const Gpu *gpu)
{
    if (gpu->obstacle)
        return gpu->obstacle;
    if (!is_allowed(gpus, gpu))
        return "sandbox.gpus leaves it out";
    if (!guests_can_open(gpu->device) || !guests_can_open(CONTROL_DEVICE))
        return "its files in /dev are missing, or not of mode 666";
    if (!guests_can_open(MEMORY_DEVICE))
        return MEMORY_DEVICE " is missing; run `nvidia-modprobe -u -c 0`";
    return NULL;
}

static bool survey(Gpus *gpus, GError **error)
{
    HOLD(&gpus->mutex);
    if (gpus->layer)
        return true;
    nvml_clear(&gpus->nvml);
    if (!nvml_survey(&gpus->nvml, error))
        return false;
    driver_clear(&gpus->driver);
    gpus->driver = driver_find(&gpus->nvml);
    gpus->layer = runtime_install_driver(gpus->launcher, &gpus->driver, error);
    return gpus->layer != NULL;
}

static const Gpu *gpu_at(const Gpus *gpus, unsigned index)
{
    return index < gpus->nvml.gpus->len ? &g_array_index(gpus->nvml.gpus, Gpu, index) : NULL;
}

static bool will_do(const Gpus *gpus, const Gpu *gpu, const GpuWish *wish)
{
    return is_chosen(gpu, wish->choice) && !obstacle_of(gpus, gpu);
}

char *gpus_report(Gpus *gpus)
{
    g_autoptr(GError) error = NULL;
    if (!survey(gpus, &error))
        return g_strdup(error->message);
    GString *text = g_string_new(gpu_at(gpus, 0) ? "" : "NVIDIA's driver finds no GPU");
    for (const Gpu *gpu = gpu_at(gpus, 0); gpu; gpu = gpu_at(gpus, gpu->index + 1)) {
        const char *obstacle = obstacle_of(gpus, gpu);
        g_string_append_printf(text, "%s%u: %s", text->len ? "; " : "", gpu->index, gpu->name);
        if (obstacle)
            g_string_append_printf(text, " (unusable: %s)", obstacle);
    }
    return g_string_free(text, false);
}

bool gpus_check(Gpus *gpus, const GpuWish *wish, GError **error)
{
    if (!survey(gpus, error))
        return fail_prefix(error, "there is no GPU for the sandbox: ");
    for (unsigned i = 0; gpu_at(gpus, i); i++)
        if (will_do(gpus, gpu_at(gpus, i), wish))
            return true;
    g_autofree char *report = gpus_report(gpus);
    if (*wish->choice)
        return fail(error, ERROR_UNSUPPORTED, "there is no GPU \"%s\" for the sandbox: %s",
                    wish->choice, report);
    return fail(error, ERROR_UNSUPPORTED, "there is no GPU for the sandbox: %s", report);
}

/* Leaves `lease` as it was if all that would do are taken. */
static bool try_each(Gpus *gpus, const GpuWish *wish, int kind, GpuLease *lease, GError **error)
{
    for (unsigned i = 0; !lease->gpu && gpu_at(gpus, i); i++) {
        const Gpu *gpu = gpu_at(gpus, i);
        if (!will_do(gpus, gpu, wish))
            continue;
        auto_fd lock = open(gpu->device, O_RDONLY | O_CLOEXEC);
        if (lock >= 0 && flock(lock, kind | LOCK_NB) == 0)
            *lease = (GpuLease){fd_steal(&lock),
                                {(char *)gpu->device, CONTROL_DEVICE, MEMORY_DEVICE},
                                gpu,
                                gpus->driver.files,
                                gpus->layer};
        else if (errno != EWOULDBLOCK)
            return fail_errno(error, "cannot lease %s", gpu->device);
    }
    return true;
}

/* One that shares takes an idle GPU before a busy one. In one home, nobody comes in between. */
static bool try_lease(Gpus *gpus, const GpuWish *wish, GpuLease *lease, GError **error)
{
    HOLD(&gpus->mutex);
    if (!try_each(gpus, wish, LOCK_EX, lease, error))
        return false;
    if (wish->shared && lease->gpu)
        return flock(lease->lock, LOCK_SH | LOCK_NB) == 0 ||
               fail_errno(error, "cannot share %s", lease->gpu->device);
    return !wish->shared || try_each(gpus, wish, LOCK_SH, lease, error);
}

bool gpus_lease(Gpus *gpus, const GpuWish *wish, GpuLease *lease, GError **error)
{
    Wait patience = wait_at_most(WAIT_FOREVER, RELEASE_PATIENCE_MS);
    if (!gpus_check(gpus, wish, error))
        return false;
    do {
        if (!try_lease(gpus, wish, lease, error))
            return false;
    } while (!lease->gpu && wait_sleep(patience, RETRY_MS));
    return lease->gpu ||
           fail(error, ERROR_EXHAUSTED,
                "every GPU that would do is leased to another sandbox; stop one, or give both "
                "--share-gpu (gpu=GPU(shared=True))");
}
