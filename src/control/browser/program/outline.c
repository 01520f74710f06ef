#include "control/browser/program/outline.h"

enum {
    OUTLINE_MAX = 1 << 20,
    URL_LENGTH_MAX = 200,
    TEXT_LENGTH_MAX = 100000,
    DEPTH_MAX = 2000,
    INDENT_MAX = 20,
};

typedef struct {
    Tab *tab;
    GString *text;
    char *words;        /* of the last line, if that is plain text */
    size_t words_start; /* of that line */
    GError *failure;    /* that ends the walk */
} Outline;

/* Where a walk is. */
typedef struct {
    json_t *nodes;    /* a frame's, by their ids */
    const char *said; /* by the nearest line above, and not to be said again */
    int indent, depth;
} Place;

/* Roles that get no line, and nor does what is in them. */
static const char *const silent_roles[] = {"InlineTextBox", "LineBreak", "ListMarker", NULL};

/* Roles that get a line only if they have a name, or can take the focus. */
static const char *const plain_roles[] = {
    "generic",    "none",          "paragraph",     "LabelText",   "strong",        "emphasis",
    "code",       "mark",          "time",          "superscript", "subscript",     "rowgroup",
    "group",      "image",         "separator",     "listitem",    "MenuListPopup", "Legend",
    "StaticText", "sectionheader", "sectionfooter", NULL};

/* Roles whose line says all. */
static const char *const whole_roles[] = {"StaticText", "Date",       "DateTime", "InputTime",
                                          "ColorWell",  "spinbutton", NULL};

static const char *const states[] = {"checked",  "pressed",  "selected",       "expanded",
                                     "disabled", "readonly", "required",       "invalid",
                                     "focused",  "modal",    "multiselectable"};

static json_t *property(const json_t *node, const char *name)
{
    const json_t *properties = json_object_get(node, "properties");
    for (size_t i = 0; i < json_array_size(properties); i++)
        if (g_str_equal(text_at(json_array_get(properties, i), "name"), name))
            return value_at(json_array_get(properties, i), "value.value");
    return NULL;
}

/* No text of a page can start a line, or end its quotes. */
static void put_escaped(GString *text, const char *from, size_t most)
{
    const char *at = from;
    for (; *at && (size_t)(at - from) < most; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character == '\n')
            g_string_append(text, "\\n");
        else if (character == '"' || character == '\\')
            g_string_append_c(g_string_append_c(text, '\\'), *at);
        else if (g_unichar_iscntrl(character) || g_unichar_isspace(character))
            g_string_append_c(text, ' ');
        else
            g_string_append_unichar(text, character);
    }
    g_string_append(text, *at ? "…" : "");
}

char *outline_spelling(const char *text)
{
    GString *spelling = g_string_new(NULL);
    put_escaped(spelling, text, TEXT_LENGTH_MAX);
    return g_string_free(spelling, false);
}

static void put_quoted(GString *text, const char *label, const char *value, size_t most)
{
    if (!*value)
        return;
    g_string_append_printf(text, " %s\"", label);
    put_escaped(text, value, most);
    g_string_append_c(text, '"');
}

static void put_states(GString *text, const json_t *node)
{
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
        const json_t *state = property(node, states[i]);
        const char *word = json_string_value(state) ?: json_is_true(state) ? "true" : "false";
        if (!g_str_equal(word, "false"))
            g_string_append_printf(text, " %s%s", states[i],
                                   g_str_equal(word, "mixed") ? "=mixed" : "");
    }
}

static int ref_of(Tab *tab, const json_t *node)
{
    void *id = GINT_TO_POINTER(number_at(node, "backendDOMNodeId"));
    void *ref = g_hash_table_lookup(tab->refs, id);
    if (!ref) {
        ref = GINT_TO_POINTER(++tab->browser->last_ref);
        g_hash_table_insert(tab->refs, id, ref);
        g_hash_table_insert(tab->nodes, ref, id);
    }
    return GPOINTER_TO_INT(ref);
}

/* A label's text is said again as the name of the control that follows it. */
static void drop_label(Outline *outline, const char *name, bool is_text)
{
    if (!is_text && g_strcmp0(outline->words, name) == 0)
        g_string_truncate(outline->text, outline->words_start);
    g_free(outline->words);
    outline->words = is_text ? g_strdup(name) : NULL;
    outline->words_start = outline->text->len;
}

