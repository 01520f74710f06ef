#include "tar/pax.h"

#include <errno.h>
#include <string.h>

#include "wire/fd.h"

typedef struct {
    const char *text;
    size_t length;
    TarFailure *failure;
} Value;

static bool refuse_damaged(TarFailure *failure)
{
    return tar_refuse(failure, EBADMSG, "a pax header is damaged");
}

bool pax_parse_decimal(const char *text, size_t length, int64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < length; i++)
        if (text[i] < '0' || text[i] > '9' || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, text[i] - '0', value))
            return false;
    return length > 0;
}

bool pax_set_name(char *name, const char *text, size_t length, TarFailure *failure)
{
    if (length >= PATH_MAX)
        return tar_refuse_long_name(failure);
    if (memchr(text, '\0', length))
        return tar_refuse(failure, EBADMSG, "a path has a NUL byte in it");
    memcpy(name, text, length);
    name[length] = '\0';
    return true;
}

/* The length of what comes before the first `separator`, or of the whole. */
static size_t span(Value value, char separator)
{
    const char *end = memchr(value.text, separator, value.length);
    return end ? (size_t)(end - value.text) : value.length;
}

static Value after(Value value, size_t skipped)
{
    return (Value){value.text + skipped, value.length - skipped, value.failure};
}

static bool set_name(void *field, Value value)
{
    return pax_set_name(field, value.text, value.length, value.failure);
}

static bool set_number(void *field, Value value)
{
    return pax_parse_decimal(value.text, value.length, field) || refuse_damaged(value.failure);
}

static bool set_time(void *field, Value value)
{
    bool negative = *value.text == '-';
    value = after(value, negative);
    size_t whole = span(value, '.');
    int64_t seconds = 0;
    int64_t nanoseconds = 0;
    char fraction[] = "000000000";
    for (size_t i = 0; fraction[i] && whole + 1 + i < value.length; i++)
        fraction[i] = value.text[whole + 1 + i];
    if (!pax_parse_decimal(value.text, whole, &seconds) ||
        !pax_parse_decimal(fraction, sizeof fraction - 1, &nanoseconds))
        return refuse_damaged(value.failure);
    struct timespec *time = field;
    *time = (struct timespec){negative ? -seconds : seconds, nanoseconds};
    if (negative && nanoseconds > 0)
        *time = (struct timespec){-seconds - 1, 1000000000 - nanoseconds};
    return true;
}

static bool add_numbers(void *field, Value value)
{
    for (;;) {
        size_t length = span(value, ',');
        int64_t number = 0;
        if (!pax_parse_decimal(value.text, length, &number))
            return refuse_damaged(value.failure);
        buffer_put_u64(field, (uint64_t)number);
        if (length == value.length)
            return true;
        value = after(value, length + 1);
    }
}

static const struct {
    const char *key;
    bool (*set)(void *field, Value value);
    size_t offset;
} keys[] = {
    {"path", set_name, offsetof(TarEntry, name)},
    {"linkpath", set_name, offsetof(TarEntry, target)},
    {"uid", set_number, offsetof(TarEntry, uid)},
    {"gid", set_number, offsetof(TarEntry, gid)},
    {"size", set_number, offsetof(TarEntry, size)},
    {"mtime", set_time, offsetof(TarEntry, mtime)},
    {"GNU.sparse.name", set_name, offsetof(TarEntry, sparse_name)},
    {"GNU.sparse.size", set_number, offsetof(TarEntry, full_size)},
    {"GNU.sparse.realsize", set_number, offsetof(TarEntry, full_size)},
    {"GNU.sparse.major", set_number, offsetof(TarEntry, sparse_version)},
    {"GNU.sparse.offset", add_numbers, offsetof(TarEntry, extents)},
    {"GNU.sparse.numbytes", add_numbers, offsetof(TarEntry, extents)},
    {"GNU.sparse.map", add_numbers, offsetof(TarEntry, extents)},
};

static bool add_xattr(TarEntry *entry, Value name, Value value)
{
    char text[PATH_MAX];
    if (!set_name(text, name))
        return false;
    buffer_put_string(&entry->xattrs, text);
    buffer_put_u32(&entry->xattrs, (uint32_t)value.length);
    buffer_put(&entry->xattrs, value.text, value.length);
    return true;
}

static bool apply_record(TarEntry *entry, Value record)
{
    static const char xattr[] = "SCHILY.xattr.";
    Value key = {record.text, span(record, '='), record.failure};
    if (key.length == record.length)
        return refuse_damaged(record.failure);
    Value value = after(record, key.length + 1);
    if (key.length > strlen(xattr) && memcmp(key.text, xattr, strlen(xattr)) == 0)
        return add_xattr(entry, after(key, strlen(xattr)), value);
    for (size_t i = 0; i < COUNT(keys) && value.length > 0; i++)
        if (strlen(keys[i].key) == key.length && memcmp(keys[i].key, key.text, key.length) == 0)
            return keys[i].set((char *)entry + keys[i].offset, value);
    return true;
}

/* A record is "LENGTH key=value\n". */
bool pax_apply(const Buffer *records, TarEntry *entry, TarFailure *failure)
{
    Value rest = {(const char *)records->data, records->length, failure};
    while (rest.length > 0) {
        size_t digits = span(rest, ' ');
        int64_t length = 0;
        if (!pax_parse_decimal(rest.text, digits, &length) || (size_t)length > rest.length ||
            (size_t)length < digits + 2 || rest.text[length - 1] != '\n')
            return refuse_damaged(failure);
        Value record = {rest.text + digits + 1, (size_t)length - digits - 2, failure};
        if (!apply_record(entry, record))
            return false;
        rest = after(rest, (size_t)length);
    }
    return !entry->xattrs.failed && !entry->extents.failed;
}
