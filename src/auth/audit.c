#include "auth/audit.h"

#include <errno.h>
#include <fcntl.h>

#include "wire/fd.h"

struct Audit {
    int fd;
};

Audit *audit_open(const char *home, GError **error)
{
    g_autofree char *folder = g_build_filename(home, "logs", NULL);
    g_autofree char *path = g_build_filename(folder, "audit.jsonl", NULL);
    int fd = g_mkdir_with_parents(folder, 0700) == 0
                 ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)
                 : -1;
    if (fd < 0)
        return fail_errno_null(error, "cannot open %s", path);
    return g_memdup2(&(Audit){fd}, sizeof(Audit));
}

void audit_close(Audit *audit)
{
    if (audit)
        fd_close(&audit->fd);
    g_free(audit);
}

void audit_record(Audit *audit, const Principal *principal, json_t *event)
{
    json_auto_t *entry = json_pack("{s:o, s:s?}", "time", json_from_time(wall_clock_ms()), "user",
                                   principal_user(principal));
    json_object_update_new(entry, event);
    g_autofree char *text = json_text(entry);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    if (!fd_write(audit->fd, line, strlen(line), WAIT_FOREVER))
        g_warning("cannot write to the audit log: %s", g_strerror(errno));
}
