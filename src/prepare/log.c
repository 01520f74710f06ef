#include "prepare/log.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/id.h"
#include "base/text.h"
#include "wire/fd.h"

enum {
    LOGS_KEPT = 100,
    LOG_SIZE_MAX = 16 << 20,
};

struct BuildLog {
    char *path;
    int fd;
    size_t size;
    Progress audience;
};

/* The names sort by time. */
static void remove_oldest(const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        g_autofree char *path = g_build_filename(folder, entries[i]->d_name, NULL);
        if (i <= count - LOGS_KEPT && g_str_has_suffix(path, ".log"))
            unlink(path);
        free(entries[i]);
    }
    free(entries);
}

BuildLog *build_log_open(const char *home, Progress audience, GError **error)
{
    g_autofree char *folder = g_build_filename(home, "logs", "builds", NULL);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%d-%H%M%S.%f");
    g_autofree char *id = id_new();
    g_autofree char *path = g_strdup_printf("%s/%s-%.6s.log", folder, time, id);
    remove_oldest(folder);
    int fd = g_mkdir_with_parents(folder, 0700) == 0
                 ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)
                 : -1;
    if (fd < 0)
        return fail_errno_null(error, "cannot write %s", path);
    BuildLog *log = g_new(BuildLog, 1);
    *log = (BuildLog){g_steal_pointer(&path), fd, 0, audience};
    return log;
}

void build_log_close(BuildLog *log)
{
    fd_close(&log->fd);
    g_free(log->path);
    g_free(log);
}

static void append(BuildLog *log, const char *before, const char *text, const char *after)
{
    g_autofree char *escaped = text_escape(text, "\n\t\r");
    g_autofree char *entry = g_strconcat(before, escaped, after, NULL);
    log->size += strlen(entry);
    fd_write(log->fd, entry, strlen(entry), WAIT_FOREVER);
}

static void emit(void *context, ProgressKind kind, const char *text)
{
    BuildLog *log = context;
    if (kind == PROGRESS_STEP)
        append(log, "== ", text, "\n");
    if (kind == PROGRESS_OUTPUT && log->size < LOG_SIZE_MAX) {
        append(log, "", text, "");
        if (log->size >= LOG_SIZE_MAX)
            append(log, "\n== ", "The rest is left out", "\n");
    }
    progress_say(log->audience, kind, "%s", text);
}

Progress build_log_progress(BuildLog *log)
{
    return (Progress){emit, log};
}

bool build_log_fail(BuildLog *log, GError **error)
{
    g_autoptr(GError) cause = g_steal_pointer(error);
    append(log, "== ", cause->message, "\n");
    return fail(error, error_kind(cause), "%s\nthe whole log is in %s", cause->message, log->path);
}
