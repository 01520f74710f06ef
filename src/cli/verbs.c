#include "cli/verbs.h"

#include "base/fields.h"

const Verb *verb_at(const Verbs *verbs, size_t index)
{
    return (const Verb *)((const char *)verbs->rows + index * verbs->row_size);
}

const void *verb_find(const Verbs *verbs, const Invocation *invocation, GError **error)
{
    g_auto(GStrv) before = g_strsplit(verbs->before, " ", -1);
    size_t place = g_strv_length(before) - 1;
    g_autofree const char **names = g_new0(const char *, verbs->count + 1);
    for (size_t i = 0; i < verbs->count; i++)
        names[i] = verb_at(verbs, i)->name;
    json_auto_t *name = json_string(invocation->operands[place]);
    int index = 0;
    if (!read_choice(&(Field){.choices = names}, name, &index, error))
        return NULL;
    const Verb *verb = verb_at(verbs, (size_t)index);
    size_t count = invocation->operand_count - place - 1;
    if (count < verb->least || count > verb->most)
        return fail_null(error, ERROR_INVALID, "the usage is `hutch %s %s%s%s`", verbs->before,
                         verb->name, *verb->operands ? " " : "", verb->operands);
    return verb;
}
