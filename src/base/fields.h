/* Reads a JSON object into a struct, by a table. Requests, settings and templates all come in this
 * way, so they refuse the same mistakes in the same words.
 *
 * A null stands for an absent key, and leaves the member as it was. What a reader stores belongs to
 * the struct, also after a failure. Failures are ERROR_INVALID, and start with the key. */
#pragma once

#include "base/json.h"

enum {
    ENVIRONMENT_MAX = 4096
};

typedef struct Field Field;
typedef bool FieldReader(const Field *field, json_t *value, void *member, GError **error);

struct Field {
    const char *name; /* NULL ends a table */
    FieldReader *read;
    size_t offset;
    bool required;
    double min, max;            /* for numbers, sizes and durations; a `max` of 0 is no bound */
    const char *const *choices; /* for read_choice() */
    const Field *fields;        /* for read_struct() */
    const char *help;           /* its description in a JSON Schema */
    json_t *(*schema)(void);    /* for a reader that is not in this file */
    FieldReader *stores_as;     /* the same: the one here whose type its member has */
};

#define FIELD(Type, member, reader, ...)                                                           \
    {                                                                                              \
#member, reader, offsetof(Type, member), __VA_ARGS__                                       \
    }
#define FIELD_AS(key, Type, member, reader, ...)                                                   \
    {                                                                                              \
        key, reader, offsetof(Type, member), __VA_ARGS__                                           \
    }

/* A Field's `stores_as`, for a member that may be a string or a list of them. */
#define STORES_AS(Type, member)                                                                    \
    _Generic(((Type *)0)->member, char * : read_string, char ** : read_strings, default : NULL)

bool fields_read(const Field *fields, json_t *object, void *target, GError **error);

/* The same for another program's object, whose other keys are passed over. */
bool fields_read_known(const Field *fields, json_t *object, void *target, GError **error);

/* The two halves of fields_read(), for a caller that must know which key failed. */
bool fields_read_key(const Field *fields, const char *key, json_t *value, void *target,
                     GError **error);
bool fields_check_required(const Field *fields, const json_t *object, GError **error);

/* Releases what the readers of this file have stored, and those with a `stores_as`. */
void fields_clear(const Field *fields, void *target);

/* Fails with "expected WHAT, not a number" or the like. */
bool fail_type(const char *what, const json_t *value, GError **error);

FieldReader read_bool;        /* bool */
FieldReader read_integer;     /* int64_t */
FieldReader read_number;      /* double */
FieldReader read_size;        /* uint64_t, from bytes or text such as "8GiB" */
FieldReader read_duration;    /* int64_t milliseconds, from seconds or text such as "1h30m" */
FieldReader read_string;      /* char *, with no NUL in it */
FieldReader read_bytes;       /* GBytes *, from a string that may have NULs */
FieldReader read_strings;     /* char ** */
FieldReader read_environment; /* char ** of "NAME=value", from an object; adds to what is there */
FieldReader read_choice;      /* an enum, from one of `choices` */
FieldReader read_struct;      /* a struct in place, by `fields` */
FieldReader read_json;        /* json_t *, a new reference */
