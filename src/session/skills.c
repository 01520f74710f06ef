#include "session/skills.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/lock.h"
#include "base/paths.h"
#include "config/metadata.h"
#include "session/folders.h"
#include "session/sync.h"
#include "wire/fd.h"

#define SKILL_FILE "SKILL.md"

enum {
    SKILLS_MAX = 1000,
    TEXT_SIZE_MAX = 256 << 10,
    DESCRIPTION_LENGTH_MAX = 1024,
    TRUST_MS = 10000, /* inotify sees neither another machine's changes, nor the sandbox's own */
    SYNC_PATIENCE_MS = 120000,
};

struct SkillWatch {
    GMutex mutex;
    int inotify;
    int64_t trusted_until;
    GHashTable *current; /* the ids of sandboxes, each to a Mark */
};

/* Whoever finds a sync in progress waits for it here. */
typedef struct {
    GMutex mutex;
    bool is_synced;
} Mark;

SkillWatch *skill_watch_new(const char *home, GError **error)
{
    static const char *const kinds[] = {SKILLS_FOLDER, AGENTS_FOLDER, PLUGINS_FOLDER,
                                        OWN_SKILLS_FOLDER};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *folder = g_build_filename(home, kinds[i], NULL);
        if (!folder_make(folder, error))
            return NULL;
    }
    SkillWatch *watch = g_new(SkillWatch, 1);
    *watch = (SkillWatch){
        .inotify = -1,
        .current = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_atomic_rc_box_release)};
    return watch;
}

void skill_watch_free(SkillWatch *watch)
{
    if (!watch)
        return;
    fd_close(&watch->inotify);
    g_hash_table_unref(watch->current);
    g_free(watch);
}

static void add_skills(json_t *skills, const char *folder, const char *source, int inotify)
{
    sync_watch(inotify, folder);
    g_auto(GStrv) names = list_folder(folder);
    for (char **name = names; *name && json_object_size(skills) < SKILLS_MAX; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        g_autofree char *file = g_build_filename(path, SKILL_FILE, NULL);
        sync_watch(inotify, path);
        if (!json_object_get(skills, *name) && g_file_test(file, G_FILE_TEST_IS_REGULAR))
            json_object_set_new(
                skills, *name,
                json_pack("{s:o, s:s}", "folder", json_string_nocheck(path), "source", source));
    }
}

static void watch_with_children(int inotify, const char *home, const char *kind)
{
    g_autofree char *folder = g_build_filename(home, kind, NULL);
    sync_watch(inotify, folder);
    g_auto(GStrv) names = list_folder(folder);
    for (char **name = names; *name; name++) {
        g_autofree char *child = g_build_filename(folder, *name, NULL);
        sync_watch(inotify, child);
    }
}

/* From each skill's name to {folder, source}. */
static json_t *find_skills(const char *home, const char *user, int inotify)
{
    json_t *skills = json_object();
    g_autofree char *shared = g_build_filename(home, SKILLS_FOLDER, NULL);
    add_skills(skills, shared, "home", inotify);
    g_auto(GStrv) of_plugins = folders_of_plugin_skills(home);
    for (char **folder = of_plugins; *folder; folder++)
        add_skills(skills, *folder, "plugin", inotify);
    g_autofree char *own = folder_of_user(home, OWN_SKILLS_FOLDER, user);
    add_skills(skills, own, "user", inotify);
    return skills;
}

static json_t *skills_of(const Session *session)
{
    return find_skills(session->sessions->preparer->store->home,
                       principal_user(&session->caller->principal), -1);
}

static GString *read_text(const json_t *skill, GError **error)
{
    g_autofree char *path = g_build_filename(json_get_string(skill, "folder"), SKILL_FILE, NULL);
    bool is_trusted = !g_str_equal(json_get_string(skill, "source"), "user");
    auto_fd file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | (is_trusted ? 0 : O_NOFOLLOW));
    g_autofree char *data = g_malloc(TEXT_SIZE_MAX + 1);
    ssize_t size = file >= 0 ? read(file, data, TEXT_SIZE_MAX + 1) : -1;
    if (size < 0)
        return fail_errno_null(error, "cannot read " SKILL_FILE);
    if (size > TEXT_SIZE_MAX)
        return fail_null(error, ERROR_TOO_LARGE,
                         SKILL_FILE " is over 256 KiB; move some of it to files beside it");
    GString *text = text_decode(data, (size_t)size, NULL, error);
    if (text) {
        g_string_replace(text, "\r\n", "\n", 0);
        g_strdelimit(text->str, "\r", '\n');
    }
    return text;
}

/* From the front matter. The line of dashes that opens it is YAML too, so lines keep their numbers.
 */
static char *read_description(const GString *text, GError **error)
{
    const char *start = text->str + strspn(text->str, " \t\r\n");
    const char *end = g_str_has_prefix(start, "---") ? strstr(start, "\n---") : NULL;
    if (!end)
        return fail_null(error, ERROR_INVALID,
                         SKILL_FILE " does not start with front matter between two lines of ---");
    json_auto_t *keys = metadata_parse(text->str, (size_t)(end - text->str), error);
    const char *description = json_get_string(keys, "description");
    if (!description)
        return keys ? fail_null(error, ERROR_INVALID, "the front matter has no description") : NULL;
    return g_strstrip(g_utf8_substring(
        description, 0, MIN(g_utf8_strlen(description, -1), DESCRIPTION_LENGTH_MAX)));
}

