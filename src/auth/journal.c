#include "auth/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/lock.h"
#include "wire/fd.h"

struct Journal {
    char *path;
    size_t file_size;
    unsigned older;
    GMutex mutex;
    int fd;
    size_t size;
    bool is_failing;
};

static char *path_at(const Journal *journal, unsigned age)
{
    return age ? g_strdup_printf("%s.%u", journal->path, age) : g_strdup(journal->path);
}

/* A crash or a full disk may have left half a line, which must not spoil the next. */
static bool open_newest(Journal *journal)
{
    journal->fd = open(journal->path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    off_t size = journal->fd >= 0 ? lseek(journal->fd, 0, SEEK_END) : -1;
    char last = '\n';
    if (size > 0 && pread(journal->fd, &last, 1, size - 1) == 1 && last != '\n')
        fd_write(journal->fd, "\n", 1, WAIT_FOREVER);
    journal->size = (size_t)MAX(size, 0);
    return journal->fd >= 0;
}

Journal *journal_open(const char *path, size_t file_size, unsigned older, GError **error)
{
    Journal *journal = g_new(Journal, 1);
    *journal = (Journal){g_strdup(path), file_size, older};
    if (open_newest(journal))
        return journal;
    error_set_errno(error, "cannot open %s", path);
    journal_close(journal);
    return NULL;
}

void journal_close(Journal *journal)
{
    if (!journal)
        return;
    fd_close(&journal->fd);
    g_free(journal->path);
    g_free(journal);
}

static void rotate(Journal *journal)
{
    for (unsigned age = journal->older; age > 0; age--) {
        g_autofree char *from = path_at(journal, age - 1);
        g_autofree char *to = path_at(journal, age);
        rename(from, to);
    }
    fd_close(&journal->fd);
}

void journal_append(Journal *journal, const char *line, size_t size)
{
    HOLD(&journal->mutex);
    if (journal->fd >= 0 && journal->size + size > journal->file_size)
        rotate(journal);
    bool written = (journal->fd >= 0 || open_newest(journal)) &&
                   fd_write(journal->fd, line, size, WAIT_FOREVER);
    if (!written && !journal->is_failing)
        g_warning("entries are being lost: cannot write %s: %s", journal->path, g_strerror(errno));
    if (!written)
        fd_close(&journal->fd);
    journal->is_failing = !written;
    journal->size += size;
}

static bool visit_file(int fd, JournalVisitor *visit, void *context)
{
    g_autofree char *text = NULL;
    size_t end = 0;
    if (fd < 0 || !g_file_get_contents(fd_path(fd).text, &text, &end, NULL))
        return true;
    while (end > 0) {
        const char *newline = memrchr(text, '\n', end - 1);
        size_t start = newline ? (size_t)(newline + 1 - text) : 0;
        json_auto_t *entry = json_parse_object(text + start, end - start, NULL);
        if (entry && !visit(entry, context))
            return false;
        end = start;
    }
    return true;
}

void journal_visit(Journal *journal, JournalVisitor *visit, void *context)
{
    /* All are opened at once, so that a rotation meanwhile neither repeats nor hides an entry. */
    g_autofree int *files = g_new(int, journal->older + 1);
    g_mutex_lock(&journal->mutex);
    for (unsigned age = 0; age <= journal->older; age++) {
        g_autofree char *path = path_at(journal, age);
        files[age] = open(path, O_PATH | O_CLOEXEC);
    }
    g_mutex_unlock(&journal->mutex);
    bool wanted = true;
    for (unsigned age = 0; age <= journal->older; age++) {
        wanted = wanted && visit_file(files[age], visit, context);
        fd_close(&files[age]);
    }
}
