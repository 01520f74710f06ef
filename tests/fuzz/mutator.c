/* jansson has no coverage to guide libFuzzer, so most changes to JSON are made value by value. */
#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

static const char *const oddities[] = {
    "null",
    "true",
    "false",
    "0",
    "-1",
    "0.5",
    "1e308",
    "-1e308",
    "2147483648",
    "-2147483649",
    "\"\"",
    "\"\\u0000\"",
    "[]",
    "{}",
    "[[]]",
    "[null]",
    "9223372036854775807",
};

static void gather(json_t *value, GPtrArray *all)
{
    const char *key;
    json_t *inner;
    g_ptr_array_add(all, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        gather(json_array_get(value, i), all);
    json_object_foreach (value, key, inner)
        gather(inner, all);
}

static size_t below(GRand *dice, size_t end)
{
    return g_rand_int(dice) % MAX(end, 1);
}

static json_t *mutate_text(const char *text)
{
    char changed[256];
    size_t size = MIN(g_strlcpy(changed, text, sizeof changed), sizeof changed - 1);
    return json_from_bytes(changed, LLVMFuzzerMutate((uint8_t *)changed, size, sizeof changed));
}

static json_t *replacement(GRand *dice, const json_t *old, const GPtrArray *all)
{
    json_int_t number = json_integer_value(old);
    size_t choice = below(dice, 4);
    if (choice > 1 && json_is_string(old))
        return mutate_text(json_string_value(old));
    if (choice > 1 && json_is_integer(old)) {
        LLVMFuzzerMutate((uint8_t *)&number, sizeof number, sizeof number);
        return json_integer(number);
    }
    return choice % 2 ? json_deep_copy(all->pdata[below(dice, all->len)])
                      : json_loads(oddities[below(dice, COUNT(oddities))],
                                   JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

static void mutate_array(GRand *dice, json_t *array, const GPtrArray *all)
{
    size_t index = below(dice, json_array_size(array));
    json_auto_t *fresh = replacement(dice, json_array_get(array, index), all);
    size_t choice = below(dice, 4);
    if (choice == 0)
        json_array_remove(array, index);
    else
        (choice == 1 ? json_array_insert : json_array_set)(array, index, fresh);
}

static void mutate_object(GRand *dice, json_t *object, const GPtrArray *all)
{
    void *at = json_object_iter(object);
    for (size_t steps = below(dice, json_object_size(object)); steps > 0; steps--)
        at = json_object_iter_next(object, at);
    size_t choice = below(dice, 6);
    json_auto_t *key = (choice == 1 ? mutate_text : json_from_text)(json_object_iter_key(at) ?: "");
    json_auto_t *fresh = replacement(dice, json_object_iter_value(at), all);
    if (choice == 0)
        json_object_del(object, json_string_value(key));
    else
        json_object_set(object, json_string_value(key), fresh);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    json_auto_t *root = seed % 8 ? json_loadb((char *)data, size, JSON_ALLOW_NUL, NULL) : NULL;
    if (!root)
        return LLVMFuzzerMutate(data, size, most);
    g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    gather(root, all);
    json_t *place = NULL;
    while (!json_is_array(place) && !json_is_object(place))
        place = all->pdata[below(dice, all->len)];
    (json_is_array(place) ? mutate_array : mutate_object)(dice, place, all);
    size = json_dumpb(root, (char *)data, most, JSON_COMPACT);
    return MIN(size, most);
}
