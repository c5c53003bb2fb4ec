#include "collect/probes/runtimes/signature.h"

#include <glib.h>
#include <string.h>

static const char *const PLAIN[] = {
    "bool",           "char", "signed char", "unsigned char", "short",
    "unsigned short", "int",  "float",       "unsigned int",  "double",
    "__half",         "dim3", NULL};
static const char *const WORDS[] = {"long", "unsigned long", "long long", "unsigned long long",
                                    NULL};

static enum parameter_kind classify(const char *start, const char *end)
{
    g_autofree char *type = g_strstrip(g_strndup(start, end - start));
    if (g_str_has_suffix(type, "const*"))
        return PARAMETER_CONST_POINTER;
    if (g_str_has_suffix(type, "*") || g_strv_contains(WORDS, type))
        return PARAMETER_WORD;
    return g_strv_contains(PLAIN, type) ? PARAMETER_PLAIN : PARAMETER_STRUCT;
}

static int nesting(char letter)
{
    return strchr("(<[{", letter) ? 1 : strchr(")>]}", letter) ? -1 : 0;
}

bool signature_parse(const char *name, enum parameter_kind *kinds, size_t most, size_t *count)
{
    if (!g_str_has_suffix(name, ")"))
        return false;
    const char *close = name + strlen(name) - 1, *open = close;
    for (int depth = -1; depth && open > name;)
        depth += nesting(*--open);
    if (*open != '(')
        return false;

    *count = 0;
    int depth = 0;
    for (const char *start = open + 1, *at = start; open + 1 < close && at <= close; at++) {
        if (!depth && (*at == ',' || at == close)) {
            if (*count < most)
                kinds[*count] = classify(start, at);
            ++*count;
            start = at + 1;
        }
        depth += nesting(*at);
    }
    return true;
}
