#include "session/analyses.h"

/* By bit. */
static const char *const NAMES[] = {"leaks", "inefficient", "decompose"};

const char *analysis_name(enum analysis_kind kind)
{
    return NAMES[__builtin_ctz(kind)];
}

bool analyses_parse(const char *text, unsigned *mask, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    *mask = 0;
    for (char **name = names; *name; name++) {
        size_t bit = 0;
        while (bit < G_N_ELEMENTS(NAMES) && g_ascii_strcasecmp(g_strstrip(*name), NAMES[bit]))
            bit++;
        if (bit == G_N_ELEMENTS(NAMES))
            return failure(error, "'%s' is none of leaks, inefficient and decompose", *name);
        *mask |= 1U << bit;
    }
    return *mask || failure(error, "the list of analyses is empty");
}
