#include "tar/entry.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "wire/fd.h"

static int64_t sum_bytes(const char *bytes, size_t size, bool as_signed)
{
    int sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += as_signed ? (signed char)bytes[i] : (unsigned char)bytes[i];
    return sum;
}

int64_t header_checksum(const TarHeader *header, bool as_signed)
{
    return sum_bytes(header->bytes, TAR_BLOCK, as_signed) -
           sum_bytes(header->checksum, sizeof header->checksum, as_signed) +
           ' ' * (int64_t)sizeof header->checksum;
}

size_t padding_after(uint64_t size)
{
    return -size % TAR_BLOCK;
}

bool tar_refuse(TarFailure *failure, int number, const char *reason)
{
    snprintf(failure->message, sizeof failure->message, "%s", reason);
    return fail_with(number);
}

bool tar_refuse_long_name(TarFailure *failure)
{
    return tar_refuse(failure, ENAMETOOLONG, "a path in an archive may have at most 4095 bytes");
}

bool tar_explain(TarFailure *failure, const char *verb, const char *name)
{
    int number = errno;
    char reason[200];
    snprintf(reason, sizeof reason, "%.199s",
             *failure->message ? failure->message : strerror(number));
    const char *quote = *name ? "\"" : "";
    snprintf(failure->message, sizeof failure->message, "cannot %s %s%.*s%s: %s", verb, quote,
             PATH_MAX, *name ? name : "the archive", quote, reason);
    return fail_with(number);
}
