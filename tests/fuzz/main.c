/* libFuzzer's entry points. FUZZ_TARGET names the target. */
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/paths.h"
#include "fuzz.h"
#include "image/image.h"

enum {
    SAMPLE_PATIENCE_MS = 60000,
    PATIENCE_MS = 20,
};

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const Target *const tables[] = {
    backend_targets, browser_targets, cli_targets,       guest_targets, http_targets,
    image_targets,   inside_targets,  mountinfo_targets, net_targets,   orphans_targets,
    plugin_targets,  runner_targets,  settings_targets,  text_targets,  wire_targets,
};

/* libFuzzer passes no context. */
static const Target *chosen;
static GArray *peers; /* the far ends of socket_saying() */

int socket_saying(Reader bytes)
{
    int ends[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
    g_assert_true(fd_write(ends[1], bytes.data, bytes.left, WAIT_FOREVER));
    shutdown(ends[1], SHUT_WR);
    g_array_append_val(peers, ends[1]);
    return ends[0];
}

static bool run(const uint8_t *data, size_t size, int64_t patience, GError **error)
{
    g_autofree char *text = g_string_free(g_string_new_len((char *)data, (gssize)size), false);
    json_auto_t *json = json_loadb(text, size, JSON_ALLOW_NUL, NULL);
    Input input = {{data, size}, text, json, wait_at_most(WAIT_FOREVER, patience)};
    bool taken = chosen->run(&input, error);
    g_assert_true(!*error || (!taken && (*error)->domain == HUTCH_ERROR));
    g_array_set_size(peers, 0);
    return taken;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    run(data, size, PATIENCE_MS, &error);
    return 0;
}

/* A target that refuses its own samples would never get far into its parser. */
static void try_samples(void)
{
    g_auto(GStrv) names = list_folder("/seeds/samples");
    g_assert_nonnull(*names);
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename("/seeds/samples", *name, NULL);
        g_autofree char *data = NULL;
        g_autoptr(GError) error = NULL;
        size_t size = 0;
        g_assert_true(g_file_get_contents(path, &data, &size, NULL));
        if (!run((const uint8_t *)data, size, SAMPLE_PATIENCE_MS, &error))
            g_error("sample %s is refused: %s", *name, error ? error->message : "");
    }
}

static void log_only_faults(G_GNUC_UNUSED const char *domain, GLogLevelFlags level,
                            const char *message, G_GNUC_UNUSED void *nothing)
{
    if (level & G_LOG_FLAG_FATAL) {
        g_printerr("%s\n", message);
        abort();
    }
}

/* With no target, it lists them. */
int LLVMFuzzerInitialize(G_GNUC_UNUSED const int *argc, G_GNUC_UNUSED char ***argv)
{
    const char *name = g_getenv("FUZZ_TARGET");
    for (size_t i = 0; i < COUNT(tables); i++)
        for (const Target *target = tables[i]; target->name; target++)
            if (!name)
                g_print("%s\n", target->name);
            else if (g_str_equal(target->name, name))
                chosen = target;
    if (!chosen)
        exit(name != NULL);

    /* GLib warns of an error that is set twice. */
    g_log_set_fatal_mask("GLib", G_LOG_LEVEL_WARNING);
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    g_log_set_default_handler(log_only_faults, NULL);
    signal(SIGPIPE, SIG_IGN);
    json_object_seed(1);
    image_init();
    peers = g_array_new(false, false, sizeof(int));
    g_array_set_clear_func(peers, (GDestroyNotify)fd_close);
    try_samples();
    return 0;
}
