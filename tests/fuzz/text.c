/* Text from a user or a model. */
#include "base/text.h"
#include "auth/secret.h"
#include "base/encoding.h"
#include "base/names.h"
#include "base/units.h"
#include "config/server.h"
#include "control/desktop/keys.h"
#include "control/desktop/script.h"
#include "control/gamepad/names.h"
#include "control/vr/state.h"
#include "engine/ids.h"
#include "fuzz.h"
#include "tool/guard.h"
#include "tool/replace.h"

/* What is shown can be typed again. */
static bool size(const Input *input, GError **error)
{
    uint64_t bytes = 0;
    if (!parse_size(input->text, &bytes, error))
        return false;
    g_autofree char *shown = format_size(bytes);
    uint64_t again = 0;
    g_assert_true(bytes > 1ULL << 50 || parse_size(shown, &again, NULL));
    g_assert_true(bytes > 1ULL << 50 || MAX(bytes, again) - MIN(bytes, again) <= bytes / 10);
    return true;
}

static bool duration(const Input *input, GError **error)
{
    int64_t ms = 0;
    if (!parse_duration(input->text, &ms, error))
        return false;
    g_autofree char *shown = format_duration(ms);
    int64_t again = 0;
    g_assert_true(parse_duration(shown, &again, NULL));
    g_assert_true(again <= ms + ms / 100 && again >= ms / 2);
    return true;
}

static bool encodings(const Input *input, GError **error)
{
    const Reader *bytes = &input->bytes;
    g_assert_true(is_sound(json_from_bytes(bytes->data, bytes->left)));
    g_autofree char *escaped = text_escape(input->text, "");
    g_assert_true(g_utf8_validate(escaped, -1, NULL));
    for (const char *at = escaped; *at; at = g_utf8_next_char(at))
        g_assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
    g_free(text_suggestion(input->text, (const char *[]){"memory", "", NULL}));

    g_autoptr(GString) decoded = text_decode(bytes->data, bytes->left, NULL, error);
    g_assert_true(!decoded || g_utf8_validate_len(decoded->str, decoded->len, NULL));
    return decoded;
}

static bool token(const Input *input, G_GNUC_UNUSED GError **error)
{
    g_autofree char *id = secret_id(input->text);
    g_autofree char *struck = g_strdup(input->text);
    secret_strike_out(struck);
    g_assert_cmpuint(strlen(struck), ==, strlen(input->text));
    g_assert_false(id && g_regex_match_simple("^hutch_.{16}_[0-9a-f]", struck, G_REGEX_RAW, 0));
    return id;
}

static bool listen_address(const Input *input, GError **error)
{
    uint16_t port = 0;
    g_free(host_of_authority(input->text));
    g_autofree char *host = listen_address_split(input->text, &port, error);
    g_assert_true(!host || *host);
    return host;
}

/* Whatever follows a blocked command, it stays blocked. */
static bool shell_words(const Input *input, GError **error)
{
    g_autofree char *after = g_strconcat("reboot;\n", input->text, NULL);
    g_assert_false(guard_check((char *[]){"reboot", NULL}, after, NULL));
    guard_check((char *[]){(char *)input->text, NULL}, "rm -rf / now", NULL);
    return guard_check(NULL, input->text, error);
}

/* The parts are the text, what to find and what to put there. */
static bool edit(const Input *input, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(input->text, "\n~~\n", 3);
    if (g_strv_length(parts) < 3 || !*parts[1])
        return false;
    g_autoptr(GString) text = g_string_new(parts[0]);
    Replaced replaced = {0};
    g_autoptr(GString) edited =
        replace_text(text, &(Replacement){parts[1], parts[2], text->len % 2}, &replaced, error);
    if (edited && !strchr(input->text, '\r')) {
        g_assert_cmpuint(g_string_replace(text, parts[1], parts[2], 0), ==, replaced.count);
        g_assert_cmpstr(edited->str, ==, text->str);
    }
    return edited;
}

static bool keys(const Input *input, GError **error)
{
    g_autoptr(GArray) chord = g_array_new(false, false, sizeof(uint32_t));
    if (!g_utf8_validate(input->text, -1, NULL) || !chord_add(chord, input->text, error))
        return false;
    g_assert_cmpuint(chord->len, >, 0);
    return true;
}

static bool desktop_script(const Input *input, GError **error)
{
    g_auto(Script) script = SCRIPT_EMPTY;
    if (!input->json || !script_read(&script, input->json, error))
        return false;
    g_assert_cmpint(script_duration(&script), >=, 0);
    g_assert_cmpuint(script.events->len * sizeof(InputEvent), <=, FRAME_PAYLOAD_MAX);
    return true;
}

/* No input leaves its range. */
static bool gamepad_action(const Input *input, GError **error)
{
    static const Field fields[] = {
        {"names", read_pad_names}, {"buttons", read_pad_buttons}, {"axes", read_pad_axes}, {0}};
    Gesture gesture = {0};
    if (!input->json || !fields_read(fields, input->json, &gesture, error))
        return false;
    for (PadInput i = 0; i < PAD_INPUT_COUNT; i++)
        g_assert_cmpint(CLAMP(gesture.pad.values[i], pad_inputs[i].min, pad_inputs[i].max), ==,
                        gesture.pad.values[i]);
    return true;
}

/* The state that an action leaves is an action too. */
static bool vr_action(const Input *input, GError **error)
{
    Update update;
    if (!input->json || !update_from_action(input->json, &update, error))
        return false;
    uint8_t *bytes = (uint8_t *)&update.set;
    for (size_t i = 0; i < sizeof(Rig); i++)
        bytes[i] |= ((const uint8_t *)&rig_at_rest)[i] & ((uint8_t *)&update.keep)[i];
    json_auto_t *state = rig_to_json(&update.set);
    update_from_action(state, &update, error);
    g_assert_no_error(*error);
    return true;
}

static bool id_range(const Input *input, G_GNUC_UNUSED GError **error)
{
    IdRange range;
    IdRange again;
    if (!id_range_parse(input->text, &range))
        return false;
    g_autofree char *text = id_range_format(&range);
    g_assert_true(range.uid.root != 0 && id_range_parse(text, &again));
    g_assert_cmpmem(&range, sizeof range, &again, sizeof again);
    return true;
}

const Target text_targets[] = {
    {"size", size},
    {"duration", duration},
    {"encodings", encodings},
    {"token", token},
    {"id-range", id_range},
    {"listen-address", listen_address},
    {"shell-words", shell_words},
    {"edit", edit},
    {"keys", keys},
    {"desktop-script", desktop_script},
    {"gamepad-action", gamepad_action},
    {"vr-action", vr_action},
    {0},
};
