/* A plugin's files, and its lines of JSON-RPC. */
#include <unistd.h>

#include "fuzz.h"
#include "plugin/internal.h"
#include "plugin/manifest.h"
#include "plugin/schema.h"
#include "provider/plugin/internal.h"

static bool manifest(const Input *input, GError **error)
{
    g_auto(Manifest) read = {0};
    lay_file("home/plugins/one/metadata.yaml", input->bytes);
    if (!manifest_load(&read, "/tmp/home", "one", error))
        return false;
    g_assert_true(read.argv[0] && read.timeout > 0 && is_sound(json_incref(read.metadata)));
    return true;
}

/* A list of a schema, the saved settings and a change. Complete settings stay as they are. */
static bool schema(const Input *input, GError **error)
{
    json_t *rules = json_array_get(input->json, 0);
    json_t *saved = json_array_get(input->json, 1);
    json_t *patch = json_array_get(input->json, 2);
    if (!json_is_object(rules) || !json_is_object(saved) || !json_is_object(patch) ||
        !schema_check(rules, error) || !schema_patch(rules, saved, patch, error))
        return false;
    json_auto_t *once = schema_complete(rules, saved, error);
    json_auto_t *twice = once ? schema_complete(rules, once, NULL) : NULL;
    g_assert_true(!twice || json_equal(once, twice));
    return once && is_sound(schema_mask(rules, once));
}

static bool offer(const Input *input, GError **error)
{
    PluginProviders providers = {.built_in = (Provider *[]){NULL},
                                 .tool_names = (char *[]){"shell", NULL}};
    g_autoptr(Offer) read = input->json ? offer_new(&providers, NULL, input->json, error) : NULL;
    for (size_t i = 0; read && i < json_array_size(read->tools); i++)
        g_assert_cmpstr(json_get_string(json_array_get(read->tools, i), "name"), !=, "shell");
    return read;
}

typedef struct {
    PluginProcess process;
    json_t *messages;
} Speaker;

/* Its stdin is readable once the call is listed. */
static void *speak(void *pointer)
{
    Speaker *speaker = pointer;
    PluginProcess *process = &speaker->process;
    char request[256];
    fd_read(process->output, request, sizeof request, WAIT_FOREVER);
    for (size_t i = 0; i < MIN(json_array_size(speaker->messages), 32); i++) {
        g_autofree char *line = json_text(json_array_get(speaker->messages, i));
        deliver(process, line, strlen(line));
    }
    const char *last = "{\"id\": 1, \"error\": {}}";
    g_assert_true(deliver(process, last, strlen(last)));
    return NULL;
}

/* A list of what a plugin says during one call. */
static bool rpc(const Input *input, GError **error)
{
    int ends[2];
    g_assert_no_errno(pipe(ends));
    auto_fd theirs = ends[0];
    auto_fd ours = ends[1];
    g_autoptr(GHashTable) calls = g_hash_table_new(g_int64_hash, g_int64_equal);
    Speaker speaker = {{"one", .input = ours, .output = theirs, .calls = calls}, input->json};
    GThread *thread = g_thread_new("plugin", speak, &speaker);
    json_t *result =
        plugin_call(&speaker.process, "ping", NULL, (PluginListener){0}, WAIT_FOREVER, error);
    g_thread_join(thread);
    g_assert_true(result || error_kind(*error) != ERROR_INTERNAL);
    return is_sound(result);
}

const Target plugin_targets[] = {
    {"plugin-manifest", manifest},
    {"plugin-schema", schema},
    {"plugin-offer", offer},
    {"plugin-rpc", rpc},
    {0},
};
