#include "session/creation.h"

#include "base/text.h"
#include "sandbox/grant.h"

static bool is_built_in(Preparer *preparer, const char *name)
{
    json_auto_t *templates = prepare_list(preparer, NULL);
    for (size_t i = 0; i < json_array_size(templates); i++)
        if (g_strcmp0(json_get_string(json_array_get(templates, i), "name"), name) == 0)
            return true;
    return false;
}

static bool take_template(Session *session, const char *name, GError **error)
{
    if (!name)
        return true;
    if (!is_built_in(session->sessions->preparer, name))
        return fail(error, ERROR_NOT_FOUND, "there is no built-in template \"%.200s\"", name);
    g_autoptr(Template) template =
        prepare_template(session->sessions->preparer, &(Recipe){(char *)name}, error);
    if (!template || (!session->caller->principal.by_operator &&
                      !grant_check_choice(session->config, template, error)))
        return false;
    text_replace(&session->options.recipe.template, name);
    session->options.prepare = false;
    return true;
}

Sandbox *session_create(Sessions *sessions, const Caller *caller, const Creation *creation,
                        Wait wait, GError **error)
{
    g_autoptr(Session) session = session_find(sessions, caller, error);
    if (!session)
        return NULL;
    if (!session->provider || !session->may_execute)
        return fail_null(error, ERROR_FORBIDDEN, "this user may not run code, nor make a sandbox");
    if (session->sandbox)
        return fail_null(error, ERROR_CONFLICT, "%s has a sandbox already: %s",
                         session->provider->one_per_user ? "on this provider, the user"
                                                         : "this session",
                         sandbox_id(session->sandbox));
    text_replace(&session->options.name, creation->name);
    return take_template(session, creation->template, error) && session_enter(session, wait, error)
               ? sandbox_ref(session->sandbox)
               : NULL;
}
