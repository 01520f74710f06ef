#include "guest/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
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
    const char *path; /* what to act on: the request's, or what the fence has made of that */
    Spot spot;        /* under a fence, where the request's path leads */
    Buffer reply;
    TarFailure detail; /* says more than errno does, where it is set */
    Reader incoming;   /* what is left of the last DATA */
    bool input_ended;
} Job;

static bool is_fenced(const Job *job)
{
    return job->setting->fence_size > 0;
}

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

/* Sends a chunk without copying it. Its header goes first, so a file that shrinks just then, or
 * cannot be read, leaves no way to say so but to hang up. */
static bool send_pages(Job *job, int fd, off_t at)
{
    const Channel *channel = job->channel;
    buffer_put(&job->reply, frame_header(MESSAGE_DATA, CHUNK_SIZE).bytes, FRAME_HEADER_SIZE);
    bool going = channel_send(job->channel, &job->reply);
    for (off_t end = at + CHUNK_SIZE; going && at < end;) {
        ssize_t put = sendfile(channel->fd, fd, &at, (size_t)(end - at));
        going = put > 0 ||
                (put < 0 && errno == EAGAIN && wait_for(channel->wait, channel->fd, POLLOUT));
    }
    if (!going)
        shutdown(channel->fd, SHUT_WR);
    return going;
}

/* Moves `*at` past the whole chunks that the file is known to hold before `end`. */
static bool send_bulk(Job *job, int fd, uint64_t *at, uint64_t end)
{
    struct stat status;
    for (; fstat(fd, &status) == 0 && *at + CHUNK_SIZE <= MIN(end, (uint64_t)status.st_size);
         *at += CHUNK_SIZE)
        if (!send_pages(job, fd, (off_t)*at))
            return false;
    return true;
}

