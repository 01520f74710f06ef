#include "guest/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest/identity.h"
#include "guest/replace.h"
#include "tar/tar.h"
#include "tree/tree.h"
#include "wire/fd.h"

typedef struct {
    const Setting *setting;
    Channel *channel;
    FileRequest request;
    Buffer reply;
    TarFailure detail; /* says more than errno does, where it is set */
    Reader incoming;   /* what is left of the last DATA */
    bool input_ended;
} Job;

static ssize_t receive_data(void *context, void *data, size_t size)
{
    Job *job = context;
    while (!job->incoming.left && !job->input_ended) {
        Frame frame;
        if (!channel_receive(job->channel, &frame))
            return -1;
        job->incoming = frame.payload;
        job->input_ended = frame.type == MESSAGE_END;
    }
    return (ssize_t)reader_take(&job->incoming, data, size);
}

/* Nothing goes out before a chunk is full, so an early failure can still take the OK back. */
static bool send_if_full(Job *job)
{
    return job->reply.length < CHUNK_SIZE || channel_send(job->channel, &job->reply);
}

static bool send_data(void *context, const void *data, size_t size)
{
    Job *job = context;
    for (size_t done = 0; done < size; done += CHUNK_SIZE) {
        frame_put(&job->reply, MESSAGE_DATA, (const char *)data + done,
                  MIN(size - done, CHUNK_SIZE));
        if (!send_if_full(job))
            return false;
    }
    return true;
}

static bool fail_irregular(Job *job)
{
    strcpy(job->detail.message, "it is not a regular file");
    return fail_with(EINVAL);
}

static bool read_file(Job *job)
{
    const FileRequest *request = &job->request;
    /* Merely opening a FIFO would wake whoever waits at its other end. */
    struct stat status;
    if (stat(request->path, &status) < 0)
        return false;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? fail_with(EISDIR) : fail_irregular(job);
    auto_fd fd = open(request->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return false;
    frame_put(&job->reply, MESSAGE_OK, NULL, 0);
    char data[CHUNK_SIZE];
    uint64_t end = request->offset + MIN(request->length, INT64_MAX - request->offset);
    ssize_t got = 0;
    for (uint64_t at = request->offset; at < end; at += (size_t)got)
        if ((got = pread(fd, data, MIN(end - at, sizeof data), (off_t)at)) <= 0 ||
            !send_data(job, data, (size_t)got))
            return got == 0;
    return true;
}

static bool write_file(Job *job)
{
    struct stat status;
    if (stat(job->request.path, &status) == 0 &&
        (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        return fail_irregular(job);
    return replace_file(&job->request, (Source){receive_data, job});
}

static bool describe(Job *job, int dir, const char *path, int flags)
{
    struct stat status;
    char target[PATH_MAX] = "";
    if (fstatat(dir, path, &status, flags) < 0 ||
        (S_ISLNK(status.st_mode) && readlinkat(dir, path, target, sizeof target - 1) < 0))
        return false;
    auto_free char *copy = strdup(path);
    FileEntry entry = {
        .name = copy ? basename(copy) : path,
        .target = target,
        .mode = status.st_mode,
        .uid = status.st_uid,
        .gid = status.st_gid,
        .size = status.st_size,
        .modified = (uint64_t)status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000,
    };
    record_put(&job->reply, MESSAGE_ENTRY, file_entry_members, &entry);
    return true;
}

static bool stat_file(Job *job)
{
    int flags = job->request.flags & FILE_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW;
    return describe(job, AT_FDCWD, job->request.path, flags);
}

static bool list_folder(Job *job)
{
    auto_dir *dir = opendir(job->request.path);
    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (!describe(job, dirfd(dir), entry->d_name, AT_SYMLINK_NOFOLLOW) && errno != ENOENT)
            return false;
        if (!send_if_full(job))
            return false;
    }
    return dir != NULL;
}

static bool remove_path(Job *job)
{
    const char *path = job->request.path;
    if (remove(path) == 0)
        return true;
    if (errno != ENOTEMPTY || !(job->request.flags & FILE_RECURSIVE))
        return false;
    auto_free char *folder = strdup(path);
    auto_free char *name = strdup(path);
    auto_fd parent = folder && name ? open(dirname(folder), O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    return parent >= 0 && tree_remove(parent, basename(name));
}

static bool make_folder(Job *job)
{
    const FileRequest *request = &job->request;
    bool sets_mode = (request->flags & FILE_SET_MODE) && access(request->path, F_OK) < 0;
    return make_folders(request->path) && (!sets_mode || chmod(request->path, request->mode) == 0);
}

static bool pack(Job *job)
{
    struct stat status;
    if (lstat(job->request.path, &status) < 0)
        return false;
    frame_put(&job->reply, MESSAGE_OK, NULL, 0);
    return tar_pack(job->request.path, job->request.as, (Sink){send_data, job}, &job->detail);
}

static bool unpack(Job *job)
{
    const char *path = job->request.path;
    if (!make_folders(path) && errno != EEXIST)
        return false;
    auto_fd dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    UnpackMode mode = job->request.flags & FILE_LAYER ? UNPACK_LAYER : UNPACK_COPY;
    return dir >= 0 && tar_unpack(dir, mode, (Source){receive_data, job}, &job->detail);
}

static const struct {
    bool (*run)(Job *job);
    const char *verb;
    MessageType last; /* what follows success, if anything */
} operations[] = {
    [REQUEST_READ] = {read_file, "read", MESSAGE_END},
    [REQUEST_WRITE] = {write_file, "write", MESSAGE_OK},
    [REQUEST_STAT] = {stat_file, "find"},
    [REQUEST_LIST] = {list_folder, "list", MESSAGE_END},
    [REQUEST_REMOVE] = {remove_path, "remove", MESSAGE_OK},
    [REQUEST_MKDIR] = {make_folder, "make", MESSAGE_OK},
    [REQUEST_PACK] = {pack, "copy", MESSAGE_END},
    [REQUEST_UNPACK] = {unpack, "unpack into", MESSAGE_OK},
};

static void perform(Job *job, uint32_t type)
{
    Identity identity;
    if (!identity_prepare(&identity, job->setting, job->request.actor, &job->reply))
        return;
    if (!identity_assume(&identity) || !operations[type].run(job)) {
        job->reply.length = 0;
        put_failure(&job->reply, errno, "cannot %s %s: %s", operations[type].verb,
                    job->request.path,
                    *job->detail.message ? job->detail.message : strerror(errno));
    } else if (operations[type].last) {
        frame_put(&job->reply, operations[type].last, NULL, 0);
    }
}

void serve_file(const Setting *setting, Channel *channel, const Frame *frame)
{
    /* The request must outlast the frames that follow it. */
    auto_buffer bytes = {0};
    buffer_put(&bytes, frame->payload.data, frame->payload.left);
    Job job = {setting, channel};
    if (frame->type < COUNT(operations) && operations[frame->type].run &&
        record_get((Reader){bytes.data, bytes.length}, file_request_members, &job.request))
        perform(&job, frame->type);
    else
        put_failure(&job.reply, ENOSYS, "the sandbox was started by an older Hutch; restart it");
    channel_send(channel, &job.reply);
    buffer_clear(&job.reply);
}
