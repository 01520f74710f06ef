#include "control/desktop/keys.h"

#include <X11/XF86keysym.h>
#include <X11/keysym.h>

#include "base/text.h"

enum {
    CHORD_MAX = 16
};

/* Small letters, with no "_". Spaces part the names of one key. */
static const struct {
    const char *names;
    uint32_t keysym;
} keys[] = {
    {"ctrl control ctrll controll ctrlleft controlleft", XK_Control_L},
    {"ctrlr controlr ctrlright controlright", XK_Control_R},
    {"shift shiftl shiftleft", XK_Shift_L},
    {"shiftr shiftright", XK_Shift_R},
    {"alt altl altleft option", XK_Alt_L},
    {"altr altright altgr", XK_Alt_R},
    {"super superl meta metal metaleft win windows cmd command", XK_Super_L},
    {"superr metar metaright", XK_Super_R},
    {"enter return", XK_Return},
    {"escape esc", XK_Escape},
    {"tab", XK_Tab},
    {"space spacebar", XK_space},
    {"backspace", XK_BackSpace},
    {"delete del", XK_Delete},
    {"insert ins", XK_Insert},
    {"home", XK_Home},
    {"end", XK_End},
    {"pageup pgup prior", XK_Page_Up},
    {"pagedown pgdn next", XK_Page_Down},
    {"left arrowleft", XK_Left},
    {"right arrowright", XK_Right},
    {"up arrowup", XK_Up},
    {"down arrowdown", XK_Down},
    {"capslock", XK_Caps_Lock},
    {"numlock", XK_Num_Lock},
    {"scrolllock", XK_Scroll_Lock},
    {"print printscreen", XK_Print},
    {"pause", XK_Pause},
    {"menu contextmenu", XK_Menu},
    {"kpenter", XK_KP_Enter},
    {"kpadd", XK_KP_Add},
    {"kpsubtract", XK_KP_Subtract},
    {"kpmultiply", XK_KP_Multiply},
    {"kpdivide", XK_KP_Divide},
    {"kpdecimal", XK_KP_Decimal},
    {"xf86back browserback", XF86XK_Back},
    {"xf86forward browserforward", XF86XK_Forward},
    {"ampersand", '&'},
    {"apostrophe quote", '\''},
    {"asciicircum", '^'},
    {"asciitilde", '~'},
    {"asterisk", '*'},
    {"at", '@'},
    {"backslash", '\\'},
    {"bar", '|'},
    {"braceleft", '{'},
    {"braceright", '}'},
    {"bracketleft", '['},
    {"bracketright", ']'},
    {"colon", ':'},
    {"comma", ','},
    {"dollar", '$'},
    {"equal", '='},
    {"exclam", '!'},
    {"grave backquote", '`'},
    {"greater", '>'},
    {"less", '<'},
    {"minus", '-'},
    {"numbersign", '#'},
    {"parenleft", '('},
    {"parenright", ')'},
    {"percent", '%'},
    {"period", '.'},
    {"plus", '+'},
    {"question", '?'},
    {"quotedbl", '"'},
    {"semicolon", ';'},
    {"slash", '/'},
    {"underscore", '_'},
};

static const struct {
    const char *prefix;
    unsigned first, last;
    uint32_t keysym; /* of the first */
} numbered_keys[] = {{"f", 1, 24, XK_F1}, {"kp", 0, 9, XK_KP_0}};

uint32_t keysym_typing(gunichar character, GError **error)
{
    if (character == '\n' || character == '\r')
        return XK_Return;
    if (character == '\t')
        return XK_Tab;
    if (g_unichar_iscntrl(character))
        return fail(error, ERROR_INVALID, "no key types U+%04X; press a key by its name",
                    character);
    return character <= 0xff ? character : UNICODE_KEYSYMS + character;
}

static uint32_t find_numbered(const char *name)
{
    guint64 number = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(numbered_keys); i++)
        if (g_str_has_prefix(name, numbered_keys[i].prefix) &&
            g_ascii_string_to_unsigned(name + strlen(numbered_keys[i].prefix), 10,
                                       numbered_keys[i].first, numbered_keys[i].last, &number,
                                       NULL))
            return numbered_keys[i].keysym + number - numbered_keys[i].first;
    return 0;
}

static uint32_t keysym_named(const char *name, GError **error)
{
    if (g_utf8_strlen(name, -1) == 1)
        return keysym_typing(g_utf8_get_char(name), error);
    g_autoptr(GString) plain = g_string_new(NULL);
    for (const char *at = name; *at; at++)
        if (!strchr("_ ", *at))
            g_string_append_c(plain, g_ascii_tolower(*at));
    g_autoptr(GStrvBuilder) seen = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_auto(GStrv) names = g_strsplit(keys[i].names, " ", -1);
        if (g_strv_contains((const char *const *)names, plain->str))
            return keys[i].keysym;
        g_strv_builder_add(seen, names[0]);
    }
    uint32_t numbered = find_numbered(plain->str);
    if (numbered)
        return numbered;
    g_auto(GStrv) known = g_strv_builder_end(seen);
    g_autofree char *suggestion = text_suggestion(plain->str, (const char *const *)known);
    return fail(error, ERROR_INVALID, "unknown key \"%s\"%s", name,
                *suggestion ? suggestion
                            : "; give one character, or a name such as enter, ctrl or F5");
}

/* A "+" where a name begins is the key of that name. */
bool chord_add(GArray *chord, const char *text, GError **error)
{
    for (const char *end;; text = end + 1) {
        if (chord->len == CHORD_MAX)
            return fail(error, ERROR_INVALID, "a chord has at most %d keys", CHORD_MAX);
        const char *start = text + strspn(text, " ");
        end = strchrnul(start + (*start == '+'), '+');
        g_autofree char *name = g_strstrip(g_strndup(text, end - text));
        uint32_t keysym = keysym_named(g_str_equal(text, " ") ? text : name, error);
        g_array_append_val(chord, keysym);
        if (!keysym || !*end)
            return keysym;
    }
}
