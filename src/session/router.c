#include "session/router.h"

bool route_session(Session *session, GError **error)
{
    const Preparer *preparer = session->sessions->preparer;
    Runtime runtime = session->config->computer_use.runtime;
    if (runtime == RUNTIME_NONE)
        return true;
    session->provider = runtime == RUNTIME_LOCAL && !session->options.provider
                            ? registry_provider(preparer->registry, "local", error)
                            : provider_for_options(preparer, &session->options, error);
    session->runner = g_strdup(session->options.runner);
    return session->provider != NULL;
}
