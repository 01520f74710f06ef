#include "control/vr/state.h"

#include <math.h>

enum {
    METRES_MAX = 10000, /* beyond which a float no longer tells millimetres apart */
    SPEED_MAX = 1000,
    DEGREES_MAX = 3600,
};

static bool read_float(const Field *field, json_t *value, void *member, GError **error)
{
    double number = 0;
    if (!read_number(field, value, &number, error))
        return false;
    *(float *)member = (float)number;
    return true;
}

static bool read_floats(const Field *field, json_t *value, float *floats, size_t count,
                        GError **error)
{
    if (json_array_size(value) != count)
        return fail(error, ERROR_INVALID, "expected a list of %zu numbers", count);
    for (size_t i = 0; i < count; i++)
        if (!read_float(field, json_array_get(value, i), &floats[i], error))
            return fail_prefix(error, "item %zu: ", i + 1);
    return true;
}

static bool read_pair(const Field *field, json_t *value, void *member, GError **error)
{
    return read_floats(field, value, member, 2, error);
}

static bool read_vector(const Field *field, json_t *value, void *member, GError **error)
{
    return read_floats(field, value, member, 3, error);
}

static bool read_fingers(const Field *field, json_t *value, void *member, GError **error)
{
    return read_floats(field, value, member, 5, error);
}

static bool read_quaternion(const Field *field, json_t *value, void *member, GError **error)
{
    float *parts = member;
    if (!read_floats(field, value, parts, 4, error))
        return false;
    float length = hypotf(hypotf(parts[0], parts[1]), hypotf(parts[2], parts[3]));
    if (length < 1e-6F)
        return fail(error, ERROR_INVALID, "it has no length; no rotation is [0, 0, 0, 1]");
    for (size_t i = 0; i < 4; i++)
        parts[i] /= length;
    return true;
}

/* Yaw about Y, then pitch about the turned X, then roll about the turned Z. */
static bool read_angles(const Field *field, json_t *value, void *member, GError **error)
{
    float degrees[3] = {0}, c[3], s[3];
    if (!read_vector(field, value, degrees, error))
        return false;
    for (size_t i = 0; i < 3; i++)
        sincosf(degrees[i] * (float)G_PI / 360, &s[i], &c[i]);
    float *parts = member;
    parts[0] = c[0] * s[1] * c[2] + s[0] * c[1] * s[2];
    parts[1] = s[0] * c[1] * c[2] - c[0] * s[1] * s[2];
    parts[2] = c[0] * c[1] * s[2] - s[0] * s[1] * c[2];
    parts[3] = c[0] * c[1] * c[2] + s[0] * s[1] * s[2];
    return true;
}

static bool is_given(const json_t *object, const char *key)
{
    return json_object_get(object, key) && !json_is_null(json_object_get(object, key));
}

static bool read_device(const Field *field, json_t *value, void *member, GError **error)
{
    if (is_given(value, "orientation") && is_given(value, "angles"))
        return fail(error, ERROR_INVALID, "give \"orientation\" or \"angles\", not both");
    return read_struct(field, value, member, error);
}

#define WITHIN(bound) .min = -(bound), .max = (bound)

/* A Hand starts with its Pose. */
#define POSE_FIELDS                                                                                \
    FIELD(Pose, position, read_vector, WITHIN(METRES_MAX)),                                        \
        FIELD(Pose, orientation, read_quaternion, WITHIN(METRES_MAX)),                             \
        FIELD_AS("angles", Pose, orientation, read_angles, WITHIN(DEGREES_MAX))

static const Field head_fields[] = {POSE_FIELDS, {0}};