static bool read_file(Job *job)
{
    const FileRequest *request = &job->request;
    /* Merely opening a FIFO would wake whoever waits at its other end. */
    struct stat status;
    if (stat(job->path, &status) < 0)
        return false;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? fail_with(EISDIR) : fail_irregular(job);
    auto_fd fd = open(job->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return false;
    frame_put(&job->reply, MESSAGE_OK, NULL, 0);
    char data[CHUNK_SIZE];
    uint64_t end = request->offset + MIN(request->length, INT64_MAX - request->offset);
    ssize_t got = 0;
    uint64_t at = request->offset;
    socket_widen(job->channel->fd);
    if (!send_bulk(job, fd, &at, end))
        return false;
    for (; at < end; at += (size_t)got)
        if ((got = pread(fd, data, MIN(end - at, sizeof data), (off_t)at)) <= 0 ||
            !send_data(job, data, (size_t)got))
            return got == 0;
    return true;
}

static bool write_file(Job *job)
{
    if (is_fenced(job))
        return replace_at(&job->spot, &job->request, (Source){receive_data, job});
    struct stat status;
    if (stat(job->path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        return fail_irregular(job);
    return replace_file(&job->request, (Source){receive_data, job});
}

static bool examine(const Job *job, int dir, const char *path, int flags, struct stat *status)
{
    if (!is_fenced(job))
        return fstatat(dir, path, status, flags) == 0;
    auto_fd pin = fence_pin(dir, path, status);
    return pin >= 0;
}

/* `shown` is the path whose last name the entry gets. */
static bool describe(Job *job, int dir, const char *path, const char *shown,
                     const struct stat *status)
{
    char target[PATH_MAX] = "";
    if (S_ISLNK(status->st_mode) && readlinkat(dir, path, target, sizeof target - 1) < 0)
        return false;
    auto_free char *copy = strdup(shown);
    FileEntry entry = {
        .name = copy ? basename(copy) : shown,
        .target = target,
        .mode = status->st_mode,
        .uid = status->st_uid,
        .gid = status->st_gid,
        .size = status->st_size,
        .modified = (uint64_t)status->st_mtim.tv_sec * 1000000 + status->st_mtim.tv_nsec / 1000,
    };
    record_put(&job->reply, MESSAGE_ENTRY, file_entry_members, &entry);
    return true;
}

static bool stat_file(Job *job)
{
    int flags = job->request.flags & FILE_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW;
    struct stat status;
    return examine(job, AT_FDCWD, job->path, flags, &status) &&
           describe(job, AT_FDCWD, job->path, job->request.path, &status);
}

static bool list_entry(Job *job, int dir, const char *name)
{
    struct stat status;
    if (!examine(job, dir, name, AT_SYMLINK_NOFOLLOW, &status)) {
        if (!is_fenced(job) || (errno != EMLINK && errno != ESTALE))
            return false;
        status = (struct stat){.st_mode = S_IFREG}; /* only its name is inside the fence */
    }
    return describe(job, dir, name, name, &status);
}

static bool list_folder(Job *job)
{
    auto_dir *dir = opendir(job->path);
    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (!list_entry(job, dirfd(dir), entry->d_name) && errno != ENOENT)
            return false;
        if (!send_if_full(job))
            return false;
    }
    return dir != NULL;
}

static bool remove_path(Job *job)
{
    const char *path = job->path;
    if (remove(path) == 0)
        return true;
    if (errno != ENOTEMPTY || !(job->request.flags & FILE_RECURSIVE))
        return false;
    auto_free char *folder = strdup(path);
    auto_free char *name = strdup(path);
    auto_fd parent = folder && name ? open(dirname(folder), O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    return parent >= 0 && tree_remove(parent, basename(name));
}

static bool make_fenced_folder(Job *job)
{
    bool is_new = mkdir(job->path, 0777) == 0;
    if (!is_new && errno != EEXIST)
        return false;
    auto_fd folder = open(job->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return fail_with(errno == ENOTDIR ? EEXIST : errno);
    return !is_new || !(job->request.flags & FILE_SET_MODE) ||
           chmod(fd_path(folder).text, job->request.mode) == 0;
}

static bool make_folder(Job *job)
{
    if (is_fenced(job))
        return make_fenced_folder(job);
    bool sets_mode = (job->request.flags & FILE_SET_MODE) && access(job->path, F_OK) < 0;
    return make_folders(job->path) && (!sets_mode || chmod(job->path, job->request.mode) == 0);
}

static bool pack(Job *job)
{
    struct stat status;
    if (lstat(job->path, &status) < 0)
        return false;
    frame_put(&job->reply, MESSAGE_OK, NULL, 0);
    socket_widen(job->channel->fd);
    return tar_pack_vetted(job->path, job->request.as, is_fenced(job) ? fence_admit : NULL,
                           (Sink){send_data, job}, &job->detail);
}

static bool unpack(Job *job)
{
    if (!make_folder(job) && errno != EEXIST)
        return false;
    auto_fd dir =
        open(job->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_fenced(job) ? O_NOFOLLOW : 0));
    UnpackMode mode = job->request.flags & FILE_LAYER ? UNPACK_LAYER : UNPACK_COPY;
    return dir >= 0 && tar_unpack(dir, mode, (Source){receive_data, job}, &job->detail);
}

enum {
    CREATING = FENCE_FOLLOW | FENCE_CHANGE | FENCE_MAKE_PARENTS
};

static const struct {
    bool (*run)(Job *job);
    const char *verb;
    MessageType last; /* what follows success, if anything */
    unsigned fencing; /* how a fence resolves its path */
    bool needs_pin;   /* it would follow a link that was put at that path meanwhile */
} operations[] = {
    [REQUEST_READ] = {read_file, "read", MESSAGE_END, FENCE_FOLLOW, true},
    [REQUEST_WRITE] = {write_file, "write", MESSAGE_OK, CREATING},
    [REQUEST_STAT] = {stat_file, "find"},
    [REQUEST_LIST] = {list_folder, "list", MESSAGE_END, FENCE_FOLLOW, true},
    [REQUEST_REMOVE] = {remove_path, "remove", MESSAGE_OK, FENCE_CHANGE},
    [REQUEST_MKDIR] = {make_folder, "make", MESSAGE_OK, CREATING},
    [REQUEST_PACK] = {pack, "copy", MESSAGE_END},
    [REQUEST_UNPACK] = {unpack, "unpack into", MESSAGE_OK, CREATING},
};

/* The operation gets a bare name in the working directory, or else a descriptor's path. */
static bool run_fenced(Job *job, uint32_t type)
{
    FileRequest *request = &job->request;
    unsigned how = operations[type].fencing |
                   (type == REQUEST_STAT && (request->flags & FILE_FOLLOW) ? FENCE_FOLLOW : 0);
    request->mode &= ACCESSPERMS;
    request->flags &= ~FILE_LAYER;
    if (type == REQUEST_WRITE && *request->path && request->path[strlen(request->path) - 1] == '/')
        return fail_with(EISDIR);
    if (!fence_raise(job->setting, how & FENCE_CHANGE) ||
        !fence_locate(job->setting, request->actor.workdir, request->path, how, &job->spot) ||
        fchdir(job->spot.dir) < 0)
        return false;
    job->path = job->spot.name;
    if (!operations[type].needs_pin)
        return operations[type].run(job);
    struct stat status;
    auto_fd pin = fence_pin(job->spot.dir, job->spot.name, &status);
    if (pin < 0 || S_ISLNK(status.st_mode))
        return pin >= 0 && fail_with(ELOOP);
    FdPath pinned = fd_path(pin);
    job->path = pinned.text;
    bool done = operations[type].run(job);
    job->path = NULL;
    return done;
}

static void perform(Job *job, uint32_t type)
{
    Identity identity;
    job->path = job->request.path;
    if (!is_fenced(job) &&
        !identity_prepare(&identity, job->setting, job->request.actor, &job->reply))
        return;
    if (is_fenced(job) ? !run_fenced(job, type)
                       : !identity_assume(&identity) || !operations[type].run(job)) {
        if (is_fenced(job))
            fence_explain(job->setting, job->detail.message, sizeof job->detail.message);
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
    Job job = {setting, channel, .spot.dir = -1};
    if (frame->type < COUNT(operations) && operations[frame->type].run &&
        record_get((Reader){bytes.data, bytes.length}, file_request_members, &job.request))
        perform(&job, frame->type);
    else
        put_failure(&job.reply, ENOSYS, "the sandbox was started by an older Hutch; restart it");
    channel_send(channel, &job.reply);
    buffer_clear(&job.reply);
    spot_clear(&job.spot);
}
