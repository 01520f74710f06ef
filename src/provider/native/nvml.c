#include "provider/native/nvml.h"

#include <dlfcn.h>
#include <link.h>

/* The library comes with the driver and its header does not, so these stand here. */
#define LIBRARY "libnvidia-ml.so.1"

enum {
    COMPUTE_PROHIBITED = 2,
    MIG_ENABLED = 1,
};

typedef void *Handle;

/* Each that gives an int gives 0 for success. */
typedef struct {
    int (*init)(void);
    int (*shutdown)(void);
    const char *(*explain)(int status);
    int (*version)(char *text, unsigned size);
    int (*count)(unsigned *count);
    int (*handle)(unsigned index, Handle *gpu);
    int (*name)(Handle gpu, char *text, unsigned size);
    int (*uuid)(Handle gpu, char *text, unsigned size);
    int (*minor)(Handle gpu, unsigned *number);
    int (*compute_mode)(Handle gpu, int *mode);
    int (*mig_mode)(Handle gpu, unsigned *current, unsigned *pending);
} Calls;

static bool bind_calls(void *library, Calls *calls)
{
    return (calls->init = dlsym(library, "nvmlInit_v2")) &&
           (calls->shutdown = dlsym(library, "nvmlShutdown")) &&
           (calls->explain = dlsym(library, "nvmlErrorString")) &&
           (calls->version = dlsym(library, "nvmlSystemGetDriverVersion")) &&
           (calls->count = dlsym(library, "nvmlDeviceGetCount_v2")) &&
           (calls->handle = dlsym(library, "nvmlDeviceGetHandleByIndex_v2")) &&
           (calls->name = dlsym(library, "nvmlDeviceGetName")) &&
           (calls->uuid = dlsym(library, "nvmlDeviceGetUUID")) &&
           (calls->minor = dlsym(library, "nvmlDeviceGetMinorNumber")) &&
           (calls->compute_mode = dlsym(library, "nvmlDeviceGetComputeMode")) &&
           (calls->mig_mode = dlsym(library, "nvmlDeviceGetMigMode"));
}

static const char *obstacle_of(const Calls *calls, Handle handle)
{
    int compute = 0;
    unsigned mig = 0;
    unsigned pending = 0;
    if (calls->compute_mode(handle, &compute) == 0 && compute == COMPUTE_PROHIBITED)
        return "its compute mode is \"prohibited\"";
    if (calls->mig_mode(handle, &mig, &pending) == 0 && mig == MIG_ENABLED)
        return "it is split by MIG";
    return NULL;
}

static Gpu examine(const Calls *calls, unsigned index)
{
    Gpu gpu = {index};
    Handle handle = NULL;
    unsigned minor = 0;
    int status = calls->handle(index, &handle);
    status = status ?: calls->name(handle, gpu.name, sizeof gpu.name);
    status = status ?: calls->uuid(handle, gpu.uuid, sizeof gpu.uuid);
    status = status ?: calls->minor(handle, &minor);
    g_snprintf(gpu.device, sizeof gpu.device, "/dev/nvidia%u", minor);
    gpu.obstacle = status ? calls->explain(status) : obstacle_of(calls, handle);
    return gpu;
}

static int list_gpus(const Calls *calls, Nvml *nvml)
{
    unsigned count = 0;
    int status = calls->version(nvml->version, sizeof nvml->version) ?: calls->count(&count);
    for (unsigned i = 0; i < count; i++) {
        Gpu gpu = examine(calls, i);
        g_array_append_val(nvml->gpus, gpu);
    }
    calls->shutdown();
    return status;
}

bool nvml_survey(Nvml *nvml, GError **error)
{
    /* It stays loaded, as the texts of its errors are used. */
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    struct link_map *loaded = NULL;
    Calls calls;
    if (!library || !bind_calls(library, &calls) || dlinfo(library, RTLD_DI_LINKMAP, &loaded) < 0)
        return fail(error, ERROR_UNSUPPORTED, "this host has no NVIDIA driver (%s)", dlerror());
    *nvml = (Nvml){g_array_new(false, false, sizeof(Gpu)), .library = g_strdup(loaded->l_name)};
    int status = calls.init() ?: list_gpus(&calls, nvml);
    return status == 0 || fail(error, ERROR_UNSUPPORTED, "NVIDIA's driver does not answer (%s)",
                               calls.explain(status));
}

void nvml_clear(Nvml *nvml)
{
    g_clear_pointer(&nvml->gpus, g_array_unref);
    g_clear_pointer(&nvml->library, g_free);
}
