#include "provider/docker/container.h"

#include <fcntl.h>

#include "base/fields.h"
#include "base/id.h"
#include "base/text.h"
#include "tree/tree.h"

#define NOTE "container.json"
#define LABEL_OF_HOME "hutch.home"
#define LABEL_OF_HANDLE "hutch.machine"

enum {
    CPU_PERIOD_US = 100000,
    ID_LENGTH = 64,
};

static const Field note_fields[] = {
    FIELD(Container, socket, read_string),
    FIELD(Container, reference, read_string),
    FIELD_AS("cpu", Container, limits.cpu, read_number),
    FIELD_AS("memory", Container, limits.memory, read_size),
    FIELD_AS("pids", Container, limits.pids, read_integer),
    FIELD_AS("paused", Container, is_paused, read_bool),
    FIELD_AS("cut_off", Container, is_cut_off, read_bool),
    {0},
};

void container_open(Container *container, const char *home, const char *handle)
{
    *container = (Container){home, handle, g_build_filename(home, CONTAINERS_FOLDER, handle, NULL)};
    g_autofree char *path = g_build_filename(container->folder, NOTE, NULL);
    g_autofree char *text = NULL;
    size_t size = 0;
    json_auto_t *note =
        g_file_get_contents(path, &text, &size, NULL) ? json_parse_object(text, size, NULL) : NULL;
    if (note)
        fields_read(note_fields, note, container, NULL);
}

void container_clear(Container *container)
{
    g_free(container->folder);
    fields_clear(note_fields, container);
}

