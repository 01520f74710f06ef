#include "base/progress.h"

void progress_say(Progress progress, ProgressKind kind, const char *format, ...)
{
    if (!progress.emit)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    progress.emit(progress.context, kind, text);
}
