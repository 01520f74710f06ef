/* What the files of this folder share. Each connection has a thread, and so has each command. */
#pragma once

#include "base/lock.h"
#include "provider/proxy/proxy.h"
#include "wire/channel.h"

enum {
    PATIENCE_MS = 30000, /* for an operation that moves little */
    TRANSFER_MS = 300000,
};

struct Proxy {
    const ProxyOperations *operations;
    void *backend;
    char *what;

    GMutex mutex;  /* guards the rest, and every Job */
    GCond changed; /* a thread has ended, or a follower has moved on */
    bool closing;
    GPtrArray *threads, *finished; /* of GThread */
    GHashTable *sockets;
    GPtrArray *jobs; /* the oldest first */
    uint32_t last_id;
};

/* One connection. */
typedef struct {
    Proxy *proxy;
    Channel channel;
    Wait wait; /* is cancelled by the hang-up */
    Buffer reply;
} Visit;

/* One command. Counted references. */
typedef struct {
    Proxy *proxy;
    ProcessReport report;
    Buffer request_bytes;
    ExecRequest request;
    char *cwd;
    Buffer input;

    const ProxyTasks *tasks; /* NULL where `run` does it */
    void *task;
    int64_t started_at;
    int signal;    /* that it is to be killed by, or 0 */
    int cancel[2]; /* hung up then */

    Buffer frames;        /* its output, and last EXITED or FAILED */
    uint64_t first;       /* the position of the first of them */
    GPtrArray *followers; /* of Follower */
} Job;

typedef struct {
    uint64_t position;
    int bell; /* an eventfd */
} Follower;

/* Answers a request by adding to `visit->reply`. */
typedef bool Answerer(Visit *visit, MessageType type, Reader request, GError **error);

/* proxy.c */
bool proxy_spawn(Proxy *proxy, void (*work)(void *data), void *data, GError **error);
void proxy_put_error(Buffer *frames, const GError *error);
bool proxy_fail_unsupported(const Proxy *proxy, const char *what, GError **error);
bool proxy_check_actor(const Proxy *proxy, Actor actor, GError **error);
char *proxy_resolve_path(const char *folder, const char *path);
bool visit_flush(Visit *visit, GError **error);

/* job.c. job_new() lists it, and job_launch() starts it. The last two need the lock. */
Job *job_new(Proxy *proxy, Reader request, GError **error);
bool job_launch(Job *job, const ProxyTasks *tasks, GError **error);
void job_abandon(Job *job);
Job *job_ref(Job *job);
void job_unref(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_unref)
void job_kill(Job *job, int signal);
void job_trim(Job *job);

/* commands.c */
Answerer proxy_answer_exec, proxy_answer_about_process;

/* files.c */
Answerer proxy_answer_about_file;

typedef struct {
    Visit *visit;
    const ProxyOperations *operations;
    void *backend;
    FileRequest request;
    char *path;
    Reader incoming; /* what is left of the last DATA */
    bool input_ended;
} Errand;

/* These two are a Source and a Sink of DATA, whose context is the Errand. */
ssize_t errand_receive(void *pointer, void *data, size_t size);
bool errand_send(void *errand, const void *data, size_t size);

/* The entry's strings are left out. */
bool errand_stat(const Errand *errand, const char *path, FileEntry *entry, GError **error);

GBytes *errand_read(const Errand *errand, const char *path, GError **error);

/* Makes the folder too, if that is missing. */
bool errand_write(const Errand *errand, const char *path, Reader data, int mode, GError **error);
Wait errand_wait(const Errand *errand);
bool proxy_fail_file_too_large(const Proxy *proxy, GError **error);

/* archive.c */
bool errand_pack(Errand *errand, GError **error);
bool errand_unpack(Errand *errand, GError **error);
