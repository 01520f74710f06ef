/* Each limit is tried as it is stated, and with one more. Here are those of files and requests. */
#include "stated-limits.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "config/file.h"
#include "config/metadata.h"
#include "control/desktop/script.h"
#include "image/configuration.h"
#include "image/credential-helper.h"
#include "image/credentials.h"
#include "image/manifest.h"
#include "prepare/options.h"
#include "session/sync.h"
#include "tar/names.h"
#include "tar/places.h"
#include "tar/read.h"
#include "tar/write.h"
#include "tool/reader.h"
#include "tool/turn.h"
#include "tree/tree.h"

char *repeated(const char *before, const char *piece, size_t count, const char *after)
{
    GString *text = g_string_new(before);
    const char *number = strstr(piece, "%zu");
    for (size_t i = 0; i < count; i++)
        if (number)
            g_string_append_printf(text, "%.*s%zu%s", (int)(number - piece), piece, i, number + 3);
        else
            g_string_append(text, piece);
    return g_string_free(g_string_append(text, after), false);
}

/* Takes over `text`, which has ' for ". */
static json_t *parsed(char *text, GError **error)
{
    g_autofree char *owned = g_strdelimit(text, "'", '"');
    return json_parse_object(owned, strlen(owned), error);
}

/* Takes over `text`. */
static void lay_text(const char *path, char *text)
{
    lay_file(path, reader_of(text));
    g_free(text);
}

static bool json_values(size_t count, GError **error)
{
    json_auto_t *object = parsed(repeated("{'a':[", "null,", count - 2, "null]}"), error);
    return object;
}

static bool json_depth(size_t depth, GError **error)
{
    g_autofree char *ends = repeated("", "]", depth - 1, "}");
    json_auto_t *object = parsed(repeated("{'a':", "[", depth - 1, ends), error);
    return object;
}

static bool yaml_depth(size_t depth, GError **error)
{
    g_autofree char *ends = repeated("", "]", depth - 1, "");
    g_autofree char *text = repeated("a: ", "[", depth - 1, ends);
    return is_sound(metadata_parse(text, strlen(text), error));
}

static bool settings_size(size_t size, GError **error)
{
    lay_text("config.json", g_strnfill(size, ' '));
    return is_sound(config_file_load("config.json", error));
}

static bool read_options(char *text, GError **error)
{
    json_auto_t *request = parsed(text, NULL);
    g_auto(SandboxOptions) options = SANDBOX_OPTIONS_DEFAULT;
    return fields_read(sandbox_options_fields, request, &options, error);
}

static bool mounts(size_t count, GError **error)
{
#define MOUNT "{'source': '/a', 'destination': '/b'}"
    return read_options(repeated("{'mounts': [", MOUNT ",", count - 1, MOUNT "]}"), error);
}

static bool days(size_t count, GError **error)
{
    return read_options(g_strdup_printf("{'ttl': %zu}", count * 24 * 60 * 60), error);
}

static bool cores(size_t count, GError **error)
{
    return read_options(g_strdup_printf("{'cpu': %zu}", count), error);
}

static bool processes(size_t count, GError **error)
{
    return read_options(g_strdup_printf("{'pids': %zu}", count), error);
}

static bool disk(size_t size, GError **error)
{
    return read_options(g_strdup_printf("{'disk': %zu}", size), error);
}

static bool gpu_model(size_t length, GError **error)
{
    return read_options(repeated("{'gpu': '", "a", length, "'}"), error);
}

static bool ranges(size_t count, GError **error)
{
    return read_options(
        repeated("{'network': {'allow_cidrs': [", "'10.0.0.%zu',", count - 1, "'10.0.1.0']}}"),
        error);
}

static bool read_actions(char *text, GError **error)
{
    json_auto_t *actions = parsed(text, NULL);
    g_auto(Script) script = SCRIPT_EMPTY;
    return script_read(&script, actions, error);
}

static bool chord(size_t count, GError **error)
{
    return read_actions(repeated("{'keyboard': {'keys': 'a", "+a", count - 1, "'}}"), error);
}

static bool drag(size_t count, GError **error)
{
    return read_actions(
        repeated("{'mouse': {'left_click_drag': [", "[1,1],", count - 1, "[2,2]]}}"), error);
}

