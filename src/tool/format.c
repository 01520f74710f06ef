#include "tool/format.h"

#define MAGIC(bytes) bytes, sizeof(bytes) - 1
#define ZIP "PK\3\4"
#define OFFICE "application/vnd.openxmlformats-officedocument."
#define UNPACK "unpack it first"

/* The first that matches counts. In `magic`, "?" stands for any byte. */
static const struct {
    const char *magic;
    size_t size;
    FileFormat format;
    const char *suffix;
} signatures[] = {
    {MAGIC("\x89PNG\r\n"), {"a PNG image", "image/png", "image"}},
    {MAGIC("\xff\xd8\xff"), {"a JPEG image", "image/jpeg", "image"}},
    {MAGIC("GIF8?a"), {"a GIF image", "image/gif", "image"}},
    {MAGIC("RIFF????WEBP"), {"a WebP image", "image/webp", "image"}},
    {MAGIC("BM????\0\0\0\0"), {"a BMP image", "image/bmp", "image"}},
    {MAGIC("II*\0"), {"a TIFF image", "image/tiff", "image"}},
    {MAGIC("MM\0*"), {"a TIFF image", "image/tiff", "image"}},
    {MAGIC("\0\0\1\0?\0"), {"an icon", "image/vnd.microsoft.icon", "image"}},
    {MAGIC("\0???ftypavif"), {"an AVIF image", "image/avif", NULL, "convert it to JPEG"}},
    {MAGIC("\0???ftyphei"), {"a HEIC image", "image/heic", NULL, "convert it to JPEG"}},
    {MAGIC("%PDF-?."), {"a PDF", "application/pdf", "pdf"}},
    {MAGIC(ZIP), {"a workbook", OFFICE "spreadsheetml.sheet", "office"}, ".xlsx"},
    {MAGIC(ZIP), {"a Word document", OFFICE "wordprocessingml.document", "office"}, ".docx"},
    {MAGIC(ZIP), {"a zip archive", "application/zip", NULL, UNPACK}, ".zip"},
    {MAGIC(ZIP), {"a zip archive", "application/zip", "office"}},
    {MAGIC("\xd0\xcf\x11\xe0"),
     {"an Office file with a password, or in an old format (xls, doc, ppt)",
      "application/x-ole-storage", NULL, "have it saved as xlsx, docx or PDF, with no password"}},
    {MAGIC("\x1f\x8b"), {"a gzip archive", "application/gzip", NULL, UNPACK}},
    {MAGIC("7z\xbc\xaf"), {"a 7z archive", "application/x-7z-compressed", NULL, UNPACK}},
    {MAGIC("Rar!\x1a"), {"a RAR archive", "application/vnd.rar", NULL, UNPACK}},
    {MAGIC("\177ELF"), {"a compiled program", "application/x-executable"}},
    {MAGIC("SQLite format 3\0"), {"an SQLite database", "application/vnd.sqlite3"}},
};

/* Of two that are as common, the first wins: commas also stand in numbers and in prose. */
static const struct {
    char character;
    const char *name;
} separators[] = {{'\t', "tabs"}, {';', "semicolons"}, {'|', "vertical bars"}, {',', "commas"}};

static bool has_suffix(const char *path, const char *suffix)
{
    return g_ascii_strcasecmp(strrchr(path, '.') ?: "", suffix) == 0;
}

static bool starts_with(const char *start, size_t size, const char *magic, size_t magic_size)
{
    size_t same = 0;
    while (same < MIN(size, magic_size) && (magic[same] == '?' || magic[same] == start[same]))
        same++;
    return same == magic_size;
}

const FileFormat *file_format_of(const char *path, const void *start, size_t size)
{
    for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++)
        if (starts_with(start, size, signatures[i].magic, signatures[i].size) &&
            (!signatures[i].suffix || has_suffix(path, signatures[i].suffix)))
            return &signatures[i].format;
    return NULL;
}

/* How many rows have `separator` outside quotes. */
static size_t rows_with(char separator, const char *text, size_t size)
{
    size_t rows = 0;
    bool quoted = false;
    bool counted = false;
    for (size_t i = 0; i < size; i++) {
        quoted ^= text[i] == '"';
        if (quoted)
            continue;
        rows += text[i] == separator && !counted;
        counted = text[i] == separator || (counted && text[i] != '\n' && text[i] != '\r');
    }
    return rows;
}

const char *separator_of(const char *path, const char *text, size_t size)
{
    if (!has_suffix(path, ".csv") && !has_suffix(path, ".tsv"))
        return NULL;
    if (starts_with(text, size, MAGIC("sep=?")))
        size = strlen("sep=?");
    const char *name = NULL;
    size_t most = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(separators); i++) {
        size_t rows = rows_with(separators[i].character, text, size);
        if (rows > most) {
            most = rows;
            name = separators[i].name;
        }
    }
    return name;
}