static const Field hand_fields[] = {
    POSE_FIELDS,
    FIELD(Hand, linear_velocity, read_vector, WITHIN(SPEED_MAX)),
    FIELD(Hand, angular_velocity, read_vector, WITHIN(SPEED_MAX)),
    FIELD(Hand, hand_curl, read_fingers, .max = 1),
    FIELD(Hand, trigger_value, read_float, .max = 1),
    FIELD(Hand, squeeze_value, read_float, .max = 1),
    FIELD(Hand, squeeze_force, read_float, .max = 1),
    FIELD(Hand, trackpad_force, read_float, .max = 1),
    FIELD(Hand, thumbstick, read_pair, WITHIN(1)),
    FIELD(Hand, trackpad, read_pair, WITHIN(1)),
    FIELD(Hand, active, read_bool),
    FIELD(Hand, hand_tracking_active, read_bool),
    FIELD(Hand, system_click, read_bool),
    FIELD(Hand, system_touch, read_bool),
    FIELD(Hand, a_click, read_bool),
    FIELD(Hand, a_touch, read_bool),
    FIELD(Hand, b_click, read_bool),
    FIELD(Hand, b_touch, read_bool),
    FIELD(Hand, trigger_click, read_bool),
    FIELD(Hand, trigger_touch, read_bool),
    FIELD(Hand, thumbstick_click, read_bool),
    FIELD(Hand, thumbstick_touch, read_bool),
    FIELD(Hand, trackpad_touch, read_bool),
    {0},
};

static const Field rig_fields[] = {
    FIELD(Rig, head, read_device, .fields = head_fields),
    FIELD(Rig, left, read_device, .fields = hand_fields),
    FIELD(Rig, right, read_device, .fields = hand_fields),
    {0},
};

bool update_from_action(json_t *action, Update *update, GError **error)
{
    *update = (Update){0};
    memset(&update->keep, UINT8_MAX, sizeof update->keep);
    return !action || (fields_read(rig_fields, action, &update->keep, error) &&
                       fields_read(rig_fields, action, &update->set, error));
}

/* With no more digits than a float has, so that 1.6 comes back as 1.6. */
static json_t *float_to_json(float number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.7g", number);
    return json_real(g_ascii_strtod(text, NULL)) ?: json_null();
}

static json_t *floats_to_json(const float *floats, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, float_to_json(floats[i]));
    return list;
}

/* 0 for a field that is no list. */
static size_t length_of(const Field *field)
{
    static const struct {
        FieldReader *read;
        size_t length;
    } lists[] = {{read_pair, 2},
                 {read_vector, 3},
                 {read_angles, 3},
                 {read_quaternion, 4},
                 {read_fingers, 5}};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        if (field->read == lists[i].read)
            return lists[i].length;
    return 0;
}

static json_t *struct_to_json(const Field *fields, const void *source)
{
    json_t *object = json_object();
    for (const Field *field = fields; field->name; field++) {
        const void *member = (const char *)source + field->offset;
        if (field->read != read_angles)
            json_object_set_new(object, field->name,
                                field->read == read_device ? struct_to_json(field->fields, member)
                                : field->read == read_bool ? json_boolean(*(const uint8_t *)member)
                                : field->read == read_float
                                    ? float_to_json(*(const float *)member)
                                    : floats_to_json(member, length_of(field)));
    }
    return object;
}

json_t *rig_to_json(const Rig *rig)
{
    return struct_to_json(rig_fields, rig);
}

static json_t *field_schema(const Field *field)
{
    if (field->read == read_bool)
        return json_pack("{s:s}", "type", "boolean");
    json_t *number = json_pack("{s:s, s:i, s:i}", "type", "number", "minimum", (int)field->min,
                               "maximum", (int)field->max);
    int length = (int)length_of(field);
    return length ? json_pack("{s:s, s:o, s:i, s:i}", "type", "array", "items", number, "minItems",
                              length, "maxItems", length)
                  : number;
}

static json_t *device_schema(const Field *fields)
{
    json_t *properties = json_object();
    for (const Field *field = fields; field->name; field++)
        json_object_set_new(properties, field->name, field_schema(field));
    return json_pack("{s:s, s:o, s:b}", "type", "object", "properties", properties,
                     "additionalProperties", false);
}

json_t *head_schema(void)
{
    return device_schema(head_fields);
}

json_t *hand_schema(void)
{
    return device_schema(hand_fields);
}
