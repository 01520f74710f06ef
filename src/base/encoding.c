#include "base/encoding.h"

const Encoding *encoding_of(const void *data, size_t size)
{
    /* The mark of UTF-32LE starts with that of UTF-16LE. */
    static const Encoding encodings[] = {
        {"UTF-32LE", "\xff\xfe\0\0", 4}, {"UTF-32BE", "\0\0\xfe\xff", 4},
        {"UTF-16LE", "\xff\xfe", 2},     {"UTF-16BE", "\xfe\xff", 2},
        {"UTF-8", "\xef\xbb\xbf", 3},    {"UTF-8", "", 0},
    };
    const Encoding *encoding = encodings;
    while (encoding->mark_size &&
           (size < encoding->mark_size || memcmp(data, encoding->mark, encoding->mark_size) != 0))
        encoding++;
    return encoding;
}

GString *text_decode(const void *data, size_t size, const Encoding **encoding, GError **error)
{
    const Encoding *found = encoding_of(data, size);
    size_t length = 0;
    g_autofree char *text =
        g_convert(size ? (const char *)data + found->mark_size : "",
                  (gssize)(size - found->mark_size), "UTF-8", found->name, NULL, &length, NULL);
    if (encoding)
        *encoding = found;
    if (!text || !g_utf8_validate_len(text, length, NULL))
        return fail_null(error, ERROR_INVALID, "not valid %s text; save it as UTF-8", found->name);
    return g_string_new_len(text, (gssize)length);
}
