#include "guest/grep.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest/fence.h"
#include "guest/identity.h"
#include "guest/lent.h"
#include "wire/fd.h"

#define DESCRIPTORS "/proc/self/fd/"

enum {
    BATCH_MAX = 512,
    NO_MATCH = 1, /* ripgrep's exit code */
};

typedef struct {
    int fd;
    FdPath path;
    char *name;
} Pinned;

typedef struct {
    const Setting *setting;
    Channel *channel;
    SearchRequest request;
    Lent ripgrep;
    int complaints;
    int status; /* as from wait(2), of the run that went worst */
    Buffer output;
    Pinned batch[BATCH_MAX];
    size_t count;
} Search;

static bool send_output(Search *search)
{
    Buffer *output = &search->output;
    bool sent = channel_send_frame(search->channel, MESSAGE_STDOUT, output->data, output->length);
    output->length = 0;
    return sent;
}

/* Puts a file's name in the place of its descriptor's. */
static void add_line(Search *search, const char *line, size_t length)
{
    size_t skipped = 0;
    if (search->count && !strncmp(line, DESCRIPTORS, strlen(DESCRIPTORS))) {
        char *end = NULL;
        long fd = strtol(line + strlen(DESCRIPTORS), &end, 10);
        for (const Pinned *file = search->batch; file < search->batch + search->count; file++)
            if (file->fd == fd)
                buffer_put(&search->output, file->name, strlen(file->name));
        skipped = (size_t)(end - line);
    }
    buffer_put(&search->output, line + skipped, length - skipped);
}

static bool finish(Search *search, FILE *output, pid_t pid)
{
    int status = 0;
    fclose(output);
    if (waitpid(pid, &status, 0) < 0)
        return false;
    if (status != 0 && status != W_EXITCODE(NO_MATCH, 0) && !WIFSIGNALED(search->status))
        search->status = status;
    return true;
}

/* `selecting` and `paths` are its further arguments. */
static bool match(Search *search, char *const *selecting, char *const *paths)
{
    char *const *lists[] = {search->request.matching, selecting, paths, NULL};
    pid_t pid = 0;
    FILE *output = lent_start(&search->ripgrep, lists, search->complaints, &pid);
    if (!output)
        return false;
    auto_free char *line = NULL;
    size_t room = 0;
    for (ssize_t length; (length = getline(&line, &room, output)) > 0;) {
        add_line(search, line, (size_t)length);
        if (search->output.length >= CHUNK_SIZE && !send_output(search))
            _exit(EXIT_SUCCESS);
    }
    return finish(search, output, pid) && send_output(search);
}

/* With no file it searches its empty stdin, so that a bad pattern is still told of. */
static bool match_batch(Search *search)
{
    char *paths[BATCH_MAX + 1] = {"-"};
    for (size_t i = 0; i < search->count; i++)
        paths[i] = search->batch[i].path.text;
    bool matched = match(search, (char *[]){NULL}, paths);
    for (; search->count; search->count--) {
        close(search->batch[search->count - 1].fd);
        free(search->batch[search->count - 1].name);
    }
    return matched;
}

/* `name` starts at the request's folder. Fails for a file that the fence does not admit. */
static bool add_to_batch(Search *search, const char *name)
{
    auto_spot spot = {-1};
    struct stat status;
    if (!fence_locate(search->setting, search->request.folder, name, FENCE_FOLLOW, &spot))
        return false;
    auto_fd fd = fence_pin(spot.dir, spot.name, &status);
    if (fd < 0 || (!S_ISREG(status.st_mode) && !fail_with(EINVAL)) || fcntl(fd, F_SETFD, 0) < 0)
        return false;
    Pinned file = {fd, fd_path(fd), strdup(name)};
    if (file.name) {
        search->batch[search->count++] = file;
        fd_steal(&fd);
    }
    return file.name != NULL;
}

/* ripgrep only proposes names here. It reads no ignore file, as one could be a hard link. */
static bool add_folder(Search *search)
{
    auto_spot spot = {-1};
    if (!fence_locate(search->setting, "/", search->request.folder, FENCE_FOLLOW, &spot))
        return false;
    auto_fd folder = openat(spot.dir, spot.name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || fchdir(folder) < 0)
        return false;
    char *const *lists[] = {search->request.selecting,
                            (char *[]){"--files", "--null", "--no-ignore", ".", NULL}, NULL};
    pid_t pid = 0;
    FILE *names = lent_start(&search->ripgrep, lists, search->complaints, &pid);
    if (!names)
        return false;
    auto_free char *name = NULL;
    size_t room = 0;
    bool going = true;
    while (going && getdelim(&name, &room, '\0', names) > 0)
        going = !add_to_batch(search, name) || search->count < BATCH_MAX || match_batch(search);
    return finish(search, names, pid) && going;
}

static bool search_fenced(Search *search)
{
    const char *target = search->request.target;
    return fence_raise(search->setting, false) &&
           (strcmp(target, ".") == 0 ? add_folder(search) : add_to_batch(search, target)) &&
           match_batch(search);
}

static bool search_freely(Search *search, Buffer *failure)
{
    const SearchRequest *request = &search->request;
    Identity identity;
    return identity_prepare(&identity, search->setting, request->actor, failure) &&
           identity_assume(&identity) && chdir(request->folder) == 0 &&
           match(search, request->selecting, (char *[]){(char *)request->target, NULL});
}

static void perform(Search *search, Buffer *reply)
{
    char text[PATH_MAX] = "";
    if (lent_receive(&search->ripgrep, search->channel, search->request.files) &&
        (search->setting->fence_size ? search_fenced(search) : search_freely(search, reply))) {
        ssize_t length = pread(search->complaints, text, sizeof text, 0);
        frame_put(reply, MESSAGE_STDERR, text, (size_t)MAX(length, 0));
        record_put(reply, MESSAGE_EXITED, process_report_members,
                   &(ProcessReport){.flags = PROCESS_ENDED, .status = (uint32_t)search->status});
    } else if (!reply->length) {
        if (search->setting->fence_size)
            fence_explain(search->setting, text, sizeof text);
        put_failure(reply, errno, "cannot search: %s", *text ? text : strerror(errno));
    }
}

void serve_search(const Setting *setting, Channel *channel, const Frame *frame)
{
    /* The request must outlast the frames that follow it. */
    auto_buffer bytes = {0};
    auto_buffer reply = {0};
    buffer_put(&bytes, frame->payload.data, frame->payload.left);
    auto_fd complaints = memfd_create("complaints", MFD_CLOEXEC);
    Search search = {setting, channel, .complaints = complaints};
    if (complaints >= 0 &&
        record_get((Reader){bytes.data, bytes.length}, search_request_members, &search.request)) {
        alarm(search.request.seconds);
        perform(&search, &reply);
    } else {
        put_failure(&reply, errno, "cannot take the search: %s", strerror(errno));
    }
    channel_send(channel, &reply);
    buffer_clear(&search.output);
    free(search.request.selecting);
    free(search.request.matching);
}
