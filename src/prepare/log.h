/* What a step printed, kept in the home's logs/builds. The newest hundred logs stay. */
#pragma once

#include "base/error.h"
#include "base/progress.h"

typedef struct BuildLog BuildLog;

BuildLog *build_log_open(const char *home, Progress audience, GError **error);
void build_log_close(BuildLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BuildLog, build_log_close)

/* Writes to the log, and tells the audience. */
Progress build_log_progress(BuildLog *log);

/* Logs the error, and adds to it where the log is. Returns false. */
bool build_log_fail(BuildLog *log, GError **error);
