#include "prepare/inputs.h"

#include "base/id.h"
#include "base/lock.h"
#include "base/text.h"
#include "base/units.h"
#include "image/blob.h"
#include "prepare/fetch.h"
#include "prepare/setup.h"
#include "prepare/shelf.h"
#include "template/digest.h"
#include "wire/fd.h"

#define DELIVERED "/.hutch-inputs"
#define VOUCHER "@" DIGEST_PREFIX

static const Actor ROOT = {"root", "/"};

/* NULL if the caller said nothing of it, and "" for none of the caller's own. */
static const char *given_for(char *const *given, const Input *input)
{
    return g_environ_getenv((char **)given, input->name);
}

/* A built-in's choices outlast a move of the installation. */
static const char *chooser(const Preparer *preparer, const char *file)
{
    return path_inside(preparer->builtins, file) ?: file;
}

static const char *own_chooser(const Preparer *preparer, const Template *template)
{
    return chooser(preparer, template->files->pdata[template->files->len - 1]);
}

static bool check_declared(const Template *template, const char *assignment, GError **error)
{
    g_autofree char *name = g_strndup(assignment, strcspn(assignment, "="));
    if (input_list_find(template->inputs, name))
        return true;
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < template->inputs->len; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "",
                               ((Input *)template->inputs->pdata[i])->name);
    return fail(error, ERROR_INVALID, "%s has no input named \"%s\"; it has %s", template->name,
                name, names->len ? names->str : "none");
}

static bool hash_given(const Preparer *preparer, Input *input, GError **error)
{
    if (!g_path_is_absolute(input->path))
        return fail(error, ERROR_INVALID, "\"%s\" is not an absolute path", input->path);
    g_autoptr(File) file = file_find(input->path, error);
    if (!file)
        return false;
    g_autofree char *limit = format_size(INPUT_SIZE_MAX);
    if ((uint64_t)file->status.st_size > INPUT_SIZE_MAX)
        return fail(error, ERROR_TOO_LARGE, "%s is larger than the limit of %s", file->path, limit);
    return digest_of_file(file, preparer->digests, &input->digest, error);
}

/* `text` is PATH, or PATH@sha256:HEX from a caller who wants that file in place of the pinned. */
static bool settle_given(const Preparer *preparer, Input *input, const char *text, GError **error)
{
    const char *voucher = g_strrstr(text, VOUCHER);
    Digest wanted = input->pin;
    input->path = voucher ? g_strndup(text, (size_t)(voucher - text)) : g_strdup(text);
    if ((voucher && !checksum_parse(voucher + 1, &wanted, error)) ||
        !hash_given(preparer, input, error))
        return false;
    if (!*wanted.text || g_str_equal(wanted.text, input->digest.text))
        return true;
    return fail(error, ERROR_INVALID,
                "%s has the SHA-256 %s, but %s %s; get the file again or, if it is another version "
                "that you want, write %s@%s",
                input->path, digest_hex(&input->digest),
                voucher ? "you asked for" : "the template pins", digest_hex(&wanted), input->path,
                input->digest.text);
}

static bool fail_missing(const Template *template, const Input *input, GError **error)
{
    g_autofree char *word = g_path_is_absolute(template->name) ? g_shell_quote(template->name)
                                                               : g_strdup(template->name);
    g_autofree char *help = input->help ? text_escape(input->help, "") : NULL;
    g_autofree char *hint = help ? g_strdup_printf(" (%s)", help) : g_strdup("");
    return fail(error, ERROR_INVALID,
                "%s needs the input \"%s\"%s; run `hutch setup --template %s --input %s=PATH`",
                template->name, input->name, hint, word, input->name);
}

static bool settle(const Preparer *preparer, const Template *template, Input *input,
                   const char *text, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (text && *text)
        return settle_given(preparer, input, text, &failure) ||
               fail(error, error_kind(failure) == ERROR_TOO_LARGE ? ERROR_TOO_LARGE : ERROR_INVALID,
                    "the input \"%s\": %s", input->name, failure->message);
    const GPtrArray *files = template->files;
    for (guint i = text ? files->len - 1 : files->len; i-- > 0;)
        if (shelf_recall(preparer->store, chooser(preparer, files->pdata[i]), input,
                         &input->digest))
            return true;
    input->digest = input->pin;
    return input->url || shelf_has(preparer->store, &input->pin) ||
           fail_missing(template, input, error);
}

bool inputs_settle(const Preparer *preparer, const Template *template, char *const *given,
                   GError **error)
{
    for (char *const *assignment = given; given && *assignment; assignment++)
        if (!check_declared(template, *assignment, error))
            return false;
    for (guint i = 0; i < template->inputs->len; i++) {
        Input *input = template->inputs->pdata[i];
        if (!settle(preparer, template, input, given_for(given, input), error))
            return false;
    }
    return true;
}

