/* The life of a plugin's sandbox. It runs for as long as the process that made it does. */

#include <errno.h>
#include <fcntl.h>

#include "base/id.h"
#include "provider/plugin/internal.h"
#include "wire/fd.h"

enum {
    BRISK_MS = 30000,    /* the most for a call that nobody can cancel */
    LAST_WORDS_MS = 100, /* in which open calls learn why their plugin has ended */
    RECORD_MAX = 256 << 10,
};

typedef struct {
    Machine machine;
    json_t *record;
    char *user; /* the record's, or NULL */
    int ended;  /* -1 while it is stopped */

    GMutex mutex;   /* spans no I/O */
    Tether *tether; /* these two are NULL while it is stopped */
    Proxy *proxy;
    GError *fate; /* of the process that it last ran on, if that is why it stopped */
} PluginMachine;

static const PluginProvider *provider_of(const PluginMachine *self)
{
    return (const PluginProvider *)self->machine.provider;
}

static Wait briskly(const Offer *offer)
{
    return plugin_wait(offer->plugin, wait_at_most(WAIT_FOREVER, BRISK_MS));
}

/* The values that config.json has under provider_settings.sandbox go before the plugin's own. */
static json_t *compose_params(const PluginProvider *provider, const Offer *offer, json_t *record)
{
    g_autoptr(Config) config = settings_get(provider->providers->settings);
    json_auto_t *own = plugin_values(offer->plugin);
    json_t *values = json_copy(own);
    json_object_update_existing(values, json_object_get(config->provider_settings, "sandbox"));
    return json_pack("{s:O, s:o, s:O?}", "record", record, "config", values, "provider_settings",
                     config->provider_settings);
}

/* A plugin that does not know the method has nothing to do. */
static bool tell(const PluginProvider *provider, const Offer *offer, PluginProcess *process,
                 const char *method, json_t *record, GError **error)
{
    g_autoptr(GError) failure = NULL;
    json_auto_t *answer = plugin_ask(process, method, compose_params(provider, offer, record),
                                     briskly(offer), &failure);
    return answer || error_kind(failure) == ERROR_UNSUPPORTED ||
           fail(error, error_kind(failure), "%s", failure->message);
}

static bool check_admitted(const PluginProvider *provider, const Offer *offer, const char *user,
                           GError **error)
{
    if (offer->isolated || !user)
        return true;
    g_autoptr(Config) config = settings_get(provider->providers->settings);
    char **admins = config->computer_use.admins;
    return (admins && g_strv_contains((const char *const *)admins, user)) ||
           fail(error, ERROR_FORBIDDEN,
                "the provider \"%s\" has no isolation, so it is for computer_use.admins alone",
                provider->id);
}

static bool admit(Provider *provider, const char *holder, Wait wait, GError **error)
{
    const Offer *offer = offer_await((PluginProvider *)provider, wait, error);
    return offer && check_admitted((PluginProvider *)provider, offer, holder, error);
}

static bool plan(Provider *provider, const Wish *wish, Plan *plan, G_GNUC_UNUSED Wait wait,
                 GError **error)
{
    if (wish->image || (wish->mounts && wish->mounts->len))
        return provider_lacks(provider, "images or mounts, other than in its plugin's settings",
                              error);
    if (!provider_check_unconfined(provider, wish->resources, error))
        return false;
    plan->workdir = g_strdup("/workspace");
    plan->shell = g_strdup("/bin/sh");
    plan->details = json_pack("{s:s?, s:s?, s:s?, s:s?}", "sandbox_name", wish->name, "user",
                              wish->holder, "session", wish->session, "workdir", wish->workdir);
    return true;
}

/* Keeps the connect info of an answer, if it has any. */
static bool save(PluginMachine *self, const json_t *answer, GError **error)
{
    json_t *info = json_object_get(answer, "connect_info");
    if (json_dumpb(info, NULL, 0, JSON_COMPACT) > RECORD_MAX)
        return fail(error, ERROR_TOO_LARGE, "the plugin's connect info takes more than %d KiB",
                    RECORD_MAX >> 10);
    if (json_is_object(info))
        json_object_set(self->record, "connect_info", info);
    return record_write(provider_of(self), self->machine.handle, self->record, error);
}

