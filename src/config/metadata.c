#include "config/metadata.h"

#include <yaml.h>

enum {
    DEPTH_MAX = 32 /* libyaml's time grows with the square of the depth */
};

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

typedef struct {
    json_t *keys;
    int depth;
    bool at_value;
    json_t *key; /* NULL for one that is no scalar */
} Reading;

/* A key or a value of the top mapping has ended. Takes over `scalar`, which may be NULL. */
static void take_node(Reading *reading, json_t *scalar)
{
    if (reading->at_value) {
        json_object_set_new(reading->keys, json_string_value(reading->key), scalar);
        g_clear_pointer(&reading->key, json_decref);
    } else {
        reading->key = scalar;
    }
    reading->at_value = !reading->at_value;
}

static bool take_event(Reading *reading, const yaml_event_t *event, GError **error)
{
    bool opens =
        event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT;
    bool closes = event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT;
    reading->depth += opens - closes;
    if (reading->depth == 1 && event->type == YAML_SCALAR_EVENT)
        take_node(reading, json_from_bytes(event->data.scalar.value, event->data.scalar.length));
    else if (reading->depth == 1 && !opens)
        take_node(reading, NULL);
    return reading->depth <= DEPTH_MAX ||
           fail(error, ERROR_INVALID, "line %zu: nested more than %d deep",
                event->start_mark.line + 1, DEPTH_MAX);
}

static bool read_all(yaml_parser_t *parser, Reading *reading, GError **error)
{
    for (;;) {
        g_auto(yaml_event_t) event = {0};
        if (!yaml_parser_parse(parser, &event))
            return fail(error, ERROR_INVALID,
                        "not valid YAML at line %zu: %s; text with a colon in it needs quotes",
                        parser->problem_mark.line + 1, parser->problem);
        if (event.type == YAML_DOCUMENT_END_EVENT || event.type == YAML_STREAM_END_EVENT)
            return true;
        if (!take_event(reading, &event, error))
            return false;
    }
}

json_t *metadata_parse(const char *text, size_t size, GError **error)
{
    g_auto(yaml_parser_t) parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    json_auto_t *keys = json_object();
    Reading reading = {keys};
    bool is_valid = read_all(&parser, &reading, error);
    json_decref(reading.key);
    return is_valid ? g_steal_pointer(&keys) : NULL;
}
