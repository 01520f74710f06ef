#include "control/browser/program/keyboard.h"

#include <X11/keysym.h>

#include "control/desktop/keys.h"

enum {
    ALT = 1,
    CONTROL = 2,
    META = 4,
    SHIFT = 8,
    CHORD_MAX = 8,
    NAME_SIZE = 16,
    F1_NUMBER = 112,
    UNICODE_BITS = 0xffffff, /* of a keysym */
};

/* As a KeyboardEvent has it. */
typedef struct {
    char key[NAME_SIZE], code[NAME_SIZE];
    int number, modifier;
    char text[NAME_SIZE];
} Key;

static const struct {
    uint32_t keysym;
    Key key;
} named_keys[] = {
    {XK_Control_L, {"Control", "ControlLeft", 17, CONTROL}},
    {XK_Shift_L, {"Shift", "ShiftLeft", 16, SHIFT}},
    {XK_Alt_L, {"Alt", "AltLeft", 18, ALT}},
    {XK_Super_L, {"Meta", "MetaLeft", 91, META}},
    {XK_Return, {"Enter", "Enter", 13, .text = "\r"}},
    {XK_space, {" ", "Space", 32, .text = " "}},
    {XK_Escape, {"Escape", "Escape", 27}},
    {XK_Tab, {"Tab", "Tab", 9}},
    {XK_BackSpace, {"Backspace", "Backspace", 8}},
    {XK_Delete, {"Delete", "Delete", 46}},
    {XK_Insert, {"Insert", "Insert", 45}},
    {XK_Home, {"Home", "Home", 36}},
    {XK_End, {"End", "End", 35}},
    {XK_Page_Up, {"PageUp", "PageUp", 33}},
    {XK_Page_Down, {"PageDown", "PageDown", 34}},
    {XK_Left, {"ArrowLeft", "ArrowLeft", 37}},
    {XK_Up, {"ArrowUp", "ArrowUp", 38}},
    {XK_Right, {"ArrowRight", "ArrowRight", 39}},
    {XK_Down, {"ArrowDown", "ArrowDown", 40}},
    {XK_Menu, {"ContextMenu", "ContextMenu", 93}},
};

/* A US keyboard's, each with what it types without and with shift. */
static const struct {
    const char *characters, *code;
    int number;
} sign_keys[] = {
    {"0)", "Digit0", 48},      {"1!", "Digit1", 49},        {"2@", "Digit2", 50},
    {"3#", "Digit3", 51},      {"4$", "Digit4", 52},        {"5%", "Digit5", 53},
    {"6^", "Digit6", 54},      {"7&", "Digit7", 55},        {"8*", "Digit8", 56},
    {"9(", "Digit9", 57},      {";:", "Semicolon", 186},    {"=+", "Equal", 187},
    {",<", "Comma", 188},      {"-_", "Minus", 189},        {".>", "Period", 190},
    {"/?", "Slash", 191},      {"`~", "Backquote", 192},    {"[{", "BracketLeft", 219},
    {"\\|", "Backslash", 220}, {"]}", "BracketRight", 221}, {"'\"", "Quote", 222},
};

static Key key_typing(gunichar character, int modifiers)
{
    Key key = {0};
    if (character < 0x80 && g_ascii_isalpha(character)) {
        key.number = (unsigned char)g_ascii_toupper((char)character);
        g_snprintf(key.code, NAME_SIZE, "Key%c", key.number);
        /* "ctrl+A" is how people write ctrl+a. */
        if (modifiers)
            character =
                modifiers & SHIFT ? g_unichar_toupper(character) : g_unichar_tolower(character);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(sign_keys); i++) {
        if (!g_utf8_strchr(sign_keys[i].characters, -1, character))
            continue;
        key.number = sign_keys[i].number;
        g_strlcpy(key.code, sign_keys[i].code, NAME_SIZE);
        if (modifiers & SHIFT)
            character = (gunichar)sign_keys[i].characters[1];
    }
    g_unichar_to_utf8(character, key.key);
    g_unichar_to_utf8(character, key.text);
    return key;
}

static bool find_key(const char *name, int modifiers, Key *key, GError **error)
{
    uint32_t keysym = keysym_named(name, error);
    if (!keysym)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(named_keys); i++) {
        if (named_keys[i].keysym == keysym) {
            *key = named_keys[i].key;
            return true;
        }
    }
    if (keysym >= XK_F1 && keysym <= XK_F24) {
        *key = (Key){.number = F1_NUMBER + (int)(keysym - XK_F1)};
        g_snprintf(key->key, NAME_SIZE, "F%u", keysym - XK_F1 + 1);
        g_strlcpy(key->code, key->key, NAME_SIZE);
    } else if (keysym <= 0xff || g_utf8_strlen(name, -1) == 1) {
        *key = key_typing(keysym & UNICODE_BITS, modifiers);
    } else {
        return fail(error, ERROR_INVALID, "the key \"%s\" cannot be pressed in a page", name);
    }
    return true;
}

/* A "+" where a name should start is the key of that name. Returns the count, or 0 on failure. */
static size_t read_chord(const char *chord, Key keys[CHORD_MAX], GError **error)
{
    int modifiers = 0;
    for (size_t count = 0; count < CHORD_MAX && *chord; chord++) {
        size_t length = 1 + strcspn(chord + 1, "+");
        g_autofree char *name = g_strndup(chord, length);
        if (!find_key(length > 1 ? g_strstrip(name) : name, modifiers, &keys[count], error))
            return 0;
        modifiers |= keys[count++].modifier;
        chord += length;
        if (!*chord)
            return count;
    }
    return fail(error, ERROR_INVALID, "give a key, or up to %d with \"+\" between them", CHORD_MAX);
}

static json_t *key_event(const Key *key, int modifiers, bool down)
{
    const char *text = down && !(modifiers & ~SHIFT) ? key->text : "";
    return json_pack("{s:s, s:s, s:s, s:i, s:i, s:s}", "type",
                     !down   ? "keyUp"
                     : *text ? "keyDown"
                             : "rawKeyDown",
                     "key", key->key, "code", key->code, "windowsVirtualKeyCode", key->number,
                     "modifiers", modifiers, "text", text);
}

bool keyboard_press(Tab *tab, const char *chord, GError **error)
{
    Key keys[CHORD_MAX];
    size_t count = read_chord(chord, keys, error);
    int modifiers = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        bool down = i < count;
        const Key *key = &keys[down ? i : 2 * count - 1 - i];
        modifiers = down ? modifiers | key->modifier : modifiers & ~key->modifier;
        if (!tab_do(tab, "Input.dispatchKeyEvent", key_event(key, modifiers, down), error))
            return false;
    }
    return count > 0;
}