static bool scroll(size_t notches, GError **error)
{
    return read_actions(g_strdup_printf("{'mouse': {'scroll': %zu}}", notches), error);
}

static bool repeats(size_t count, GError **error)
{
    return read_actions(g_strdup_printf("{'action': 'key', 'text': 'a', 'repeat': %zu}", count),
                        error);
}

/* Takes over `text`, and packs the steps. */
static bool build(char *text, GError **error)
{
    lay_text("t.toml", text);
    g_autofree char *path = g_canonicalize_filename("t.toml", NULL);
    g_autoptr(Template) template = template_load("/nowhere", path, NULL, error);
    if (!template || !template->steps->len)
        return template;
    DigestCache *cache = digest_cache_new();
    g_autofree char *digest = step_digest(template->steps->pdata[0], cache, error);
    digest_cache_free(cache);
    return digest;
}

#define ON_HOST "installation = 'host'\n"

static bool controls(size_t count, GError **error)
{
    return build(repeated(ON_HOST, "[controls.c%zu]\n", count, ""), error);
}

#define WITH_SETUP ON_HOST "setup.script = 'a'\n"

/* Takes over `text`. */
static bool load(char *text, GError **error)
{
    lay_text("t.toml", text);
    g_autofree char *path = g_canonicalize_filename("t.toml", NULL);
    g_autoptr(Template) template = template_load("/nowhere", path, NULL, error);
    return template;
}

static bool named_inputs(size_t count, GError **error)
{
    lay_text("a", g_strdup("true"));
    return load(repeated(WITH_SETUP, "[inputs.i%zu]\n", count, ""), error);
}

static bool download_size(size_t size, GError **error)
{
    lay_text("a", g_strdup("true"));
    return load(g_strdup_printf(WITH_SETUP "inputs.a.max_size = %zu", size), error);
}

static bool control_name(size_t length, GError **error)
{
    return build(repeated(ON_HOST "[controls.", "c", length, "]"), error);
}

static bool script_size(size_t size, GError **error)
{
    lay_text("a", g_strnfill(size, '#'));
    return build(g_strdup(ON_HOST "setup.script = 'a'"), error);
}

static bool input_names(size_t count, GError **error)
{
    lay_text("a", g_strdup("true"));
    return build(repeated(ON_HOST "[setup]\nscript = 'a'\ninputs = [", "'a',", count, "]"), error);
}

static void lay_files(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *path = g_strdup_printf("many/%zu", i);
        lay_file(path, (Reader){0});
    }
}

/* The script and the folder count too. */
static bool input_files(size_t count, GError **error)
{
    lay_text("a", g_strdup("true"));
    lay_files(count - 2);
    return build(g_strdup(ON_HOST "[setup]\nscript = 'a'\ninputs = ['many']"), error);
}

static bool skill_files(size_t count, GError **error)
{
    json_auto_t *survey = json_object();
    lay_files(count);
    return sync_survey(survey, "many", "", -1, error);
}

/* The last one, if it gets its turn, goes on to find that no parser is installed here. */
static bool readers(size_t count, GError **error)
{
    Session session = {&(Sessions){&(Preparer){.store = &(Store){"."}}}};
    Call call = {&session, .wait = wait_at_most(WAIT_FOREVER, 0)};
    if (count > 1) {
        auto_fd turn = turn_take(&call, "readers", 64, error);
        return turn >= 0 && readers(count - 1, error);
    }
    g_assert_null(reader_parse(&call, "pdf", NULL, error));
    if ((*error)->domain == G_FILE_ERROR)
        g_clear_error(error);
    return !*error;
}

static bool image_variables(size_t count, GError **error)
{
    json_auto_t *section = parsed(repeated("{'Env': [", "'V%zu=',", count - 1, "'A=']}"), NULL);
    ImageConfig config = {0};
    bool taken = configuration_read_runtime(section, &config, error);
    configuration_clear(&config);
    return taken;
}

