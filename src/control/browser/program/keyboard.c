#include "control/browser/program/keyboard.h"

#include <X11/keysym.h>

#include "control/desktop/keys.h"

enum {
    ALT = 1,
    CONTROL = 2,
    META = 4,
    SHIFT = 8,
    NAME_SIZE = 16,
    F1_NUMBER = 112,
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

static bool find_key(uint32_t keysym, int modifiers, Key *key)
{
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
    } else if (keysym <= 0xff || keysym >= UNICODE_KEYSYMS) {
        *key = key_typing(keysym % UNICODE_KEYSYMS, modifiers);
    } else {
        return false;
    }
    return true;
}

/* NULL on failure. */
static Key *read_chord(const char *chord, size_t *count, GError **error)
{
    g_autoptr(GArray) keysyms = g_array_new(false, false, sizeof(uint32_t));
    if (!chord_add(keysyms, chord, error))
        return NULL;
    g_autofree Key *keys = g_new0(Key, keysyms->len);
    *count = keysyms->len;
    int modifiers = 0;
    for (size_t i = 0; i < *count; modifiers |= keys[i++].modifier)
        if (!find_key(g_array_index(keysyms, uint32_t, i), modifiers, &keys[i]))
            return fail_null(error, ERROR_INVALID, "\"%s\" cannot be pressed in a page", chord);
    return g_steal_pointer(&keys);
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
    size_t count = 0;
    g_autofree Key *keys = read_chord(chord, &count, error);
    if (!keys)
        return false;
    int modifiers = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        bool down = i < count;
        const Key *key = &keys[down ? i : 2 * count - 1 - i];
        modifiers = down ? modifiers | key->modifier : modifiers & ~key->modifier;
        if (!tab_do(tab, "Input.dispatchKeyEvent", key_event(key, modifiers, down), error))
            return false;
    }
    return true;
}
