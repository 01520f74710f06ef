/* Structs on the wire. One table says how a struct is both written and read, so the two agree. */
#pragma once

#include "wire/buffer.h"

typedef enum {
    MEMBER_END,
    MEMBER_U32, /* also an int or an enum */
    MEMBER_U64,
    MEMBER_STRING,
    MEMBER_STRV,
} MemberType;

typedef struct {
    MemberType type;
    size_t offset;
} Member;

#define MEMBER(Type, name, type)                                                                   \
    {                                                                                              \
        MEMBER_##type, offsetof(Type, name)                                                        \
    }

/* Appends `record` as one frame. */
void record_put(Buffer *frames, uint32_t type, const Member *members, const void *record);

/* Strings are borrowed from the payload. Lists are released with free(), also after a failure. */
bool record_get(Reader payload, const Member *members, void *record);