static json_t *describe(const Session *session, const char *name, const json_t *skill, bool whole)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(GString) text = read_text(skill, &problem);
    g_autofree char *description = text ? read_description(text, &problem) : NULL;
    g_autofree char *copy = session_skills_folder(session);
    g_autofree char *path =
        copy ? g_build_filename(copy, name, SKILL_FILE, NULL)
             : g_build_filename(json_get_string(skill, "folder"), SKILL_FILE, NULL);
    return json_pack("{s:s, s:s, s:O, s:o, s:o, s:o*}", "name", name, "description",
                     description ?: "", "source", json_object_get(skill, "source"), "path",
                     json_from_text(session->provider ? path : NULL), "problem",
                     json_from_text(problem ? problem->message : NULL), "text",
                     whole ? json_from_text(text ? text->str : NULL) : NULL);
}

json_t *skills_list(const Session *session)
{
    json_auto_t *skills = skills_of(session);
    json_t *list = json_array();
    const char *name;
    json_t *skill;
    json_object_foreach (skills, name, skill)
        json_array_append_new(list, describe(session, name, skill, false));
    return list;
}

json_t *skills_read(const Session *session, const char *name, GError **error)
{
    json_auto_t *skills = skills_of(session);
    const json_t *skill = json_object_get(skills, name);
    return skill ? describe(session, name, skill, true)
                 : fail_null(error, ERROR_NOT_FOUND, "there is no skill \"%s\"", name);
}

bool skills_survey(const char *home, const char *user, json_t *survey, int inotify, GError **error)
{
    if (inotify >= 0) {
        g_autofree char *of_users = g_build_filename(home, OWN_SKILLS_FOLDER, NULL);
        sync_watch(inotify, of_users);
        watch_with_children(inotify, home, PLUGINS_FOLDER);
    }
    json_auto_t *skills = find_skills(home, user, inotify);
    const char *name;
    json_t *skill;
    json_object_foreach (skills, name, skill)
        if (!sync_survey(survey, json_get_string(skill, "folder"), name, inotify, error))
            return false;
    return true;
}

/* Any change at all outdates every sandbox, and each then looks for what concerns it. */
static Mark *mark_of(SkillWatch *watch, const Sandbox *sandbox)
{
    HOLD(&watch->mutex);
    /* A user has few instances, so a hutchd that serves no session takes none. */
    if (watch->inotify < 0)
        watch->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    bool has_changed = watch->inotify < 0 || now_ms() > watch->trusted_until;
    for (char events[4096]; read(watch->inotify, events, sizeof events) > 0;)
        has_changed = true;
    if (has_changed) {
        g_hash_table_remove_all(watch->current);
        watch->trusted_until = now_ms() + TRUST_MS;
    }
    Mark *mark = g_hash_table_lookup(watch->current, sandbox_id(sandbox));
    if (!mark)
        g_hash_table_insert(watch->current, g_strdup(sandbox_id(sandbox)),
                            mark = g_atomic_rc_box_new0(Mark));
    return g_atomic_rc_box_acquire(mark);
}

static bool send_skills(const Session *session, Wait wait, GError **error)
{
    json_auto_t *survey = json_object();
    g_autofree char *folder = session_skills_folder(session);
    return skills_survey(session->sessions->preparer->store->home,
                         principal_user(&session->caller->principal), survey,
                         session->sessions->skills->inotify, error) &&
           sync_send(session->sandbox, folder, survey, wait_at_most(wait, SYNC_PATIENCE_MS), error);
}

static bool send_agents(const Session *session, Wait wait, GError **error)
{
    json_auto_t *survey = json_object();
    g_autofree char *folder =
        g_build_filename(session->sessions->preparer->store->home, AGENTS_FOLDER, NULL);
    return sync_survey(survey, folder, "", session->sessions->skills->inotify, error) &&
           sync_send(session->sandbox, AGENTS_FOLDER, survey, wait_at_most(wait, SYNC_PATIENCE_MS),
                     error);
}

void skills_sync(const Session *session, Wait wait)
{
    g_autoptr(GError) error = NULL;
    Mark *mark = mark_of(session->sessions->skills, session->sandbox);
    g_mutex_lock(&mark->mutex);
    if (!mark->is_synced && (!send_skills(session, wait, &error) ||
                             (session->runner && !send_agents(session, wait, &error))))
        g_warning("sandbox %s lacks some skills: %s", sandbox_id(session->sandbox), error->message);
    mark->is_synced = !error || error_kind(error) != ERROR_CANCELLED;
    g_mutex_unlock(&mark->mutex);
    g_atomic_rc_box_release(mark);
}

char *skills_redirect(const char *home, const char *user, const char *path)
{
    g_autofree char *shared = g_build_filename(home, SKILLS_FOLDER, NULL);
    if (!path_is_within(path, shared) || g_str_equal(path, shared))
        return NULL;
    const char *rest = path + strlen(shared) + 1;
    g_autofree char *skill = g_strndup(path, (size_t)(strchrnul(rest, '/') - path));
    g_autofree char *own = folder_of_user(home, OWN_SKILLS_FOLDER, user);
    return g_file_test(skill, G_FILE_TEST_EXISTS) ? NULL : g_build_filename(own, rest, NULL);
}
