#include "auth/secret.h"

#include <nettle/memops.h>
#include <stdlib.h>

#include "auth/principal.h"
#include "base/id.h"

#define PREFIX "hutch_"
#define HEX "0123456789abcdef"

enum {
    ID_AT = sizeof PREFIX - 1,
    RANDOM_AT = ID_AT + TOKEN_ID_LENGTH + 1,
    RANDOM_LENGTH = 64,
};

char *secret_new(const char *id)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, PREFIX "%s_", id);
    while (text->len < RANDOM_AT + RANDOM_LENGTH)
        g_string_append_printf(text, "%08x", arc4random());
    return g_string_free(text, false);
}

static bool starts_as_token(const char *text)
{
    return strncmp(text, PREFIX, ID_AT) == 0 && strspn(text + ID_AT, HEX) == TOKEN_ID_LENGTH &&
           text[RANDOM_AT - 1] == '_';
}

char *secret_id(const char *text)
{
    return starts_as_token(text) ? g_strndup(text + ID_AT, TOKEN_ID_LENGTH) : NULL;
}

char *secret_digest(const char *text)
{
    return digest_of(text, NULL);
}

bool secret_matches(const char *text, const char *digest)
{
    g_autofree char *own = secret_digest(text);
    return strlen(own) == strlen(digest) && memeql_sec(own, digest, strlen(own));
}

void secret_strike_out(char *text)
{
    for (; (text = strstr(text, PREFIX)); text++)
        if (starts_as_token(text))
            memset(text + RANDOM_AT, '*', strspn(text + RANDOM_AT, HEX));
}
