#include "guest/identity.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "wire/fd.h"

enum {
    ID_MAX = 65535
};

static bool parse_id(const char *text, unsigned *id)
{
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 5 || text[digits])
        return false;
    *id = (unsigned)strtoul(text, NULL, 10);
    return *id <= ID_MAX;
}

static void file_close(FILE **file)
{
    if (*file)
        fclose(*file);
}

#define auto_file __attribute__((cleanup(file_close))) FILE

/* With no `name`, it looks for the identity's uid. */
static bool find_entry(Identity *identity, const char *name)
{
    auto_file *file = fopen("/etc/passwd", "re");
    for (struct passwd *entry; file && (entry = fgetpwent(file));) {
        if (name ? strcmp(entry->pw_name, name) != 0 : entry->pw_uid != identity->uid)
            continue;
        identity->uid = entry->pw_uid;
        identity->gid = entry->pw_gid;
        snprintf(identity->name, sizeof identity->name, "%s", entry->pw_name);
        snprintf(identity->home, sizeof identity->home, "%s", entry->pw_dir);
        snprintf(identity->shell, sizeof identity->shell, "%s", entry->pw_shell);
        return true;
    }
    return false;
}

/* A number, and root, need no entry: an image may have no /etc/passwd at all. */
static bool find_user(Identity *identity, const char *user)
{
    bool numeric = parse_id(user, &identity->uid);
    if (find_entry(identity, numeric ? NULL : user))
        return true;
    identity->gid = identity->uid;
    return numeric || strcmp(user, "root") == 0;
}

static bool find_group(Identity *identity, const char *group)
{
    if (parse_id(group, &identity->gid))
        return true;
    auto_file *file = fopen("/etc/group", "re");
    for (struct group *entry; file && (entry = fgetgrent(file));) {
        identity->gid = entry->gr_gid;
        if (strcmp(entry->gr_name, group) == 0)
            return true;
    }
    return false;
}

static void find_memberships(Identity *identity)
{
    auto_file *file = fopen("/etc/group", "re");
    for (struct group *entry; file && (entry = fgetgrent(file));)
        for (char **member = entry->gr_mem; *member; member++)
            if (strcmp(*member, identity->name) == 0 && identity->group_count < GROUPS_MAX)
                identity->groups[identity->group_count++] = entry->gr_gid;
}

static bool look_up(Identity *identity, const char *spelling, Buffer *failure)
{
    auto_free char *user = strdup(*spelling ? spelling : "root");
    char *group = user ? strchr(user, ':') : NULL;
    if (group)
        *group++ = '\0';
    if (!user || !find_user(identity, user))
        put_failure(failure, EINVAL, "the sandbox has no user \"%s\"", user ? user : "");
    else if (group && !find_group(identity, group))
        put_failure(failure, EINVAL, "the sandbox has no group \"%s\"", group);
    else if (!group && identity->uid != 0)
        find_memberships(identity);
    return failure->length == 0;
}

static void look_up_own(Identity *identity)
{
    identity->uid = geteuid();
    find_entry(identity, NULL);
}

bool make_folders(const char *path)
{
    auto_free char *copy = strdup(path);
    if (!copy)
        return false;
    for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(copy, 0777) < 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    struct stat status;
    return mkdir(path, 0777) == 0 || (errno == EEXIST && stat(path, &status) == 0 &&
                                      (S_ISDIR(status.st_mode) || fail_with(EEXIST)));
}

bool identity_prepare(Identity *identity, const Setting *setting, Actor actor, Buffer *failure)
{
    identity->uid = identity->gid = identity->group_count = 0;
    identity->name[0] = identity->home[0] = identity->shell[0] = '\0';
    if (!setting->has_users)
        look_up_own(identity);
    else if (!look_up(identity, actor.user, failure))
        return false;
    identity->is_own = !setting->has_users || (identity->uid == 0 && identity->gid == 0);
    /* The caller may have been elsewhere before, and an image's directory may be relative. */
    if (chdir("/") == 0 && (!*actor.workdir || chdir(actor.workdir) == 0))
        return true;
    if (errno == ENOENT && make_folders(actor.workdir) && chdir(actor.workdir) == 0 &&
        (!setting->has_users || chown(".", identity->uid, identity->gid) == 0))
        return true;
    put_failure(failure, errno == ENOSPC ? ENOSPC : EINVAL,
                "cannot enter the working directory %s: %s", actor.workdir, strerror(errno));
    return false;
}

bool identity_assume(const Identity *identity)
{
    if (identity->is_own)
        return true;
    return setgroups(identity->group_count, identity->groups) == 0 && setgid(identity->gid) == 0 &&
           setuid(identity->uid) == 0;
}
