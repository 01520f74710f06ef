#include "image/catalog.h"

#include "image/reference.h"

enum {
    NAMES_SHOWN = 20,
    FULL_NAME_MAX = 1024,
};

/* One name of one entry. */
typedef struct {
    json_t *entry;
    const char *id;   /* equal for entries that are the same image */
    const char *name; /* or NULL */
} Listing;

typedef bool Matcher(const Listing *listing, const char *wanted);

static void add_listing(GArray *listings, json_t *entry, const char *id_key, const char *name)
{
    Listing listing = {entry, json_get_string(entry, id_key), name};
    g_array_append_val(listings, listing);
}

static void list_saved(GArray *listings, json_t *entry)
{
    json_t *tags = json_object_get(entry, "RepoTags");
    for (size_t i = 0; i < MAX(json_array_size(tags), 1); i++)
        add_listing(listings, entry, "Config", json_string_value(json_array_get(tags, i)));
}

static void list_indexed(GArray *listings, json_t *entry)
{
    json_t *annotations = json_object_get(entry, "annotations");
    const char *full_name = json_get_string(annotations, "io.containerd.image.name");
    const char *name = json_get_string(annotations, "org.opencontainers.image.ref.name");
    if (full_name)
        add_listing(listings, entry, "digest", full_name);
    if (name || !full_name)
        add_listing(listings, entry, "digest", name);
}

static bool matches_exactly(const Listing *listing, const char *wanted)
{
    return !wanted || g_strcmp0(listing->name, wanted) == 0 || g_strcmp0(listing->id, wanted) == 0;
}

static char *spell_out(const char *name)
{
    g_auto(Reference) reference = {0};
    if (!name || strlen(name) > FULL_NAME_MAX || !reference_parse_name(name, &reference, NULL))
        return NULL;
    return reference_format(&reference);
}

/* "app" for "docker.io/library/app:latest". */
static bool matches_in_full(const Listing *listing, const char *wanted)
{
    g_autofree char *ours = spell_out(wanted);
    g_autofree char *theirs = spell_out(listing->name);
    return ours && g_strcmp0(ours, theirs) == 0;
}

/* "v1" for "app:v1". */
static bool matches_tag(const Listing *listing, const char *wanted)
{
    const char *colon = listing->name ? strrchr(listing->name, ':') : NULL;
    return colon && g_strcmp0(colon + 1, wanted) == 0;
}

static GArray *select_listings(const GArray *listings, const char *wanted)
{
    static Matcher *const matchers[] = {matches_exactly, matches_in_full, matches_tag};
    GArray *selected = g_array_new(false, false, sizeof(Listing));
    for (size_t m = 0; m < G_N_ELEMENTS(matchers) && selected->len == 0; m++)
        for (size_t i = 0; i < listings->len; i++)
            if (matchers[m](&g_array_index(listings, Listing, i), wanted))
                g_array_append_val(selected, g_array_index(listings, Listing, i));
    return selected;
}

/* Entries under one name that each state a platform are one image. */
static bool is_one_image(const GArray *listings)
{
    const Listing *first = &g_array_index(listings, Listing, 0);
    for (const Listing *other = first + 1; other < first + listings->len; other++) {
        bool sibling =
            g_strcmp0(first->name, other->name) == 0 && json_object_get(other->entry, "platform");
        if (!sibling && g_strcmp0(first->id, other->id) != 0)
            return false;
    }
    return true;
}

static char *join_names(const GArray *listings)
{
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < MIN(listings->len, NAMES_SHOWN); i++) {
        const Listing *listing = &g_array_index(listings, Listing, i);
        const char *name = listing->name ? listing->name : listing->id;
        g_string_append_printf(names, "%s%.200s", i ? ", " : "", name ? name : "one with no name");
    }
    if (listings->len > NAMES_SHOWN)
        g_string_append_printf(names, " and %u more", listings->len - NAMES_SHOWN);
    return g_string_free(names, false);
}

static json_t *choose(const GArray *listings, const char *wanted, DocumentForm form, GError **error)
{
    g_autoptr(GArray) selected = select_listings(listings, wanted);
    g_autofree char *names = join_names(selected->len ? selected : listings);
    if (selected->len == 0)
        return fail_null(error, ERROR_NOT_FOUND, "it holds no image \"%s\", only %s", wanted,
                         names);
    if (!is_one_image(selected))
        return fail_null(error, ERROR_INVALID,
                         "it holds several images; put a colon and one of these after the path: %s",
                         names);
    if (form == FORM_SAVED)
        return json_incref(g_array_index(selected, Listing, 0).entry);
    json_t *entries = json_array();
    for (size_t i = 0; i < selected->len; i++)
        json_array_append(entries, g_array_index(selected, Listing, i).entry);
    return json_pack("{so}", "manifests", entries);
}

json_t *catalog_choose(const Bundle *bundle, const char *wanted, DocumentForm *form, GError **error)
{
    /* Newer `docker save` archives have both files, and index.json may list what was not saved. */
    bool saved = bundle_archive_has(bundle, "manifest.json");
    *form = saved ? FORM_SAVED : FORM_OCI;
    json_auto_t *catalog = bundle_read_json(bundle, saved ? "manifest.json" : "index.json", error);
    if (!catalog)
        return NULL;
    json_t *entries = saved ? catalog : json_object_get(catalog, "manifests");
    g_autoptr(GArray) listings = g_array_new(false, false, sizeof(Listing));
    for (size_t i = 0; i < json_array_size(entries); i++)
        (saved ? list_saved : list_indexed)(listings, json_array_get(entries, i));
    if (listings->len == 0)
        return fail_null(error, ERROR_NOT_FOUND, "it holds no image");
    if (listings->len > INDEX_ENTRIES_MAX)
        return fail_null(error, ERROR_TOO_LARGE, "it lists more than %d names", INDEX_ENTRIES_MAX);
    return choose(listings, wanted, *form, error);
}
