/* Follows `extends` from file to file, and then reads the files from the top down. */
#include "template/template.h"

#include "base/text.h"
#include "image/image.h"
#include "template/builtin.h"
#include "template/draft.h"
#include "template/file.h"
#include "template/values.h"

#define DEFAULT_TEMPLATE "coding"

char **template_list(const char *builtins)
{
    return builtin_names(builtins);
}

/* `hint` is for when no built-in's name is close. */
static char *find_builtin(const char *builtins, const char *reference, char **name,
                          const char *hint, GError **error)
{
    char *path = builtin_path(builtins, reference, name);
    if (path)
        return path;
    g_auto(GStrv) names = builtin_names(builtins);
    g_autofree char *all = g_strjoinv(", ", names);
    g_autofree char *near = text_suggestion(reference, (const char *const *)names);
    if (!*names)
        return fail_null(
            error, ERROR_NOT_FOUND,
            "no template is named \"%s\", and %s has no built-ins; install Hutch again", reference,
            builtins);
    return fail_null(error, ERROR_NOT_FOUND, "no template is named \"%s\"; the built-ins are %s%s",
                     reference, all, *near ? near : hint);
}

/* Adds the real path of a regular file, once. */
static void add_candidate(GPtrArray *candidates, const char *path)
{
    g_autoptr(File) file =
        path && g_file_test(path, G_FILE_TEST_IS_REGULAR) ? file_find(path, NULL) : NULL;
    if (file && !g_ptr_array_find_with_equal_func(candidates, file->path, g_str_equal, NULL))
        g_ptr_array_add(candidates, g_steal_pointer(&file->path));
}

static void explain_no_parent(const char *builtins, const char *name, const char *path,
                              GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(File) file = file_find(path, &failure);
    if (*name != '.' && *name != '/' && !g_str_has_suffix(name, ".toml")) {
        g_autofree char *with_suffix = g_strconcat(path, ".toml", NULL);
        g_autofree char *near = suggest_neighbour(with_suffix);
        g_free(find_builtin(builtins, name, NULL, near, error));
    } else if (file) {
        error_set(error, ERROR_INVALID, "%s is %s; name a file", path,
                  file_type_name(file->status.st_mode));
    } else {
        g_propagate_error(error, g_steal_pointer(&failure));
    }
}