static void put_line(Outline *outline, const json_t *node, const char *name, int indent)
{
    GString *text = outline->text;
    const char *role = text_at(node, "role.value");
    g_autofree char *small_role = g_ascii_strdown(role, -1);
    drop_label(outline, name, g_str_equal(role, "StaticText"));
    g_string_append_printf(text, "%*se%d", 2 * MIN(indent, INDENT_MAX), "",
                           ref_of(outline->tab, node));
    if (!g_str_equal(role, "StaticText"))
        g_string_append_printf(text, " %s", small_role);
    put_quoted(text, "", name, TEXT_LENGTH_MAX);
    if (g_str_equal(role, "heading"))
        g_string_append_printf(text, " level=%g", json_number_value(property(node, "level")));
    if (json_is_number(value_at(node, "value.value")))
        g_string_append_printf(text, " value=%.7g",
                               json_number_value(value_at(node, "value.value")));
    put_quoted(text, "value=", text_at(node, "value.value"), TEXT_LENGTH_MAX);
    if (g_str_equal(role, "link"))
        put_quoted(text, "url=", json_string_value(property(node, "url")) ?: "", URL_LENGTH_MAX);
    put_states(text, node);
    g_string_append_c(text, '\n');
}

static bool has_line(const json_t *node, const char *name, const Place *place)
{
    const char *role = text_at(node, "role.value");
    if (json_is_true(value_at(node, "ignored")) || !value_at(node, "backendDOMNodeId") ||
        g_str_equal(role, "RootWebArea") || g_str_has_prefix(role, "Layout"))
        return false;
    if (!g_strv_contains(plain_roles, role) || json_is_true(property(node, "focusable")))
        return true;
    return *name && !strstr(place->said, name);
}

/* Notes a failure, unless it is that of a frame that has gone meanwhile. */
static json_t *ask(Outline *outline, const char *method, json_t *parameters, bool may_refuse)
{
    g_autoptr(GError) failure = NULL;
    json_t *reply = tab_ask(outline->tab, method, parameters, &failure);
    if (!reply && may_refuse)
        is_refusal(&failure, &outline->failure);
    else if (!reply)
        outline->failure = g_steal_pointer(&failure);
    return reply;
}

static void walk_frame(Outline *outline, const char *frame, Place place);

static void enter_frame(Outline *outline, const json_t *owner, Place place)
{
    json_auto_t *reply =
        ask(outline, "DOM.describeNode",
            json_pack("{s:i}", "backendNodeId", number_at(owner, "backendDOMNodeId")), true);
    if (*text_at(reply, "node.frameId"))
        walk_frame(outline, text_at(reply, "node.frameId"), place);
}

static void walk(Outline *outline, const json_t *node, Place place)
{
    const char *role = text_at(node, "role.value");
    if (outline->failure || outline->text->len > OUTLINE_MAX || ++place.depth > DEPTH_MAX ||
        g_strv_contains(silent_roles, role))
        return;
    g_autofree char *name = g_strstrip(g_strdup(text_at(node, "name.value")));
    if (has_line(node, name, &place)) {
        put_line(outline, node, name, place.indent++);
        const char *value = text_at(node, "value.value");
        place.said = *value ? value : name;
    }
    json_object_del(place.nodes, text_at(node, "nodeId")); /* so that no loop is walked */
    if (g_str_has_prefix(role, "Iframe"))
        enter_frame(outline, node, place);
    const json_t *children = g_strv_contains(whole_roles, role) ? NULL : value_at(node, "childIds");
    for (size_t i = 0; i < json_array_size(children); i++)
        walk(outline,
             json_object_get(place.nodes, json_string_value(json_array_get(children, i)) ?: ""),
             place);
}

static void walk_frame(Outline *outline, const char *frame, Place place)
{
    json_auto_t *reply =
        ask(outline, "Accessibility.getFullAXTree", json_pack("{s:s*}", "frameId", frame), frame);
    const json_t *list = json_object_get(reply, "nodes");
    json_auto_t *nodes = json_object();
    for (size_t i = 0; i < json_array_size(list); i++)
        json_object_set(nodes, text_at(json_array_get(list, i), "nodeId"), json_array_get(list, i));
    walk(outline, json_array_get(list, 0), (Place){nodes, "", place.indent, place.depth});
}

char *outline_of(Tab *tab, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    Outline outline = {tab, text};
    walk_frame(&outline, NULL, (Place){0});
    g_free(outline.words);
    if (outline.failure) {
        g_propagate_prefixed_error(error, outline.failure, "cannot read the page: ");
        return NULL;
    }
    if (text->len > OUTLINE_MAX)
        g_string_append(text, "(The outline is cut off here, after 1 MiB.)\n");
    return g_string_free(g_steal_pointer(&text), false);
}