/* The first answer decides, unless the caller has named a folder. */
static bool settle_workdir(PluginMachine *self, Tether *tether, const json_t *answer, Wait wait,
                           GError **error)
{
    const char *wished = json_get_string(self->record, "workdir");
    if (!self->machine.workdir)
        self->machine.workdir = g_strdup(wished ?: json_get_string(answer, "workdir"));
    return !wished || tether->operations.mkdir(tether, wished, -1, wait, error);
}

static bool attach(PluginMachine *self, Tether *tether, GError **error)
{
    if ((self->ended = fcntl(plugin_process_end_fd(tether->process), F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(error, "cannot watch the plugin");
    g_autofree char *what = g_strdup_printf("the provider \"%s\"", tether->offer->id);
    plugin_use(tether->offer->plugin);
    HOLD(&self->mutex);
    g_clear_error(&self->fate);
    self->tether = tether_ref(tether);
    self->proxy = proxy_new(&tether->operations, tether_ref(tether), what);
    self->machine.lacks = PROXY_LACKS | FEATURE_TERMINALS |
                          (tether->operations.stdio ? 0 : FEATURE_STREAMS) |
                          (tether->offer->reconnects ? 0 : FEATURE_PERSISTENCE) |
                          (tether->offer->isolated ? 0 : FEATURE_ISOLATION);
    return true;
}

/* Sets `*resume` if there is a sandbox to go back to. */
static bool look_back(PluginMachine *self, const Offer *offer, PluginProcess *process, bool *resume,
                      GError **error)
{
    const PluginProvider *provider = provider_of(self);
    if (!json_object_get(self->record, "connect_info"))
        return true;
    if (!offer->reconnects)
        return tell(provider, offer, process, "sandbox.destroy", self->record, error);
    json_auto_t *exists =
        plugin_ask(process, "sandbox.exists", compose_params(provider, offer, self->record),
                   briskly(offer), error);
    *resume = json_is_true(exists);
    return exists && (*resume || offer->prunes ||
                      fail(error, ERROR_NOT_FOUND,
                           "the provider \"%s\" no longer has this sandbox; remove it, and make "
                           "another",
                           provider->id));
}

static bool boot_on(PluginMachine *self, Plugin *plugin, Wait wait, GError **error)
{
    const PluginProvider *provider = provider_of(self);
    g_autoptr(PluginProcess) process = plugin_acquire(plugin, error);
    /* Asked only now, since a plugin that has just started again may have declared otherwise. */
    const Offer *offer = process ? offer_await(provider, wait, error) : NULL;
    if (!offer || !check_admitted(provider, offer, self->user, error))
        return false;
    if (offer->plugin != plugin)
        return fail(error, ERROR_CONFLICT, "the provider \"%s\" has just been replaced; try again",
                    provider->id);
    bool resume = false;
    /* The record comes first, so that no crash leaves a sandbox that nobody knows of. */
    if (!look_back(self, offer, process, &resume, error) || !save(self, NULL, error))
        return false;
    json_t *params = compose_params(provider, offer, self->record);
    json_object_set_new(params, "resume", json_boolean(resume));
    json_auto_t *answer =
        plugin_ask(process, "sandbox.create", params, plugin_wait(offer->plugin, wait), error);
    if (!answer)
        return false;
    if (!resume)
        json_object_set_new(self->record, "connect_info", json_object());
    g_autoptr(Tether) tether = tether_new(offer, process, self->machine.handle, answer);
    return save(self, answer, error) && settle_workdir(self, tether, answer, wait, error) &&
           attach(self, tether, error);
}

/* It counts as running meanwhile, so that only a forced reload cuts it short. */
static bool boot(PluginMachine *self, Wait wait, GError **error)
{
    const Offer *offer = offer_await(provider_of(self), wait, error);
    if (!offer)
        return false;
    plugin_use(offer->plugin);
    bool booted = boot_on(self, offer->plugin, wait, error);
    plugin_unuse(offer->plugin);
    return booted;
}

static bool start(Machine *machine, G_GNUC_UNUSED const MachineSpec *spec, GError **error)
{
    return boot((PluginMachine *)machine, WAIT_FOREVER, error);
}

/* Ends its commands, and returns the tether that it had, if any. */
static Tether *detach(PluginMachine *self)
{
    if (!self->tether)
        return NULL;
    GError *fate = NULL;
    if (!plugin_process_check(self->tether->process, &fate)) {
        g_message("%s has stopped: %s", self->machine.handle, fate->message);
        wait_sleep(WAIT_FOREVER, LAST_WORDS_MS);
    }
    g_mutex_lock(&self->mutex);
    Tether *tether = g_steal_pointer(&self->tether);
    Proxy *proxy = g_steal_pointer(&self->proxy);
    self->fate = fate;
    g_mutex_unlock(&self->mutex);
    proxy_free(proxy);
    fd_close(&self->ended);
    plugin_unuse(tether->offer->plugin);
    return tether;
}

static bool stop(Machine *machine, G_GNUC_UNUSED bool durably, GError **error)
{
    PluginMachine *self = (PluginMachine *)machine;
    g_autoptr(Tether) tether = detach(self);
    if (!tether || self->fate)
        return true;
    const Offer *offer = tether->offer;
    if (!tell(provider_of(self), offer, tether->process,
              offer->reconnects ? "sandbox.stop" : "sandbox.destroy", self->record, error))
        return false;
    if (!offer->reconnects)
        json_object_del(self->record, "connect_info");
    return offer->reconnects || save(self, NULL, error);
}

/* `process` may be NULL. A failure leaves the record for when the plugin is next loaded. */
static void destroy_doomed(const PluginProvider *provider, const Offer *offer,
                           PluginProcess *process, const char *handle)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *record = record_read(provider, handle, true);
    if (!record)
        return;
    g_autoptr(PluginProcess) target =
        process ? plugin_process_ref(process) : plugin_acquire(offer->plugin, &error);
    if (target && tell(provider, offer, target, "sandbox.destroy", record, &error))
        record_remove_doomed(provider, handle);
    else if (error)
        g_warning("%s is left until its plugin is loaded again: %s", handle, error->message);
}

void destroy_the_doomed(const PluginProvider *provider, const Offer *offer)
{
    g_auto(GStrv) handles = record_handles(provider, true);
    for (char **handle = handles; *handle; handle++)
        destroy_doomed(provider, offer, NULL, *handle);
}

static const Offer *offer_now(const PluginProvider *provider)
{
    return offer_await(provider, wait_at_most(WAIT_FOREVER, 0), NULL);
}

static void destroy(Machine *machine, G_GNUC_UNUSED bool promptly)
{
    PluginMachine *self = (PluginMachine *)machine;
    g_autoptr(Tether) tether = detach(self);
    PluginProcess *process = tether && !self->fate ? tether->process : NULL;
    record_doom(provider_of(self), machine->handle);
    const Offer *offer = process ? tether->offer : offer_now(provider_of(self));
    if (offer)
        destroy_doomed(provider_of(self), offer, process, machine->handle);
}

static void leave_to_destroy(G_GNUC_UNUSED Machine *machine)
{
}

static void release(Machine *machine)
{
    PluginMachine *self = (PluginMachine *)machine;
    tether_unref(detach(self));
    json_decref(self->record);
    g_clear_error(&self->fate);
    g_free(self->user);
    g_free(machine->workdir);
    g_free(machine->handle);
    g_free(self);
}

/* Takes over `record`. */
static Machine *machine_new(Provider *provider, const char *handle, json_t *record)
{
    PluginMachine machine = {{provider, g_strdup(handle), .lacks = ~0U},
                             record,
                             g_strdup(json_get_string(record, "user")),
                             -1};
    return g_memdup2(&machine, sizeof machine);
}

static Machine *create(Provider *provider, const MachineSpec *spec, Wait wait, GError **error)
{
    g_autofree char *id = id_new();
    g_autofree char *handle = g_strconcat(provider->name, "-", id, NULL);
    json_t *record = json_pack("{s:s, s:s}", "sandbox_id", handle, "provider", provider->name);
    json_object_update(record, spec->details);
    Machine *machine = machine_new(provider, handle, record);
    if (boot((PluginMachine *)machine, wait, error))
        return machine;
    destroy(machine, true);
    release(machine);
    return NULL;
}

static Machine *adopt(Provider *provider, const char *handle, G_GNUC_UNUSED const MachineSpec *spec)
{
    json_t *record = record_read((PluginProvider *)provider, handle, false);
    return record ? machine_new(provider, handle, record) : NULL;
}

static void sweep(Provider *provider, GHashTable *kept)
{
    g_auto(GStrv) handles = record_handles((PluginProvider *)provider, false);
    for (char **handle = handles; *handle; handle++)
        if (!g_hash_table_contains(kept, *handle))
            record_doom((PluginProvider *)provider, *handle);
}

static bool rename_machine(Machine *machine, const char *name, GError **error)
{
    PluginMachine *self = (PluginMachine *)machine;
    const PluginProvider *provider = provider_of(self);
    const Offer *offer =
        self->tether ? self->tether->offer : offer_await(provider, WAIT_FOREVER, error);
    g_autoptr(PluginProcess) process = offer ? plugin_acquire(offer->plugin, error) : NULL;
    if (!process)
        return false;
    g_autoptr(GError) failure = NULL;
    json_t *params = compose_params(provider, offer, self->record);
    json_object_set_new(params, "sandbox_name", json_from_text(name));
    json_auto_t *answer = plugin_ask(process, "sandbox.rename", params, briskly(offer), &failure);
    if (!answer && error_kind(failure) != ERROR_UNSUPPORTED)
        return fail(error, error_kind(failure), "%s", failure->message);
    json_object_set_new(self->record, "sandbox_name", json_from_text(name));
    return save(self, json_object_get(self->record, "connect_info") ? answer : NULL, error);
}

static Tether *tether_of(Machine *machine, GError **error)
{
    PluginMachine *self = (PluginMachine *)machine;
    g_mutex_lock(&self->mutex);
    g_autoptr(Tether) tether = self->tether ? tether_ref(self->tether) : NULL;
    g_mutex_unlock(&self->mutex);
    if (!tether)
        return fail_null(error, ERROR_GUEST, "the sandbox was stopped meanwhile");
    return check_admitted(provider_of(self), tether->offer, self->user, error)
               ? g_steal_pointer(&tether)
               : NULL;
}

static int connect_guest(Machine *machine, G_GNUC_UNUSED Wait wait)
{
    PluginMachine *self = (PluginMachine *)machine;
    g_autoptr(Tether) tether = tether_of(machine, NULL);
    HOLD(&self->mutex);
    if (tether && self->proxy)
        return proxy_connect(self->proxy);
    errno = ECONNREFUSED;
    return -1;
}

static bool check_reachable(Machine *machine, G_GNUC_UNUSED bool was_connected, GError **error)
{
    PluginMachine *self = (PluginMachine *)machine;
    g_mutex_lock(&self->mutex);
    g_autoptr(Tether) tether = self->tether ? tether_ref(self->tether) : NULL;
    g_autofree char *fate = self->fate ? g_strdup(self->fate->message) : NULL;
    g_mutex_unlock(&self->mutex);
    if (!tether)
        return !fate || fail(error, ERROR_GUEST, "%s", fate);
    return plugin_process_check(tether->process, error) &&
           check_admitted(provider_of(self), tether->offer, self->user, error);
}

static int exit_fd(Machine *machine)
{
    return ((const PluginMachine *)machine)->ended;
}

static json_t *call(Machine *machine, const char *method, json_t *params, Wait wait, GError **error)
{
    json_auto_t *given = params;
    g_autoptr(Tether) tether = tether_of(machine, error);
    if (!tether)
        return NULL;
    if (!g_str_equal(method, "tool.call") && !tether_serves(tether, method))
        return fail_null(error, ERROR_UNSUPPORTED, "the provider \"%s\" has no %s",
                         tether->offer->id, method);
    return (wait.deadline == NO_DEADLINE ? tether_ask : tether_call)(
        tether, method, json_incref(given), wait, error);
}

static Profile profile(Provider *provider, Wait wait)
{
    const Offer *offer = offer_await((PluginProvider *)provider, wait, NULL);
    if (!offer)
        return (Profile){provider->capabilities, .is_away = true};
    return (Profile){(const char *const *)offer->capabilities, offer->system_prompt, offer->tools,
                     plugin_name(offer->plugin), .lacks_isolation = !offer->isolated};
}

const Provider plugin_provider_calls = {
    .hides_network = true,
    .profile = profile,
    .admit = admit,
    .plan = plan,
    .create = create,
    .adopt = adopt,
    .sweep = sweep,
    .start = start,
    .rename = rename_machine,
    .kill = leave_to_destroy,
    .stop = stop,
    .destroy = destroy,
    .release = release,
    .connect = connect_guest,
    .check_reachable = check_reachable,
    .call = call,
    .exit_fd = exit_fd,
};
