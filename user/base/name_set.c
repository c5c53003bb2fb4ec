#include "base/name_set.h"

static bool refuse(const char *word, const char *const *names, GError **error)
{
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
        unsigned bit = 0;
        while (names[bit] && g_ascii_strcasecmp(g_strstrip(*word), names[bit]))
            bit++;
        if (!names[bit])
            return refuse(*word, names, error);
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
