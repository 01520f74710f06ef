/* Anthropic's messages. */

#include "runner/model.h"

enum {
    ANSWER_TOKENS = 8192, /* the API wants a bound */
    THINKING_TOKENS = 4096,
};

static bool has(const json_t *object, const char *key, const char *value)
{
    return g_strcmp0(json_get_string(object, key), value) == 0;
}

static json_t *translate_call(const json_t *call)
{
    const char *arguments = json_get_string(call, "arguments") ?: "";
    return json_pack("{s:s, s:s?, s:s?, s:o}", "type", "tool_use", "id",
                     json_get_string(call, "id"), "name", json_get_string(call, "name"), "input",
                     json_parse_object(arguments, strlen(arguments), NULL) ?: json_object());
}

/* An empty text is refused. */
static json_t *blocks_of(const json_t *message)
{
    json_t *content = json_object_get(message, "content");
    if (has(message, "role", "tool"))
        return json_pack("[{s:s, s:s?, s:O*}]", "type", "tool_result", "tool_use_id",
                         json_get_string(message, "tool_call_id"), "content", content);
    json_t *blocks = json_array();
    if (json_string_length(content))
        json_array_append_new(blocks, json_pack("{s:s, s:O}", "type", "text", "text", content));
    if (has(message, "cache_hint", "static"))
        json_object_set_new(json_array_get(blocks, 0), "cache_control",
                            json_pack("{s:s}", "type", "ephemeral"));
    size_t index;
    json_t *call;
    json_array_foreach (json_object_get(message, "tool_calls"), index, call)
        json_array_append_new(blocks, translate_call(call));
    return blocks;
}

/* The results of parallel calls must share one turn. */
static void add_message(json_t *system, json_t *turns, const json_t *message)
{
    json_auto_t *blocks = blocks_of(message);
    const char *role = has(message, "role", "assistant") ? "assistant" : "user";
    json_t *last = json_array_get(turns, json_array_size(turns) - 1);
    if (has(message, "role", "system"))
        json_array_extend(system, blocks);
    else if (has(last, "role", role))
        json_array_extend(json_object_get(last, "content"), blocks);
    else if (json_array_size(blocks))
        json_array_append_new(turns, json_pack("{s:s, s:O}", "role", role, "content", blocks));
}

static json_t *thinking_options(const json_t *question)
{
    if (has(question, "thinking_mode", "enabled"))
        return json_pack("{s:{s:s, s:i}}", "thinking", "type", "enabled", "budget_tokens",
                         THINKING_TOKENS);
    if (has(question, "thinking_mode", "adaptive"))
        return json_pack("{s:{s:s}}", "thinking", "type", "adaptive");
    return model_thinking_options(question) ?: json_object();
}

static json_t *translate_question(json_t *question)
{
    json_auto_t *system = json_array();
    json_auto_t *turns = json_array();
    json_auto_t *tools = json_array();
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(question, "messages"), index, item)
        add_message(system, turns, item);
    json_array_foreach (json_object_get(question, "tools"), index, item)
        json_array_append_new(tools,
                              json_pack("{s:s?, s:s*, s:O?}", "name", json_get_string(item, "name"),
                                        "description", json_get_string(item, "description"),
                                        "input_schema", json_object_get(item, "parameters")));
    json_t *body = thinking_options(question);
    json_int_t room =
        ANSWER_TOKENS + json_get_count(json_object_get(body, "thinking"), "budget_tokens");
    json_object_update_new(body, json_pack("{s:I, s:O, s:O*, s:O*}", "max_tokens", room, "messages",
                                           turns, "system", json_array_size(system) ? system : NULL,
                                           "tools", json_array_size(tools) ? tools : NULL));
    return body;
}

static const char *finish_reason(const json_t *answer)
{
    static const char *const reasons[][2] = {
        {"max_tokens", "length"},
        {"tool_use", "tool_calls"},
        {"refusal", "content_filter"},
        {"model_context_window_exceeded", "model_context_window_exceeded"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        if (has(answer, "stop_reason", reasons[i][0]))
            return reasons[i][1];
    return "stop";
}

/* Here the tokens of the cache are counted apart from the input's. */
static json_t *translate_usage(const json_t *usage)
{
    json_int_t hits = json_get_count(usage, "cache_read_input_tokens");
    json_int_t writes = json_get_count(usage, "cache_creation_input_tokens");
    return model_usage(json_get_count(usage, "input_tokens") + hits + writes,
                       json_get_count(usage, "output_tokens"), hits, writes);
}

static json_t *translate_use(const json_t *block)
{
    g_autofree char *arguments = json_text(json_object_get(block, "input"));
    return json_pack("{s:s, s:s, s:s}", "id", json_get_string(block, "id") ?: "", "name",
                     json_get_string(block, "name") ?: "", "arguments", arguments);
}

static json_t *translate_answer(json_t *answer)
{
    json_t *blocks = json_object_get(answer, "content");
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) thoughts = g_string_new(NULL);
    json_auto_t *calls = json_array();
    size_t index;
    json_t *block;
    json_array_foreach (blocks, index, block) {
        g_string_append(text, json_get_string(block, "text") ?: "");
        g_string_append(thoughts, json_get_string(block, "thinking") ?: "");
        if (has(block, "type", "tool_use"))
            json_array_append_new(calls, translate_use(block));
    }
    if (!json_is_array(blocks))
        return NULL;
    return json_pack("{s:s, s:s*, s:O*, s:s, s:o}", "content", text->str, "reasoning_content",
                     thoughts->len ? thoughts->str : NULL, "tool_calls",
                     json_array_size(calls) ? calls : NULL, "finish_reason", finish_reason(answer),
                     "usage", translate_usage(json_object_get(answer, "usage")));
}

const Dialect anthropic_dialect = {
    .name = "anthropic",
    .base_url = "https://api.anthropic.com",
    .generate_path = "v1/messages",
    .models_path = "v1/models",
    .key_header = "x-api-key: ",
    .header = "anthropic-version: 2023-06-01",
    .translate_question = translate_question,
    .translate_answer = translate_answer,
};