static int open_given(const Input *input, GError **error)
{
    g_autoptr(File) file = file_find(input->path, error);
    return file ? file_open(file, error) : -1;
}

/* What arrives must be what the layer's key, or the name on the shelf, stands for. */
static bool copy_checked(const Input *input, int fd, Sink sink, Wait wait, GError **error)
{
    struct stat status;
    Hasher hasher;
    if (fstat(fd, &status) < 0 ||
        !blob_copy(&(Blob){fd, 0, (uint64_t)status.st_size}, hasher_start(&hasher, sink), wait))
        return fail_errno(error, "cannot copy the input \"%s\"", input->name);
    if (hasher_matches(&hasher, input->digest.text))
        return true;
    return input->path ? fail(error, ERROR_CONFLICT,
                              "%s changed while it was read; try again when nothing writes to it",
                              input->path)
                       : fail(error, ERROR_SETUP,
                              "the kept copy of the input \"%s\" is damaged; remove inputs/%s from "
                              "HUTCH_HOME, and set the template up again",
                              input->name, digest_hex(&input->digest));
}

static bool keep_given(const Job *job, const char *template, const Input *input, GError **error)
{
    Store *store = job->preparer->store;
    HOLD(&store->collecting);
    if (shelf_has(store, &input->digest))
        return shelf_choose(store, template, input, error);
    auto_fd fd = open_given(input, error);
    auto_arrival arrival = ARRIVAL_CLOSED;
    return fd >= 0 && arrival_open(&arrival, store, error) &&
           copy_checked(input, fd, arrival_sink(&arrival), job->wait, error) &&
           arrival_shelve(&arrival, &input->digest, error) &&
           shelf_choose(store, template, input, error);
}

bool inputs_remember(const Job *job, const Template *template, GError **error)
{
    for (guint i = 0; i < template->inputs->len; i++) {
        const Input *input = template->inputs->pdata[i];
        if (input->path && !keep_given(job, own_chooser(job->preparer, template), input, error))
            return false;
    }
    return true;
}

bool inputs_forget(const Preparer *preparer, const Template *template, char *const *given,
                   GError **error)
{
    for (guint i = 0; i < template->inputs->len; i++) {
        const Input *input = template->inputs->pdata[i];
        if (g_strcmp0(given_for(given, input), "") == 0 &&
            !shelf_forget(preparer->store, own_chooser(preparer, template), input, error))
            return false;
    }
    return true;
}

char *inputs_digest(const Step *step)
{
    char *digest = NULL;
    for (guint i = 0; step->named && i < step->named->len; i++) {
        const Input *input = step->named->pdata[i];
        g_autofree char *earlier = digest;
        digest = digest_of(input->name, input->digest.text, earlier, NULL);
    }
    return digest;
}

static int open_settled(const Job *job, const Input *input, const NetworkPolicy *network,
                        GError **error)
{
    if (input->path)
        return open_given(input, error);
    int fd = shelf_open(job->preparer->store, &input->digest);
    if (fd < 0 && input->url && g_str_equal(input->digest.text, input->pin.text))
        return fetch_input(job, network, input, error);
    if (fd < 0)
        error_set(error, ERROR_CONFLICT, "the input \"%s\" was removed meanwhile; try again",
                  input->name);
    return fd;
}

typedef struct {
    const Input *input;
    int fd;
    Wait wait;
} Parcel;

static bool write_parcel(const void *source, Sink sink, GError **error)
{
    const Parcel *parcel = source;
    return copy_checked(parcel->input, parcel->fd, sink, parcel->wait, error);
}

bool inputs_deliver(const Job *job, Sandbox *builder, const Step *step,
                    const NetworkPolicy *network, GError **error)
{
    for (guint i = 0; step->named && i < step->named->len; i++) {
        const Input *input = step->named->pdata[i];
        g_autofree char *path = g_build_filename(DELIVERED, input->name, NULL);
        FileRequest file = {ROOT, path, .flags = FILE_SET_MODE, .mode = 0644};
        auto_fd fd = open_settled(job, input, network, error);
        if (fd < 0 || !files_send(builder, REQUEST_WRITE, file, write_parcel,
                                  &(Parcel){input, fd, job->wait}, job->wait, error))
            return false;
    }
    return true;
}

bool inputs_withdraw(const Job *job, Sandbox *builder, const Step *step, GError **error)
{
    return !step->named || setup_remove_folder(builder, DELIVERED, job->wait, error);
}
