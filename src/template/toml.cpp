#include "template/toml.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <sstream>
#include <vector>

#include <toml++/toml.h>

namespace
{

json_t *convert(const toml::node &node, json_t *places);

/* Returns the new place's own keys. */
json_t *add_place(json_t *places, std::string_view key, const toml::source_region &source,
                  bool bare)
{
    json_t *keys = json_object();
    json_t *place =
        json_pack("{s:i, s:b, s:o}", "line", int(source.begin.line), "bare", bare, "keys", keys);
    json_object_setn_new(places, key.data(), key.size(), place);
    return keys;
}

json_t *convert_table(const toml::table &table, json_t *places)
{
    std::vector<std::pair<const toml::key *, const toml::node *>> members;
    for (const auto &[key, node] : table)
        members.emplace_back(&key, &node);
    std::sort(members.begin(), members.end(), [](const auto &a, const auto &b) {
        return a.first->source().begin < b.first->source().begin;
    });

    json_auto_t *object = json_object();
    for (const auto &[key, node] : members) {
        const toml::source_region &source = key->source();
        if (key->str().find('\0') != std::string_view::npos)
            throw toml::parse_error("a key cannot hold a NUL character", source);
        bool bare = source.begin.column == 1 && source.end.column == 1 + key->length();
        json_t *value = convert(*node, add_place(places, key->str(), source, bare));
        json_object_setn_new(object, key->data(), key->length(), value);
    }
    return json_incref(object);
}

json_t *convert_array(const toml::array &items, json_t *places)
{
    json_auto_t *array = json_array();
    for (const toml::node &item : items) {
        std::string key = "item " + std::to_string(json_array_size(array) + 1);
        json_array_append_new(array, convert(item, add_place(places, key, item.source(), false)));
    }
    return json_incref(array);
}

json_t *convert(const toml::node &node, json_t *places)
{
    if (const auto *table = node.as_table())
        return convert_table(*table, places);
    if (const auto *array = node.as_array())
        return convert_array(*array, places);
    if (const auto *string = node.as_string())
        return json_stringn(string->get().data(), string->get().size());
    if (const auto *integer = node.as_integer())
        return json_integer(integer->get());
    if (const auto *boolean = node.as_boolean())
        return json_boolean(boolean->get());
    if (const auto *real = node.as_floating_point()) {
        if (!std::isfinite(real->get()))
            throw toml::parse_error("inf and nan have no meaning here", node.source());
        return json_real(real->get());
    }
    std::ostringstream moment;
    node.visit([&](const auto &value) { moment << value; });
    return json_string(moment.str().c_str());
}

} // namespace

json_t *toml_parse(const char *text, size_t size, json_t **places, json_error_t *problem)
{
    *places = json_object();
    try {
        return convert_table(toml::parse(std::string_view(text, size)), *places);
    } catch (const toml::parse_error &error) {
        problem->line = int(error.source().begin.line);
        std::snprintf(problem->text, sizeof problem->text, "%s", error.what());
        return nullptr;
    }
}
