#include "base/schema.h"

/* Sizes and durations are also read from text, but a model does better with one plain type. */
static const struct {
    FieldReader *read;
    const char *type;
    double unit; /* of `min` and `max` */
} types[] = {
    {read_bool, "boolean"},    {read_integer, "integer", 1},    {read_number, "number", 1},
    {read_size, "integer", 1}, {read_duration, "number", 1000}, {read_string, "string"},
    {read_bytes, "string"},    {read_choice, "string"},         {read_strings, "array"},
};

static json_t *as_bound(double value)
{
    return value == (double)(json_int_t)value ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *schema_of_value(const Field *field)
{
    if (field->schema || field->read == read_struct)
        return field->schema ? field->schema() : fields_schema(field->fields);
    size_t i = 0;
    while (i < G_N_ELEMENTS(types) && types[i].read != field->read)
        i++;
    g_assert(i < G_N_ELEMENTS(types));
    double unit = types[i].unit;
    return json_pack("{s:s, s:o*, s:o*, s:o*, s:o*}", "type", types[i].type, "minimum",
                     unit ? as_bound(field->min / unit) : NULL, "maximum",
                     unit && field->max ? as_bound(field->max / unit) : NULL, "enum",
                     field->choices ? json_from_strings((char *const *)field->choices) : NULL,
                     "items",
                     field->read == read_strings ? json_pack("{s:s}", "type", "string") : NULL);
}

json_t *fields_schema(const Field *fields)
{
    json_t *properties = json_object();
    json_t *required = json_array();
    for (const Field *field = fields; field->name; field++) {
        json_t *schema = schema_of_value(field);
        if (field->help)
            json_object_set_new(schema, "description", json_string(field->help));
        json_object_set_new(properties, field->name, schema);
        if (field->required)
            json_array_append_new(required, json_string(field->name));
    }
    return json_pack("{s:s, s:o, s:o, s:b}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}
