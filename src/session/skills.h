/* Skills: folders with a SKILL.md. Of two with one name, the home's own hides a plugin's, and that
 * hides one that a user wrote. */
#pragma once

#include "session/session.h"

/* Knows which sandboxes have the skills as they are now. Safe between threads. */
SkillWatch *skill_watch_new(const char *home, GError **error);
void skill_watch_free(SkillWatch *watch);

/* As the API shows them, each with the path at which the session finds its SKILL.md. */
json_t *skills_list(const Session *session);

/* The same for one, with its "text". */
json_t *skills_read(const Session *session, const char *name, GError **error);

/* Into the sandbox of a session that has been entered. A failure is logged and keeps no tool from
 * working, since the sandbox itself can cause one. */
void skills_sync(const Session *session, Wait wait);

/* Adds the skills that a user has to a survey of session/sync.h. */
bool skills_survey(const char *home, const char *user, json_t *survey, int inotify, GError **error);

/* For a path in a skill that the home's `skills` does not have, the same path among the user's own
 * skills; else NULL. `path` is canonical. */
char *skills_redirect(const char *home, const char *user, const char *path);
