#include "base/id.h"

#include <stdlib.h>

char *id_new(void)
{
    return g_strdup_printf("%08x%08x", arc4random(), arc4random());
}

char *digest_of(const char *first, ...)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    va_list rest;
    va_start(rest, first);
    for (const char *text = first; text; text = va_arg(rest, const char *))
        g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text) + 1);
    va_end(rest);
    return g_strdup(g_checksum_get_string(checksum));
}

bool name_check(const char *name, GError **error)
{
    if (!*name || strlen(name) > NAME_LENGTH_MAX)
        return fail(error, ERROR_INVALID, "a name takes 1 to %d bytes", NAME_LENGTH_MAX);
    if (*name == '-' || strspn(name, ".") == strlen(name))
        return fail(error, ERROR_INVALID, "the name \"%s\" would be taken for an option or a path",
                    name);
    for (const char *at = name; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (!g_unichar_isgraph(letter) || g_unichar_isspace(letter) || letter == '/' ||
            letter == ':')
            return fail(error, ERROR_INVALID,
                        "the name \"%s\" has a space, slash, colon or control character", name);
    }
    return true;
}