/* The file that `extends` names: one beside `child`, or a built-in. */
static char *find_extended(const char *builtins, const Document *child, json_t *value,
                           GError **error)
{
    g_autofree char *name = NULL;
    if (!read_text(NULL, value, &name, error))
        return NULL;
    if (!g_path_is_absolute(name))
        g_strdelimit(name, "\\", '/');
    g_autofree char *beside = g_canonicalize_filename(name, child->folder);
    g_autofree char *with_suffix = g_strconcat(beside, ".toml", NULL);
    g_autofree char *builtin = builtin_path(builtins, name, NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    add_candidate(found, beside);
    add_candidate(found, with_suffix);
    add_candidate(found, builtin);
    /* A user's coding.toml that extends "coding" does not mean itself. */
    guint self = 0;
    if (found->len > 1 && g_ptr_array_find_with_equal_func(found, child->path, g_str_equal, &self))
        g_ptr_array_remove_index(found, self);
    if (found->len > 1)
        return fail_null(error, ERROR_INVALID,
                         "\"%s\" could be %s or %s; write \"%s.toml\" for a file%s", name,
                         (char *)found->pdata[0], (char *)found->pdata[1], name,
                         builtin ? ", or add \"@1\" for the built-in" : "");
    if (found->len == 1)
        return g_ptr_array_steal_index(found, 0);
    explain_no_parent(builtins, name, beside, error);
    return NULL;
}

/* Sandweave's `installation` names a built-in whose software to install, as `extends` does here. */
static char *take_installed_builtin(const char *builtins, const Document *child)
{
    const char *name = json_get_string(child->root, "installation");
    if (!name || g_str_equal(name, "debian") || g_str_equal(name, "host"))
        return NULL;
    char *path = builtin_path(builtins, name, NULL);
    if (path)
        json_object_del(child->root, "installation");
    return path;
}

static bool names_base(const Document *document)
{
    return json_object_get(document->root, "image") ||
           json_object_get(document->root, "installation");
}

/* Leaves `*path` NULL for a file that extends nothing. */
static bool find_parent(const char *builtins, const Document *child, char **path, GError **error)
{
    json_t *extends = json_object_get(child->root, "extends");
    if (!extends && names_base(child)) {
        *path = take_installed_builtin(builtins, child);
        return true;
    }
    *path = extends ? find_extended(builtins, child, extends, error)
                    : find_builtin(builtins, DEFAULT_TEMPLATE, NULL, "", error);
    return *path || fail_prefix(error, "extends: ");
}

static gboolean has_path(const void *document, const void *path)
{
    return g_str_equal(((const Document *)document)->path, path);
}

static bool check_new(GPtrArray *chain, const Document *parent, GError **error)
{
    guint start = 0;
    if (!g_ptr_array_find_with_equal_func(chain, parent->path, has_path, &start))
        return true;
    g_autoptr(GString) cycle = g_string_new(NULL);
    for (guint i = start; i < chain->len; i++)
        g_string_append_printf(cycle, "%s -> ", ((Document *)chain->pdata[i])->path);
    error_set(error, ERROR_INVALID, "extends: a cycle, %s%s; make one of these extend a built-in",
              cycle->str, parent->path);
    return document_blame(chain->pdata[chain->len - 1], error);
}

/* Fills `chain` with the Document at `first` and then its ancestors. */
static bool load_chain(const char *builtins, const char *first, GPtrArray *chain, GError **error)
{
    for (g_autofree char *path = g_strdup(first); path;) {
        g_autoptr(Document) document = document_load(path, error);
        if (!document || !check_new(chain, document, error))
            return false;
        g_clear_pointer(&path, g_free);
        if (!find_parent(builtins, document, &path, error))
            return document_blame(document, error);
        g_ptr_array_add(chain, g_steal_pointer(&document));
    }
    return true;
}

/* The nearest file that names a base decides. */
static bool stands_on_image(const GPtrArray *chain)
{
    for (guint i = 0; i < chain->len; i++)
        if (names_base(chain->pdata[i]))
            return json_object_get(((Document *)chain->pdata[i])->root, "image") != NULL;
    return false;
}

/* For a mistake in the merged whole: the last file to set the most of the keys that lead to it. */
static const Document *likeliest_culprit(const GPtrArray *chain, const char *message)
{
    const Document *culprit = chain->pdata[0];
    for (guint i = 1; i < chain->len; i++)
        if (document_depth_of(chain->pdata[i], message) > document_depth_of(culprit, message))
            culprit = chain->pdata[i];
    return culprit;
}

static Template *flatten(const GPtrArray *chain, bool under_image, GError **error)
{
    g_autoptr(Draft) draft = draft_new();
    for (guint i = chain->len; i-- > 0;) {
        const Document *document = chain->pdata[i];
        bool replaced = under_image && json_object_get(document->root, "installation");
        if (!(replaced ? draft_apply_resources : draft_apply)(draft, document, error)) {
            document_blame(document, error);
            return NULL;
        }
    }
    Template *template = draft_finish(draft, error);
    if (!template)
        document_blame(likeliest_culprit(chain, (*error)->message), error);
    return template;
}

static char *find_template(const char *builtins, const char *reference, char **name, GError **error)
{
    if (!g_path_is_absolute(reference))
        return find_builtin(builtins, reference, name, "; a file is named by its path", error);
    *name = g_strdup(reference);
    return g_strdup(reference);
}

/* `error` is not NULL, since lines are found from messages. */
static Template *load(const char *builtins, const char *reference, const char *image,
                      GError **error)
{
    g_autofree char *normalized = image ? image_reference_normalize(image, error) : NULL;
    if (image && !normalized)
        return NULL;
    g_autofree char *name = NULL;
    g_autoptr(GPtrArray) chain = g_ptr_array_new_with_free_func((GDestroyNotify)document_free);
    if (reference || !image) {
        g_autofree char *path =
            find_template(builtins, reference ?: DEFAULT_TEMPLATE, &name, error);
        if (!path || !load_chain(builtins, path, chain, error))
            return NULL;
    }
    Template *template = flatten(chain, image || stands_on_image(chain), error);
    if (!template)
        return NULL;
    template->name = g_strdup(name ?: normalized);
    if (image) {
        g_free(template->image);
        template->image = g_steal_pointer(&normalized);
    }
    return template;
}

Template *template_load(const char *builtins, const char *reference, const char *image,
                        GError **error)
{
    g_autoptr(GError) failure = NULL;
    Template *template = load(builtins, reference, image, &failure);
    if (!failure)
        return template;
    ErrorKind kind = error_kind(failure);
    g_autofree char *message = text_escape(failure->message, "");
    return fail_null(error, kind == ERROR_NO_SUCH_FILE ? ERROR_NOT_FOUND : kind, "%s", message);
}
