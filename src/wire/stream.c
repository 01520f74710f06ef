#include "wire/stream.h"

ssize_t source_fill(Source source, void *data, size_t size)
{
    size_t done = 0;
    for (ssize_t got = 1; got > 0 && done < size; done += (size_t)got)
        if ((got = source.read(source.context, (char *)data + done, size - done)) < 0)
            return -1;
    return (ssize_t)done;
}
