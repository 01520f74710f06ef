#include "base/units.h"

typedef struct {
    const char *names; /* each between spaces */
    double scale;
} Unit;

static const Unit size_units[] = {
    {" b byte bytes ", 1},  {" k ki kib ", 0x1p10},
    {" m mi mib ", 0x1p20}, {" g gi gib ", 0x1p30},
    {" t ti tib ", 0x1p40}, {" kb ", 1e3},
    {" mb ", 1e6},          {" gb ", 1e9},
    {" tb ", 1e12},         {NULL},
};

static const Unit duration_units[] = {
    {" s sec secs second seconds ", 1e3},
    {" ms ", 1},
    {" m min mins minute minutes ", 60e3},
    {" h hr hrs hour hours ", 3600e3},
    {" d day days ", 86400e3},
    {NULL},
};

static const double largest_quantity = 0x1p53;

static const char *skip_spaces(const char *text)
{
    while (g_unichar_isspace(g_utf8_get_char_validated(text, -1)))
        text = g_utf8_next_char(text);
    return text;
}

/* Reads one number and its unit from `*text`. With no unit written, `bare` is the scale. */
static bool take_quantity(const char **text, const Unit *units, double bare, double *value)
{
    g_autofree char *digits = g_strndup(*text, strspn(*text, "0123456789."));
    char *end = NULL;
    double number = g_ascii_strtod(digits, &end);
    if (end == digits || *end)
        return false;
    const char *unit = skip_spaces(*text + strlen(digits));
    int length = (int)strspn(unit, G_CSET_a_2_z);
    g_autofree char *name = g_strdup_printf(" %.*s ", length, unit);
    while (units->names && !strstr(units->names, name))
        units++;
    double scale = length == 0 ? bare : units->scale;
    *text = skip_spaces(unit + length);
    *value = number * scale;
    return scale > 0;
}

bool parse_size(const char *text, uint64_t *bytes, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    const char *rest = skip_spaces(lower);
    double value = 0;
    if (!take_quantity(&rest, size_units, 1, &value) || *rest)
        return fail(error, ERROR_INVALID,
                    "\"%s\" is not a size; write one like 512MiB, 1.5GiB or 8g", text);
    if (value > largest_quantity)
        return fail(error, ERROR_INVALID, "\"%s\" is too large a size", text);
    *bytes = (uint64_t)value;
    return true;
}

bool parse_duration(const char *text, int64_t *ms, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    const char *rest = skip_spaces(lower);
    /* Only a number on its own means seconds: "1h30" could mean either of two things. */
    double bare = *skip_spaces(rest + strspn(rest, "0123456789.")) ? 0 : 1e3;
    double total = 0;
    do {
        double part = 0;
        if (!take_quantity(&rest, duration_units, bare, &part))
            return fail(error, ERROR_INVALID,
                        "\"%s\" is not a duration; write one like 30s, 5m or 1h30m", text);
        total += part;
    } while (*rest);
    if (total > largest_quantity)
        return fail(error, ERROR_INVALID, "\"%s\" is too long a duration", text);
    *ms = (int64_t)(total + 0.999);
    return true;
}

char *format_size(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < G_N_ELEMENTS(names); unit++)
        value /= 1024;
    return g_strdup_printf("%.*f %s", value != (double)(uint64_t)value, value, names[unit]);
}

char *format_duration(int64_t ms)
{
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}};
    for (size_t i = 0; i + 1 < G_N_ELEMENTS(units); i++) {
        if (ms < units[i].ms)
            continue;
        GString *text = g_string_new(NULL);
        g_string_printf(text, "%" G_GINT64_FORMAT "%s", ms / units[i].ms, units[i].name);
        int64_t smaller = ms % units[i].ms / units[i + 1].ms;
        if (smaller > 0)
            g_string_append_printf(text, "%" G_GINT64_FORMAT "%s", smaller, units[i + 1].name);
        return g_string_free(text, false);
    }
    return g_strdup_printf("%.3gs", (double)ms / 1000);
}
