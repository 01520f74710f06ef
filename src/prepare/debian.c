#include "prepare/debian.h"

#include "base/id.h"
#include "prepare/build.h"
#include "prepare/setup.h"
#include "sandbox/files.h"

#define TREE "/workspace/debian" /* where the first script leaves it */

typedef struct {
    Step download, configure;
} Scripts;

static bool copy_archive(const void *source, Sink sink, GError **error)
{
    g_autofree char *data = g_malloc(CHUNK_SIZE);
    ssize_t got;
    while ((got = conversation_read((Conversation *)source, data, CHUNK_SIZE, error)) > 0)
        if (!sink.write(sink.context, data, (size_t)got))
            return fail_errno(error, "cannot copy Debian's files");
    return got == 0;
}

static bool download(Job *job, Sandbox *builder, const Step *script, GError **error)
{
    Blueprint host = {.machine.host_programs = true};
    g_autoptr(Throwaway) downloader = builder_create(job, &host, NETWORK_INTERNET, error);
    if (!downloader || !setup_run(downloader, script, job->progress, job->wait, error))
        return false;
    g_autoptr(Conversation) tree = files_open(
        downloader, REQUEST_PACK, (FileRequest){.path = TREE, .as = "."}, job->wait, error);
    return tree && files_unpack(builder, (FileRequest){.path = "/", .flags = FILE_LAYER},
                                copy_archive, tree, job->wait, error);
}

static bool fill(Job *job, Sandbox *builder, const void *subject, GError **error)
{
    const Scripts *scripts = subject;
    /* Which copy of the tools does the work is no part of the layer's key. */
    Step equipped = scripts->download;
    equipped.script = "equip.sh";
    equipped.inputs = (char *[]){".", NULL};
    if (!download(job, builder, &equipped, error))
        return false;
    progress_say(job->progress, PROGRESS_STEP, "Installing Debian");
    return setup_run(builder, &scripts->configure, job->progress, job->wait, error);
}

bool debian_base(Job *job, Blueprint *blueprint, GError **error)
{
    const Preparer *preparer = job->preparer;
    g_autofree char *folder = g_build_filename(preparer->builtins, "debian", NULL);
    g_autoptr(Config) config = settings_get(preparer->settings);
    g_autofree char *mirror = g_strconcat("MIRROR=", config->debian.mirror, NULL);
    char *env[] = {mirror, "TREE=" TREE, NULL};
    char *none[] = {NULL};
    Scripts scripts = {{folder, "download.sh", none, NULL, env},
                       {folder, "configure.sh", none, NULL, env}};
    g_autofree char *first = step_digest(&scripts.download, preparer->digests, error);
    g_autofree char *second =
        first ? step_digest(&scripts.configure, preparer->digests, error) : NULL;
    if (!second)
        return false;
    g_autofree char *content = digest_of(first, second, NULL);
    Build build = {KEY_OF_STEP, content, "Downloading Debian", NETWORK_INTERNET, fill, &scripts};
    return build_layer(job, blueprint, &build, error);
}
