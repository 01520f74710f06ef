#include "runner/model.h"

#include "runner/transfer.h"

enum {
    ANSWER_SIZE_MAX = 16 << 20,
    GENERATE_MS = 300000,
    LIST_MS = 10000,
    COMPLAINT_MAX = 1000,
};

typedef struct curl_slist HeaderList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeaderList, curl_slist_free_all)

bool read_dialect(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    const Dialect *const dialects[] = {&openai_dialect, &anthropic_dialect};
    const char *const names[] = {dialects[0]->name, dialects[1]->name, NULL};
    int index = 0;
    bool known = read_choice(&(Field){.choices = names}, value, &index, error);
    *(const Dialect **)member = dialects[index];
    return known;
}

bool model_check(const Model *model, GError **error)
{
    if (!model->dialect)
        return !(model->base_url || model->name) ||
               fail(error, ERROR_INVALID,
                    "a model needs --llm-provider, which is openai or anthropic");
    if (model->key && strpbrk(model->key, "\r\n"))
        return fail(error, ERROR_INVALID, "the model's key has a line break in it");
    return model->key || model->base_url ||
           fail(
               error, ERROR_INVALID,
               "the model needs a key in HUTCH_LLM_API_KEY, or the --llm-base-url of a server that "
               "takes none");
}

json_int_t json_get_count(const json_t *object, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(object, key));
    return CLAMP(count, 0, INT32_MAX);
}

json_t *model_usage(json_int_t prompt, json_int_t completion, json_int_t cache_hits,
                    json_int_t cache_writes)
{
    return json_pack("{s:I, s:I, s:I, s:I, s:I}", "prompt_tokens", prompt, "completion_tokens",
                     completion, "total_tokens", prompt + completion, "cache_hit_tokens",
                     cache_hits, "cache_creation_tokens", cache_writes);
}

json_t *model_thinking_options(const json_t *question)
{
    const char *mode = json_get_string(question, "thinking_mode") ?: "";
    json_t *options = json_parse_object(mode, strlen(mode), NULL);
    return json_object_get(options, "type") ? json_pack("{s:o}", "thinking", options) : options;
}

static size_t receive(const char *data, G_GNUC_UNUSED size_t one, size_t size, void *text)
{
    return g_string_append_len(text, data, (gssize)size)->len > ANSWER_SIZE_MAX ? 0 : size;
}

static HeaderList *make_headers(const Model *model)
{
    g_autofree char *key = g_strconcat(model->dialect->key_header, model->key, NULL);
    HeaderList *headers = curl_slist_append(NULL, "Content-Type: application/json");
    headers = model->key ? curl_slist_append(headers, key) : headers;
    return model->dialect->header ? curl_slist_append(headers, model->dialect->header) : headers;
}

/* Some servers quote a key that they refuse. */
static bool fail_refused(const Model *model, long status, const json_t *answer, GError **error)
{
    const json_t *told = json_object_get(answer, "error");
    g_autoptr(GString) words =
        g_string_new(json_get_string(told, "message") ?: json_string_value(told));
    if (model->key)
        g_string_replace(words, model->key, "[the key]", 0);
    return fail(error, ERROR_GUEST, "the model's server answered with status %ld%s%.*s", status,
                words->len ? ": " : "", COMPLAINT_MAX, words->str);
}

/* Without a `body` it is a GET. */
static json_t *call(const Model *model, const char *path, const json_t *body, Wait wait,
                    GError **error)
{
    g_autofree char *url =
        g_build_path("/", model->base_url ?: model->dialect->base_url, path, NULL);
    g_autofree char *sent = body ? json_text(body) : NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(HeaderList) headers = make_headers(model);
    g_autoptr(CURL) curl = transfer_new(url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, text);
    if (sent)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, sent);
    if (!transfer_run(curl, wait, error)) {
        if (text->len > ANSWER_SIZE_MAX) {
            g_clear_error(error);
            error_set(error, ERROR_TOO_LARGE, "its answer is larger than 16 MiB");
        }
        g_prefix_error(error, "cannot ask the model's server: ");
        return NULL;
    }
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    json_auto_t *answer = json_parse_object(text->str, text->len, NULL);
    if (status != 200 && !fail_refused(model, status, answer, error))
        return NULL;
    return g_steal_pointer(&answer)
               ?: fail_null(error, ERROR_GUEST, "the model's server sent no JSON object");
}

/* xbot lists a tool's parameters. A JSON Schema in their place stays as it is. */
static json_t *schema_of(json_t *parameters)
{
    if (json_is_object(parameters))
        return json_incref(parameters);
    json_t *properties = json_object();
    json_t *required = json_array();
    size_t index;
    json_t *parameter;
    json_array_foreach (parameters, index, parameter) {
        json_t *name = json_object_get(parameter, "name");
        json_object_set_new(properties, json_string_value(name),
                            json_pack("{s:O*, s:O*, s:O*}", "type",
                                      json_object_get(parameter, "type"), "description",
                                      json_object_get(parameter, "description"), "items",
                                      json_object_get(parameter, "items")));
        if (json_is_true(json_object_get(parameter, "required")))
            json_array_append(required, name);
    }
    return json_pack("{s:s, s:o, s:o}", "type", "object", "properties", properties, "required",
                     required);
}

static bool check_present(const Model *model, GError **error)
{
    return model->dialect || fail(error, ERROR_UNSUPPORTED, "this runner has no model");
}

json_t *model_generate(const Model *model, json_t *question, Wait wait, GError **error)
{
    const char *asked = json_get_string(question, "model");
    const char *name = asked && *asked ? asked : model->name;
    if (!check_present(model, error))
        return NULL;
    if (!name)
        return fail_null(error, ERROR_INVALID,
                         "name a model, or start the runner with --llm-model");
    if (!json_array_size(json_object_get(question, "messages")))
        return fail_null(error, ERROR_INVALID, "messages: expected a list of at least one");
    size_t index;
    json_t *tool;
    json_array_foreach (json_object_get(question, "tools"), index, tool)
        json_object_set_new(tool, "parameters", schema_of(json_object_get(tool, "parameters")));
    json_auto_t *body = model->dialect->translate_question(question);
    json_object_set_new(body, "model", json_string(name));
    json_auto_t *answer =
        call(model, model->dialect->generate_path, body, wait_at_most(wait, GENERATE_MS), error);
    if (!answer)
        return NULL;
    return model->dialect->translate_answer(answer)
               ?: fail_null(error, ERROR_GUEST,
                            "the answer of the model's server is not in %s's form",
                            model->dialect->name);
}

/* Many servers list nothing, and then the default is all that is known. */
json_t *model_list(const Model *model, Wait wait, GError **error)
{
    if (!check_present(model, error))
        return NULL;
    json_auto_t *answer = call(model, model->dialect->models_path, NULL,
                               wait_at_most(wait, LIST_MS), model->name ? NULL : error);
    if (!answer && !model->name)
        return NULL;
    json_t *names = json_from_strings((char *[]){model->name, NULL});
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(answer, "data"), index, entry)
        if (g_strcmp0(json_get_string(entry, "id"), model->name) != 0)
            json_array_append_new(names, json_string(json_get_string(entry, "id")));
    return json_pack("{s:o}", "models", names);
}
