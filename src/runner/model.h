/* A language model that the runner's machine reaches, with a key that never leaves it. Questions
 * and answers have the shapes of xbot's "llm_generate" and "llm_response". */
#pragma once

#include "base/fields.h"
#include "wire/wait.h"

/* One vendor's API. */
typedef struct {
    const char *name;
    const char *base_url;
    const char *generate_path, *models_path;
    const char *key_header; /* the key follows it */
    const char *header;     /* one more, or NULL */

    /* Takes the question, whose tools have JSON Schemas by now, and gives all but the model. */
    json_t *(*translate_question)(json_t *question);

    /* NULL if it is no answer of this API. */
    json_t *(*translate_answer)(json_t *answer);
} Dialect;

extern const Dialect openai_dialect, anthropic_dialect;

/* Each may be NULL. With no dialect, there is no model. */
typedef struct {
    const Dialect *dialect;
    char *base_url, *key, *name;
} Model;

FieldReader read_dialect;
bool model_check(const Model *model, GError **error);

json_t *model_generate(const Model *model, json_t *question, Wait wait, GError **error);

/* {"models": [...]}, with the default first. */
json_t *model_list(const Model *model, Wait wait, GError **error);

/* For the dialects. A `thinking_mode` that is a JSON object, or NULL. */
json_t *model_thinking_options(const json_t *question);
json_t *model_usage(json_int_t prompt, json_int_t completion, json_int_t cache_hits,
                    json_int_t cache_writes);
json_int_t json_get_count(const json_t *object, const char *key);