static bool write_note(const Container *container, GError **error)
{
    const Limits *limits = &container->limits;
    json_auto_t *note = json_pack("{s:o, s:s?, s:f, s:I, s:I, s:b, s:b}", "socket",
                                  json_from_text(container->socket), "reference",
                                  container->reference, "cpu", limits->cpu, "memory",
                                  (json_int_t)limits->memory, "pids", (json_int_t)limits->pids,
                                  "paused", container->is_paused, "cut_off", container->is_cut_off);
    g_autofree char *text = json_text(note);
    g_autofree char *path = g_build_filename(container->folder, NOTE, NULL);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

Engine container_engine(const Container *container)
{
    return (Engine){container->socket, WAIT_FOREVER};
}

static json_t *labels_of(const Container *container)
{
    return json_pack("{s:o, s:s}", LABEL_OF_HOME, json_from_text(container->home), LABEL_OF_HANDLE,
                     container->handle);
}

static bool is_ours(const Container *container, const json_t *description)
{
    const json_t *labels = json_object_get(json_object_get(description, "Config"), "Labels");
    json_auto_t *ours = labels_of(container);
    const char *key;
    json_t *value;
    json_object_foreach (ours, key, value)
        if (!json_equal(json_object_get(labels, key), value))
            return false;
    const char *id = json_get_string(description, "Id");
    return id && strlen(id) == ID_LENGTH && strspn(id, "0123456789abcdef") == ID_LENGTH;
}

json_t *container_inspect(Container *container, GError **error)
{
    if (!container->reference)
        return json_null();
    json_auto_t *description = engine_inspect(container_engine(container), error,
                                              "/containers/%s/json", container->reference);
    if (!description)
        return NULL;
    if (!is_ours(container, description))
        return json_null();
    text_replace(&container->reference, json_get_string(description, "Id"));
    return json_incref(description);
}

/* Swap counts toward the limit. A quota, unlike NanoCpus, may be more than the host has. */
static json_t *limits_to_json(Limits limits)
{
    return json_pack("{s:I, s:I, s:I, s:i, s:o*}", "Memory", (json_int_t)limits.memory,
                     "MemorySwap", (json_int_t)limits.memory, "CpuQuota",
                     (json_int_t)(limits.cpu * CPU_PERIOD_US + 0.5), "CpuPeriod",
                     limits.cpu > 0 ? CPU_PERIOD_US : 0, "PidsLimit",
                     limits.pids ? json_integer(limits.pids) : NULL);
}

bool container_create(Container *container, json_t *settings, Limits limits, const char *hint,
                      GError **error)
{
    g_autofree char *mark = id_new();
    g_autofree char *name = g_strdup_printf("hutch-%.32s%s%s", hint, *hint ? "-" : "", mark);
    g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-", '_');
    text_replace(&container->reference, name);
    container->limits = limits;
    json_object_set_new(settings, "Labels", labels_of(container));
    json_object_update_new(json_object_get(settings, "HostConfig"), limits_to_json(limits));
    if (!write_note(container, error) ||
        !engine_post(container_engine(container), json_incref(settings), error,
                     "/containers/create?name=%s", name))
        return false;
    json_auto_t *made = container_inspect(container, error);
    if (json_is_null(made))
        return fail(error, ERROR_INTERNAL, "the container engine has lost the new container");
    return made && write_note(container, error);
}

static bool order(const Container *container, const char *action, json_t *body, GError **error)
{
    return engine_post(container_engine(container), body, error, "/containers/%s/%s",
                       container->reference, action);
}

bool container_set_limits(Container *container, Limits limits, GError **error)
{
    json_auto_t *old = limits_to_json(container->limits);
    json_auto_t *wanted = limits_to_json(limits);
    if (json_equal(old, wanted))
        return true;
    if (!order(container, "update", json_incref(wanted), error))
        return fail_prefix(
            error, "cannot change the container's limits; set them back, or delete the sandbox: ");
    container->limits = limits;
    return write_note(container, error);
}

static bool note_pause(Container *container, bool paused, GError **error)
{
    bool changes = container->is_paused != paused;
    container->is_paused = paused;
    return !changes || write_note(container, error);
}

bool container_start(Container *container, GError **error)
{
    bool changes = container->is_paused || container->is_cut_off;
    container->is_paused = container->is_cut_off = false;
    return (!changes || write_note(container, error)) && order(container, "start", NULL, error);
}

static bool is(const json_t *description, const char *state)
{
    return json_is_true(json_object_get(json_object_get(description, "State"), state));
}

/* Whenever it is paused, the note says so; and so an adoption has nothing to ask the engine. */
bool container_pause(Container *container, bool paused, GError **error)
{
    if (container->is_paused == paused)
        return true;
    json_auto_t *description = container_inspect(container, error);
    if (json_is_null(description))
        return fail(error, ERROR_GUEST, "the sandbox's container has been removed");
    if (description && note_pause(container, true, error) &&
        (is(description, "Paused") == paused ||
         order(container, paused ? "pause" : "unpause", NULL, error)))
        return note_pause(container, paused, error);
    note_pause(container, !paused, NULL);
    return false;
}

/* With these modes there is no network to leave, and that would look like success. */
static bool check_detachable(const json_t *description, GError **error)
{
    const char *mode = json_get_string(json_object_get(description, "HostConfig"), "NetworkMode");
    return !mode ||
           !g_regex_match_simple("^(host|pasta|slirp4netns|container|ns)(:|$)", mode, 0, 0) ||
           fail(
               error, ERROR_UNSUPPORTED,
               "a container cannot leave the network \"%s\"; make one that is offline from the start",
               mode);
}

bool container_disconnect(Container *container, GError **error)
{
    json_auto_t *description = container_inspect(container, error);
    if (!description || !check_detachable(description, error))
        return false;
    json_t *networks = json_object_get(json_object_get(description, "NetworkSettings"), "Networks");
    const char *name;
    json_t *network;
    json_object_foreach (networks, name, network) {
        g_autofree char *segment = g_uri_escape_string(name, NULL, false);
        if (!g_str_equal(name, "none") &&
            !engine_post(container_engine(container),
                         json_pack("{s:s}", "Container", container->reference), error,
                         "/networks/%s/disconnect", segment))
            return false;
    }
    container->is_cut_off = true;
    return write_note(container, error);
}

bool container_stop(Container *container, GError **error)
{
    json_auto_t *description = container_inspect(container, error);
    bool paused = is(description, "Paused");
    /* Podman stops none that is paused, and does not call that running. */
    return description && (!paused || order(container, "unpause", NULL, error)) &&
           (!(paused || is(description, "Running")) || order(container, "stop?t=0", NULL, error));
}

bool container_remove(Container *container, GError **error)
{
    json_auto_t *description = container_inspect(container, error);
    if (!description || (json_is_object(description) &&
                         !engine_delete(container_engine(container), error,
                                        "/containers/%s?force=1&v=1", container->reference)))
        return false;
    return tree_remove(AT_FDCWD, container->folder) ||
           fail_errno(error, "cannot remove %s", container->folder);
}
