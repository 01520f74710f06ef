#include "plugin/manifest.h"

#include "base/units.h"
#include "config/file.h"
#include "config/metadata.h"
#include "plugin/python.h"

#define METADATA "metadata.yaml"
#define PYTHON_MAIN "main.py"

enum {
    TIMEOUT_MS = 120 * 1000
};

void manifest_clear(Manifest *manifest)
{
    g_free(manifest->folder);
    json_decref(manifest->metadata);
    g_strfreev(manifest->argv);
    g_strfreev(manifest->env);
}

char *plugin_folder(const char *home, const char *name)
{
    return g_build_filename(home, "plugins", name, NULL);
}

static bool has(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool manifest_exists(const char *home, const char *name)
{
    g_autofree char *folder = plugin_folder(home, name);
    return has(folder, METADATA) || has(folder, PYTHON_MAIN);
}

/* The plugin's own environment, or else the one that Hutch is installed in. */
static char *choose_python(const char *folder)
{
    g_autofree char *own = g_build_filename(folder, ".venv/bin/python", NULL);
    return g_file_test(own, G_FILE_TEST_IS_EXECUTABLE) ? g_steal_pointer(&own)
                                                       : python_of_installation();
}

static bool read_command(Manifest *manifest, GError **error)
{
    const char *command = json_get_string(manifest->metadata, "command");
    g_autoptr(GError) mistake = NULL;
    if (command && *command)
        return g_shell_parse_argv(command, NULL, &manifest->argv, &mistake) ||
               fail(error, ERROR_INVALID, "command: %s", mistake->message);
    if (!has(manifest->folder, PYTHON_MAIN))
        return has(manifest->folder, "skills") ||
               fail(error, ERROR_INVALID,
                    "there is no " PYTHON_MAIN ", so a line such as `command: ./run` is needed");
    g_autofree char *python = choose_python(manifest->folder);
    manifest->argv = g_strdupv((char *[]){python, "-m", "hutch.plugin", NULL});
    return true;
}

static bool read_timeout(Manifest *manifest, GError **error)
{
    const char *text = json_get_string(manifest->metadata, "timeout");
    if (text && *text && !parse_duration(text, &manifest->timeout, error))
        return fail_prefix(error, "timeout: ");
    manifest->timeout = manifest->timeout ?: TIMEOUT_MS;
    return true;
}

static char **compose_environment(const char *home)
{
    char **variables = python_environment();
    /* A cached file is trusted if its source has the same size and was saved in the same second. */
    variables = g_environ_setenv(variables, "PYTHONDONTWRITEBYTECODE", "1", true);
    return g_environ_setenv(variables, "HUTCH_HOME", home, true);
}

bool manifest_load(Manifest *manifest, const char *home, const char *name, GError **error)
{
    *manifest = (Manifest){plugin_folder(home, name), .env = compose_environment(home)};
    g_autofree char *path = g_build_filename(manifest->folder, METADATA, NULL);
    g_autoptr(GString) text = config_file_read(path, error);
    if (!text)
        return false;
    return ((manifest->metadata = metadata_parse(text->str, text->len, error)) &&
            read_command(manifest, error) && read_timeout(manifest, error)) ||
           fail_prefix(error, "%s: ", path);
}
