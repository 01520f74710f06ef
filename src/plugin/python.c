#include "plugin/python.h"

#include "base/paths.h"

char *python_of_installation(void)
{
    g_autofree char *beside = path_of_program("python3");
    return g_strdup(g_file_test(beside, G_FILE_TEST_IS_EXECUTABLE) ? beside : "python3");
}

char **python_environment(void)
{
    g_autofree char *sdk = path_of_data("python");
    g_autofree char *path = g_strjoin(":", sdk, g_getenv("PYTHONPATH"), NULL);
    return g_environ_setenv(g_get_environ(), "PYTHONPATH", path, true);
}
