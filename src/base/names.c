#include "base/names.h"

#include "base/id.h"

enum {
    FOLDER_NAME_MAX = 128,
    MARK_LENGTH = 24,
};

char *name_normalize(const char *id)
{
    GString *name = g_string_new(NULL);
    bool in_run = false;
    for (const char *at = id; *at && name->len < FOLDER_NAME_MAX; at++) {
        bool suits = g_ascii_isalnum(*at) || strchr("._-", *at);
        if (suits || !in_run)
            g_string_append_c(name, suits ? *at : '_');
        in_run = !suits;
    }
    if (strspn(name->str, ".") == name->len)
        g_string_assign(name, "_");
    return g_string_free(name, false);
}

char *name_mark(const char *name, const char *digest)
{
    return g_strdup_printf("%s+%.*s", name, MARK_LENGTH, digest);
}

char *name_of_user(const char *user)
{
    if (!user)
        return g_strdup("+operator");
    g_autofree char *name = name_normalize(user);
    g_autofree char *digest = digest_of(user, NULL);
    return g_str_equal(name, user) ? g_steal_pointer(&name) : name_mark(name, digest);
}
