#include "provider/provider.h"

bool provider_check_user(const Provider *provider, const char *user, GError **error)
{
    static const char *const root[] = {"root", "0", "root:root", "0:0", NULL};
    if (!*user)
        return fail(error, ERROR_INVALID, "the user is empty; name one, or leave it out");
    return provider->has_users || g_strv_contains(root, user) ||
           fail(error, ERROR_UNSUPPORTED,
                "cannot act as \"%s\": with no subordinate ids, a sandbox has no user but root; "
                "`hutch doctor` says how to get some",
                user);
}
