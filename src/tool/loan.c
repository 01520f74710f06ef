#include "tool/loan.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/program.h"
#include "wire/fd.h"

enum {
    LOADER = 1 /* its place in the list */
};

/* With this variable the loader lists what it loads, as for `ldd`. A static program just runs. */
static char **trace_loading(const char *path, GError **error)
{
    auto_fd output = memfd_create("libraries", MFD_CLOEXEC);
    pid_t pid = output < 0 ? -1
                           : spawn_program(&(Spawn){(char *[]){(char *)path, "--version", NULL},
                                                    (char *[]){"LD_TRACE_LOADED_OBJECTS=1", NULL},
                                                    .stdio = {-1, output, -1}});
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0)) < 0)
        return fail_errno_null(error, "cannot run %s", path);
    return read_lines(fd_path(output).text);
}

GPtrArray *loan_list(const char *path, GError **error)
{
    g_auto(GStrv) lines = trace_loading(path, error);
    if (!lines)
        return NULL;
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup(path));
    /* "\tNAME => PATH (ADDRESS)" for a library, and "\tPATH (ADDRESS)" for the loader. */
    for (char **line = lines; *line; line++) {
        const char *start = strchr(*line, '/');
        const char *end = start ? g_strrstr(start, " (0x") : NULL;
        if (end)
            g_ptr_array_insert(paths, strstr(*line, " => ") ? -1 : LOADER,
                               g_strndup(start, (size_t)(end - start)));
    }
    return paths;
}

/* No option keeps glibc's loader from this list, and whoever may write files could fill it. */
static void forget_preload_list(char *loader, size_t size)
{
    static const char list[] = "/etc/ld.so.preload";
    char *found = memmem(loader, size, list, sizeof list);
    if (found)
        *found = '\0';
}

bool loan_send(const GPtrArray *paths, Conversation *guest, GError **error)
{
    for (unsigned i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_autofree char *data = NULL;
        size_t size = 0;
        if (!g_file_get_contents(path, &data, &size, error))
            return false;
        if (i == LOADER)
            forget_preload_list(data, size);
        if (!conversation_write(guest, data, size, error))
            return false;
        if (!channel_send_frame(&guest->channel, MESSAGE_END, NULL, 0))
            return fail_errno(error, "cannot send %s to the sandbox", path);
    }
    return true;
}
