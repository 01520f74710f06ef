/* OpenAI's chat completions, which many other servers speak too. */

#include "runner/model.h"

static json_t *translate_message(const json_t *message)
{
    json_auto_t *calls = json_array();
    size_t index;
    json_t *call;
    json_array_foreach (json_object_get(message, "tool_calls"), index, call)
        json_array_append_new(
            calls, json_pack("{s:s?, s:s, s:{s:s?, s:s}}", "id", json_get_string(call, "id"),
                             "type", "function", "function", "name", json_get_string(call, "name"),
                             "arguments", json_get_string(call, "arguments") ?: "{}"));
    return json_pack("{s:s?, s:O?, s:s*, s:s*, s:O*}", "role", json_get_string(message, "role"),
                     "content", json_object_get(message, "content"), "reasoning_content",
                     json_get_string(message, "reasoning_content"), "tool_call_id",
                     json_get_string(message, "tool_call_id"), "tool_calls",
                     json_array_size(calls) ? calls : NULL);
}

static json_t *translate_question(json_t *question)
{
    json_t *messages = json_array();
    json_auto_t *tools = json_array();
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(question, "messages"), index, item)
        json_array_append_new(messages, translate_message(item));
    json_array_foreach (json_object_get(question, "tools"), index, item)
        json_array_append_new(tools, json_pack("{s:s, s:O}", "type", "function", "function", item));
    json_t *body = model_thinking_options(question) ?: json_object();
    if (g_strcmp0(json_get_string(question, "thinking_mode"), "enabled") == 0)
        json_object_set_new(body, "thinking", json_pack("{s:s}", "type", "enabled"));
    json_object_set_new(body, "messages", messages);
    if (json_array_size(tools))
        json_object_set(body, "tools", tools);
    return body;
}

static json_t *translate_usage(const json_t *usage)
{
    json_int_t hits =
        json_get_count(json_object_get(usage, "prompt_tokens_details"), "cached_tokens");
    return model_usage(json_get_count(usage, "prompt_tokens"),
                       json_get_count(usage, "completion_tokens"), hits, 0);
}

static json_t *translate_answer(json_t *answer)
{
    const json_t *choice = json_array_get(json_object_get(answer, "choices"), 0);
    const json_t *message = json_object_get(choice, "message");
    if (!json_is_object(message))
        return NULL;
    json_auto_t *calls = json_array();
    size_t index;
    json_t *call;
    json_array_foreach (json_object_get(message, "tool_calls"), index, call) {
        const json_t *function = json_object_get(call, "function");
        json_array_append_new(calls, json_pack("{s:s, s:s, s:s}", "id",
                                               json_get_string(call, "id") ?: "", "name",
                                               json_get_string(function, "name") ?: "", "arguments",
                                               json_get_string(function, "arguments") ?: "{}"));
    }
    return json_pack("{s:s, s:s*, s:O*, s:s, s:o}", "content",
                     json_get_string(message, "content") ?: "", "reasoning_content",
                     json_get_string(message, "reasoning_content"), "tool_calls",
                     json_array_size(calls) ? calls : NULL, "finish_reason",
                     json_get_string(choice, "finish_reason") ?: "stop", "usage",
                     translate_usage(json_object_get(answer, "usage")));
}

const Dialect openai_dialect = {
    .name = "openai",
    .base_url = "https://api.openai.com/v1",
    .generate_path = "chat/completions",
    .models_path = "models",
    .key_header = "Authorization: Bearer ",
    .translate_question = translate_question,
    .translate_answer = translate_answer,
};