/* None is for this machine, which is said only once all are read. */
static bool index_entries(size_t count, GError **error)
{
#define ENTRY "{'platform': {'architecture': 'z80'}}"
    json_auto_t *index =
        parsed(repeated("{'manifests': [", ENTRY ",", count - 1, ENTRY "]}"), NULL);
    manifest_resolve(index, FORM_OCI, (BlobSource){0}, &(Manifest){0}, error);
    if (error_kind(*error) == ERROR_UNSUPPORTED)
        g_clear_error(error);
    return !*error;
}

static bool login_file(size_t size, GError **error)
{
    const char *end = "\"auths\": {\"a.org\": {\"auth\": \"YTpi\"}}}";
    g_auto(RegistryLogin) login = {0};
    lay_text("auth.json", repeated("{", " ", size - strlen(end) - 1, end));
    return credentials_find("a.org", "app", WAIT_FOREVER, &login, error) && login.secret;
}

static bool helper_answer(size_t size, GError **error)
{
    const char *end = "\"Username\": \"a\", \"Secret\": \"b\"}";
    g_auto(RegistryLogin) login = {0};
    g_autofree char *start = repeated("#!/bin/sh\nprintf %s '{", " ", size - strlen(end) - 1, end);
    lay_text("docker-credential-a", g_strconcat(start, "'", NULL));
    g_assert_no_errno(chmod("docker-credential-a", 0700));
    return credential_helper_ask("a", "a.org", WAIT_FOREVER, &login, error);
}

static bool links(size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = g_strdup_printf("%zu", i);
        g_autofree char *target = g_strdup_printf("%zu", i + 1);
        g_assert_no_errno(symlink(target, name));
    }
    char path[PATH_MAX] = "0";
    return name_resolve(AT_FDCWD, path) || fail_errno(error, "cannot resolve it");
}

/* With their books, the names take 4 KiB each. */
static bool archive_names(size_t count, GError **error)
{
    __attribute__((cleanup(places_clear))) Places places = {0};
    TarFailure failure = {""};
    for (size_t i = 0; i < count; i++) {
        g_autofree char *path = g_strdup_printf("%-*zu", (int)(4095 - sizeof(Place)), i);
        if (!places_get(&places, path, &failure))
            return fail(error, ERROR_TOO_LARGE, "%s", failure.message);
    }
    return true;
}

static bool sparse_parts(size_t count, GError **error)
{
    g_autofree char *number = g_strdup_printf("%zu\n", count);
    g_autofree char *map = repeated(number, "0\n0\n", count, "");
    const char *pax = "21 GNU.sparse.size=9\n22 GNU.sparse.major=1\n";
    auto_buffer archive = {0};
    TarWriter writer = {sink_of(&archive)};
    size_t size = strlen(map) + padding_after(strlen(map));
    tar_write_header(&writer, &(TarEntry){TYPE_PAX, "pax", .size = (int64_t)strlen(pax)});
    tar_write_bytes(&writer, pax, strlen(pax));
    tar_write_header(&writer, &(TarEntry){TYPE_FILE, "a", .size = (int64_t)size});
    tar_write_bytes(&writer, map, strlen(map));
    tar_write_flush(&writer);
    buffer_clear(&writer.pending);

    Reader rest = {archive.data, archive.length};
    TarFailure failure = {""};
    __attribute__((cleanup(tar_reader_clear)))
    TarReader reader = {source_of(&rest), .failure = &failure};
    auto_fd file = creat("a", 0600);
    return (tar_read_entry(&reader) > 0 && tar_read_data(&reader, file)) ||
           fail(error, ERROR_TOO_LARGE, "%s", failure.message);
}

