#include "template/foreign.h"

#include "template/values.h"

/* A key that may only have the value `harmless`, which is given as JSON text; "" allows none. */
#define ONLY(key, harmless, reason)                                                                \
    {                                                                                              \
        key, read_only_harmless, .choices = (const char *const[]){harmless, reason},               \
    }

#define NO_INIT "Hutch runs its own init, so start programs with [services.NAME]"
#define NO_OPTION "Hutch has no such option"
#define NO_MEMORY_OPTION "Hutch only limits a sandbox's memory, to \"guest\""

static bool allow_only(const char *harmless, const char *reason, json_t *value, GError **error)
{
    g_autofree char *given = json_text(value);
    return g_str_equal(given, harmless) ||
           fail(error, ERROR_INVALID, "%s is not supported: %s; remove the key", given, reason);
}

static bool read_only_harmless(const Field *field, json_t *value, G_GNUC_UNUSED void *member,
                               GError **error)
{
    return allow_only(field->choices[0], field->choices[1], value, error);
}

bool read_base_snapshot(G_GNUC_UNUSED const Field *field, json_t *value, G_GNUC_UNUSED void *member,
                        GError **error)
{
    return allow_only("", "a template builds on \"extends\" or \"image\"", value, error);
}

bool read_unused_size(const Field *field, json_t *value, G_GNUC_UNUSED void *member, GError **error)
{
    uint64_t bytes = 0;
    return read_size(field, value, &bytes, error);
}

static const Field runtime_options[] = {
    ONLY("init", "\"agent\"", NO_INIT),
    ONLY("init_command", "", NO_INIT),
    ONLY("cgroup", "\"v2\"", "a sandbox has no cgroup tree of its own"),
    ONLY("hidepid", "0", NO_OPTION),
    ONLY("docker_archive", "", NO_OPTION),
    ONLY("docker_data", "false", NO_OPTION),
    ONLY("nftables", "false", NO_OPTION),
    ONLY("virtual_consoles", "false", NO_OPTION),
    ONLY("netlink_address_events", "false", NO_OPTION),
    ONLY("sysctl_reapply", "false", NO_OPTION),
    ONLY("audit", "false", NO_OPTION),
    ONLY("profile", "false", NO_OPTION),
    {"audit_max_bytes", read_unused_size},
    {"max_output_bytes", read_unused_size},
    {0},
};

bool read_runtime_options(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
                          GError **error)
{
    return fields_read(runtime_options, value, member, error);
}

static const Field storage_fields[] = {
    ONLY("mode", "\"disk\"", "a sandbox's files are on disk"),
    ONLY("path", "", "a sandbox's files are in $HUTCH_HOME"),
    {0},
};

bool read_storage(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    return json_is_object(value) ? fields_read(storage_fields, value, member, error)
                                 : read_only_harmless(&storage_fields[0], value, member, error);
}

bool read_memory(const Field *field, json_t *value, void *member, GError **error)
{
    const Field fields[] = {
        {"guest", read_size, .min = field->min},
        {"runtime", read_unused_size},
        {"runtime_reservation", read_unused_size},
        ONLY("reservation", "", NO_MEMORY_OPTION),
        ONLY("disk", "", NO_MEMORY_OPTION),
        ONLY("disk_path", "", NO_MEMORY_OPTION),
        ONLY("experimental", "false", NO_MEMORY_OPTION),
        {0},
    };
    return json_is_object(value) ? fields_read(fields, value, member, error)
                                 : read_size(field, value, member, error);
}

static const Field image_fields[] = {
    ONLY("format", "\"oci\"", "Hutch runs OCI images and has no virtual machine for disk images"),
    {"url", read_text, .required = true},
    ONLY("sha256", "", "an image is pinned by its reference, as in NAME@sha256:DIGEST"),
    ONLY("image_sha256", "", "an image is pinned by its reference, as in NAME@sha256:DIGEST"),
    {0},
};

bool read_image_source(const Field *field, json_t *value, void *member, GError **error)
{
    if (!json_is_object(value))
        return read_text(field, value, member, error);
    /* The format is the cause of whatever else is wrong, so it goes first. */
    json_t *format = json_object_get(value, "format");
    return (!format || fields_read_key(image_fields, "format", format, member, error)) &&
           fields_read(image_fields, value, member, error);
}
