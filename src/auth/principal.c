#include "auth/principal.h"

#include <sys/socket.h>
#include <unistd.h>

bool principal_of_socket(int socket, Principal *principal, GError **error)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return fail_errno(error, "cannot tell who is calling");
    *principal = (Principal){peer.pid, peer.uid == 0 || peer.uid == geteuid()};
    return principal->by_operator ||
           fail(error, ERROR_FORBIDDEN, "this hutchd serves user %u, not user %u", geteuid(),
                peer.uid);
}

bool identity_check(const char *what, const char *id, GError **error)
{
    if (!*id || strlen(id) > USER_LENGTH_MAX)
        return fail(error, ERROR_INVALID, "a %s's id takes 1 to %d bytes", what, USER_LENGTH_MAX);
    bool printable = g_utf8_validate(id, -1, NULL);
    for (const char *at = id; printable && *at; at = g_utf8_next_char(at))
        printable = !g_unichar_iscntrl(g_utf8_get_char(at));
    return printable ||
           fail(error, ERROR_INVALID, "a %s's id must be UTF-8 with no control character", what);
}

bool principal_act_for(Principal *principal, const char *user, GError **error)
{
    if (!user)
        return true;
    if (!identity_check("user", user, error))
        return false;
    if (!principal_holds(principal, user))
        return fail(error, ERROR_FORBIDDEN, "the token of \"%s\" cannot act for \"%s\"",
                    principal->user, user);
    g_strlcpy(principal->user, user, sizeof principal->user);
    return true;
}

bool principal_is_operator(const Principal *principal)
{
    return principal->by_operator && !*principal->user;
}

const char *principal_user(const Principal *principal)
{
    return principal_is_operator(principal) ? NULL : principal->user;
}

bool principal_holds(const Principal *principal, const char *holder)
{
    return principal_is_operator(principal) || (holder && g_str_equal(holder, principal->user));
}

bool principal_is_admin(const Principal *principal, const Config *config)
{
    const char *const *admins = (const char *const *)config->computer_use.admins;
    if (!*principal->user)
        return principal->by_operator;
    return !config->computer_use.require_admin ||
           (admins && g_strv_contains(admins, principal->user));
}

bool principal_may_execute(const Principal *principal, const Config *config, bool on_host)
{
    return principal_is_admin(principal, config) ||
           (*principal->user && config->computer_use.members_execute && !on_host);
}
