#include "wire/protocol.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

const Member exec_request_members[] = {
    MEMBER(ExecRequest, actor.user, STRING), MEMBER(ExecRequest, actor.workdir, STRING),
    MEMBER(ExecRequest, flags, U32),         MEMBER(ExecRequest, argv, STRV),
    MEMBER(ExecRequest, env, STRV),          MEMBER(ExecRequest, cwd, STRING),
    MEMBER(ExecRequest, service, STRING),    MEMBER(ExecRequest, timeout, U64),
    MEMBER(ExecRequest, rows, U32),          MEMBER(ExecRequest, cols, U32),
    MEMBER(ExecRequest, oom_kills, U64),     {0},
};

const Member process_request_members[] = {
    MEMBER(ProcessRequest, process, STRING),
    MEMBER(ProcessRequest, first, U32),
    MEMBER(ProcessRequest, second, U32),
    {0},
};

const Member process_report_members[] = {
    MEMBER(ProcessReport, id, U32),        MEMBER(ProcessReport, pid, U32),
    MEMBER(ProcessReport, flags, U32),     MEMBER(ProcessReport, restarts, U32),
    MEMBER(ProcessReport, status, U32),    MEMBER(ProcessReport, duration, U64),
    MEMBER(ProcessReport, oom_kills, U64), MEMBER(ProcessReport, service, STRING),
    MEMBER(ProcessReport, argv, STRV),     {0},
};

const Member file_request_members[] = {
    MEMBER(FileRequest, actor.user, STRING),
    MEMBER(FileRequest, actor.workdir, STRING),
    MEMBER(FileRequest, path, STRING),
    MEMBER(FileRequest, as, STRING),
    MEMBER(FileRequest, flags, U32),
    MEMBER(FileRequest, mode, U32),
    MEMBER(FileRequest, offset, U64),
    MEMBER(FileRequest, length, U64),
    {0},
};

const Member search_request_members[] = {
    MEMBER(SearchRequest, actor.user, STRING),
    MEMBER(SearchRequest, actor.workdir, STRING),
    MEMBER(SearchRequest, folder, STRING),
    MEMBER(SearchRequest, target, STRING),
    MEMBER(SearchRequest, selecting, STRV),
    MEMBER(SearchRequest, matching, STRV),
    MEMBER(SearchRequest, files, U32),
    MEMBER(SearchRequest, seconds, U32),
    {0},
};

const Member file_entry_members[] = {
    MEMBER(FileEntry, name, STRING),  MEMBER(FileEntry, target, STRING),
    MEMBER(FileEntry, mode, U32),     MEMBER(FileEntry, uid, U32),
    MEMBER(FileEntry, gid, U32),      MEMBER(FileEntry, size, U64),
    MEMBER(FileEntry, modified, U64), {0},
};

const Member failure_members[] = {
    MEMBER(Failure, number, U32),
    MEMBER(Failure, message, STRING),
    {0},
};

void put_failure(Buffer *frames, int number, const char *format, ...)
{
    char message[PATH_MAX + 512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    record_put(frames, MESSAGE_FAILED, failure_members, &(Failure){(uint32_t)number, message});
}
