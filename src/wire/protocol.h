/* What hutchd and hutch-guest say to each other. A connection carries one request.
 *
 *   EXEC, ATTACH       STARTED, then STDOUT and STDERR, then EXITED. DATA and END feed stdin.
 *   SIGNAL, RESIZE     OK
 *   FREEZE             OK
 *   PROCESSES          PROCESS for each, then END
 *   READ, PACK         OK, then DATA, then END
 *   WRITE, UNPACK      DATA and END follow the request; OK
 *   STAT               ENTRY
 *   LIST               ENTRY for each, then END
 *   REMOVE, MKDIR      OK
 *   SEARCH             DATA and END follow for each lent file; STDOUT and STDERR, then EXITED
 *   CONNECT            OK, and from then on the port's own bytes
 *
 * FAILED may take the place of any answer. */
#pragma once

#include "wire/record.h"

#define GUEST_HOSTNAME "hutch"
#define GUEST_FOLDER "/.hutch"
#define GUEST_PROGRAM GUEST_FOLDER "/guest"
#define GUEST_RUN_FOLDER GUEST_FOLDER "/run"
#define GUEST_DRIVER_FOLDER GUEST_FOLDER "/gpu"

enum {
    GUEST_LISTENER_FD = 3
};

/* A running sandbox may be older than the hutchd that adopts it: add numbers, never change one. */
typedef enum {
    REQUEST_EXEC = 1,  /* ExecRequest */
    REQUEST_ATTACH,    /* ProcessRequest: `first` is whether to follow, `second` an AttachFrom */
    REQUEST_SIGNAL,    /* ProcessRequest: `first` is the signal */
    REQUEST_RESIZE,    /* ProcessRequest: rows and columns */
    REQUEST_PROCESSES, /* ProcessRequest: an empty `process` asks for all */
    REQUEST_FREEZE,  /* ProcessRequest: `first` is whether to stop all processes or continue them */
    REQUEST_CONNECT, /* ProcessRequest: `first` is the port */
    REQUEST_READ,    /* these take a FileRequest */
    REQUEST_WRITE,
    REQUEST_STAT,
    REQUEST_LIST,
    REQUEST_REMOVE,
    REQUEST_MKDIR,
    REQUEST_PACK,
    REQUEST_UNPACK,
    REQUEST_SEARCH, /* SearchRequest */

    MESSAGE_OK = 100,
    MESSAGE_FAILED, /* Failure */
    MESSAGE_DATA,
    MESSAGE_END,
    MESSAGE_STARTED, /* ProcessReport */
    MESSAGE_STDOUT,
    MESSAGE_STDERR,
    MESSAGE_EXITED,  /* ProcessReport */
    MESSAGE_PROCESS, /* ProcessReport */
    MESSAGE_ENTRY,   /* FileEntry */
} MessageType;

/* Who acts, and where relative paths start. */
typedef struct {
    const char *user;    /* NAME, UID, NAME:GROUP or UID:GID; empty for root */
    const char *workdir; /* made if it is missing */
} Actor;

enum {
    EXEC_BACKGROUND = 1 << 0,
    EXEC_STDIN = 1 << 1,
    EXEC_PTY = 1 << 2,
    EXEC_LOGIN = 1 << 3, /* for the user's own shell, which an empty argv asks for */
    EXEC_RESTART_ON_FAILURE = 1 << 4,
    EXEC_RESTART_ON_SUCCESS = 1 << 5,

    /* A report adds these. */
    PROCESS_ENDED = 1 << 16,
    PROCESS_TIMED_OUT = 1 << 17,
    PROCESS_KILLED = 1 << 18,     /* on request */
    PROCESS_OOM_KILLED = 1 << 19, /* by the guest's own watchdog */
};

typedef struct {
    Actor actor;
    uint32_t flags;
    char **argv;
    char **env;
    const char *cwd;
    const char *service;
    uint64_t timeout; /* milliseconds; 0 for none */
    uint32_t rows, cols;
    uint64_t oom_kills; /* the host's count so far, which every report gives back */
} ExecRequest;

/* Where the output starts. An older guest takes each for ATTACH_KEPT. */
typedef enum {
    ATTACH_KEPT,
    ATTACH_UNREAD, /* after what the last such request got, of those that did not follow */
    ATTACH_NEW,
} AttachFrom;

typedef struct {
    const char *process; /* an id, or a service's name */
    uint32_t first, second;
} ProcessRequest;

typedef struct {
    uint32_t id, pid, flags, restarts;
    uint32_t status;   /* as from wait(2) */
    uint64_t duration; /* milliseconds */
    uint64_t oom_kills;
    const char *service;
    char **argv;
} ProcessReport;

enum {
    FILE_APPEND = 1 << 0,
    FILE_SET_MODE = 1 << 1,
    FILE_FOLLOW = 1 << 2,
    FILE_RECURSIVE = 1 << 3,
    FILE_LAYER = 1 << 4, /* the archive is an image's layer */
};

typedef struct {
    Actor actor;
    const char *path;
    const char *as; /* the name of an archive's top entry */
    uint32_t flags, mode;
    uint64_t offset, length;
} FileRequest;

typedef struct {
    Actor actor;
    const char *folder; /* absolute; ripgrep starts there */
    const char *target; /* "." or a file, and never with a dash in front */
    char **selecting;   /* ripgrep's options that choose the files of a folder */
    char **matching;    /* and those that search them */
    uint32_t files;     /* how many follow: ripgrep, and then any loader and libraries */
    uint32_t seconds;   /* after which the guest gives up */
} SearchRequest;

typedef struct {
    const char *name;
    const char *target;
    uint32_t mode, uid, gid;
    uint64_t size;
    uint64_t modified; /* signed microseconds */
} FileEntry;

typedef struct {
    uint32_t number; /* an errno */
    const char *message;
} Failure;

/* For record_put() and record_get(). */
extern const Member exec_request_members[];
extern const Member process_request_members[];
extern const Member process_report_members[];
extern const Member file_request_members[];
extern const Member search_request_members[];
extern const Member file_entry_members[];
extern const Member failure_members[];

/* Appends a FAILED frame. */
__attribute__((format(printf, 3, 4))) void put_failure(Buffer *frames, int number,
                                                       const char *format, ...);
