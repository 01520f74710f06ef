#include "launcher/proc.h"

#include <unistd.h>

char *proc_read(pid_t pid, const char *file, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, error) ? text : NULL;
}

static char *read_value(pid_t pid, const char *file, const char *key, GError **error)
{
    g_autofree char *text = proc_read(pid, file, error);
    g_autofree char *start = g_strdup_printf("\n%s:", key);
    if (!text)
        return NULL;
    const char *line = strstr(text, start);
    if (!line)
        return fail_null(error, ERROR_UNSUPPORTED, "the kernel reports no %s of a process", key);
    const char *value = line + strlen(start);
    return g_strstrip(g_strndup(value, strcspn(value, "\n")));
}

char *proc_status(pid_t pid, const char *key, GError **error)
{
    return read_value(pid, "status", key, error);
}

pid_t pid_of_pidfd(int pidfd, GError **error)
{
    g_autofree char *file = g_strdup_printf("fdinfo/%d", pidfd);
    g_autofree char *value = read_value(getpid(), file, "Pid", NULL);
    pid_t pid = value ? (pid_t)strtol(value, NULL, 10) : -1;
    if (pid > 0)
        return pid;
    error_set(error, ERROR_GUEST, "the sandbox has ended");
    return -1;
}