static const Limit own_limits[] = {
    {"values in JSON", json_values, 1048576, "at most 1048576 values"},
    {"nesting of JSON", json_depth, 2048, "depth"},
    {"nesting of YAML", yaml_depth, 32, "more than 32 deep"},
    {"`config.json`, and each of a plugin's files", settings_size, 4 << 20, "at most 4 MiB"},
    {"mounts of a sandbox", mounts, 64, "more than 64"},
    {"a sandbox's `cpu`", cores, 4096, "at most 4096"},
    {"a sandbox's `pids`", processes, 4194304, "at most 4194304", .least = 8},
    {"a sandbox's `disk`", disk, 8ULL << 40, "at most 8 TiB", .least = 16 << 20},
    {"the model of a GPU", gpu_model, 96, "at most 96 bytes"},
    {"a duration", days, 36500, "100 years"},
    {"`allow_cidrs`", ranges, 256, "more than 256"},
    {"keys in a chord", chord, 16, "at most 16 keys"},
    {"points in a drag", drag, 1000, "2 to 1000 points"},
    {"notches in a scroll", scroll, 1000, "1000"},
    {"repeats of a key", repeats, 1000, "at most 1000"},
    {"controls in a template file", controls, 64, "the limit is 64"},
    {"the name of a service, a control or an input", control_name, 64, "up to 64"},
    {"named inputs in a template file", named_inputs, 64, "the limit is 64"},
    {"the `max_size` of a named input", download_size, 16ULL << 30, "at most 16 GiB"},
    {"a setup script", script_size, 64 << 20, "64 MiB", true},
    {"names in a step's `inputs`", input_names, 4096, "more than 4096"},
    {"files, folders and links in a step's inputs", input_files, 100000, "100000", true},
    {"files of all the skills that are copied", skill_files, 20000, "more than 20000", true},
    {"documents being parsed at once", readers, 4, "cannot get a turn"},
    {"variables in an image's `ENV`", image_variables, 4096, "more than 4096"},
    {"entries in an image's index", index_entries, 4096, "more than 4096"},
    {"a file of registry logins", login_file, (1 << 20) - 1, "under 1 MiB"},
    {"a credential helper's answer", helper_answer, 64 << 10, "docker-credential-a failed"},
    {"links on the way to an archive's entry", links, 40, "symbolic links"},
    {"names that an unpacking remembers", archive_names, 65536, "256 MiB", true},
    {"parts of a sparse file", sparse_parts, 1048576, "1,048,576 parts", true},
    {0},
};

static bool attempt_in_scratch(const Limit *limit, size_t amount, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("hutch-limits-XXXXXX", NULL);
    g_assert_no_errno(chdir(folder));
    bool taken = limit->attempt(amount, error);
    g_assert_no_errno(chdir("/"));
    g_assert_true(tree_remove(AT_FDCWD, folder));
    return taken;
}

static void test_limit(const void *pointer)
{
    const Limit *limit = pointer;
    if (limit->is_long && g_strcmp0(g_getenv("HUTCH_LONG_TESTS"), "1") != 0) {
        g_test_skip("it takes long; set HUTCH_LONG_TESTS=1");
        return;
    }
    g_autoptr(GError) error = NULL;
    if (!attempt_in_scratch(limit, limit->limit, &error))
        g_test_fail_printf("the limit itself is refused: %s", error ? error->message : "");
    else if (attempt_in_scratch(limit, limit->limit + 1, &error))
        g_test_fail_printf("one more is taken");
    else if (limit->words ? !error || !strstr(error->message, limit->words) : error != NULL)
        g_test_fail_printf("one more gets: %s", error ? error->message : "no error");
    else if (limit->least && (!attempt_in_scratch(limit, limit->least, NULL) ||
                              attempt_in_scratch(limit, limit->least - 1, NULL)))
        g_test_fail_printf("the least that is taken is not %zu", limit->least);
}

int main(int argc, char **argv)
{
    static const char *const homes[] = {"HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR",
                                        "XDG_CONFIG_HOME"};
    const Limit *const tables[] = {own_limits, peer_limits, runner_limits};
    g_test_init(&argc, &argv, NULL);
    signal(SIGPIPE, SIG_IGN);
    g_assert_no_errno(setrlimit(RLIMIT_NOFILE, &(struct rlimit){4096, 4096}));
    g_setenv("PATH", ".", true);
    g_setenv("REGISTRY_AUTH_FILE", "auth.json", true);
    for (size_t i = 0; i < COUNT(homes); i++)
        g_unsetenv(homes[i]);
    for (size_t i = 0; i < COUNT(tables); i++)
        for (const Limit *limit = tables[i]; limit->row; limit++) {
            g_autofree char *path = g_strconcat("/limits/", limit->row, NULL);
            g_test_add_data_func(path, limit, test_limit);
        }
    return g_test_run();
}
