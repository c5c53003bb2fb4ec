#include "base/name_set.h"

bool name_parse(const char *word, const char *const *names, unsigned *index, GError **error)
{
    for (*index = 0; names[*index]; ++*index)
        if (!g_ascii_strcasecmp(word, names[*index]))
            return true;
    g_autoptr(GString) choices = g_string_new(*names);
    while (*++names)
        g_string_append_printf(choices, "%s%s", names[1] ? ", " : " and ", *names);
    return failure(error, "'%s' is none of %s", word, choices->str);
}

bool name_set_parse(const char *text, const char *const *names, unsigned *set, GError **error)
{
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    *set = 0;
    for (char **word = words; *word; word++) {
        unsigned bit;
        if (!name_parse(g_strstrip(*word), names, &bit, error))
            return false;
        *set |= 1U << bit;
    }
    return *set || failure(error, "the list is empty");
}

char *name_set_format(unsigned set, const char *const *names)
{
    GString *text = g_string_new(NULL);
    for (unsigned bit = 0; names[bit]; bit++)
        if (set & 1U << bit)
            g_string_append_printf(text, "%s%s", text->len ? "," : "", names[bit]);
    return g_string_free(text, FALSE);
}
