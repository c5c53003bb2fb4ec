#include "collect/options/tensor_watch.h"

#define OPERATOR "[A-Za-z_][\\w.]*(::[\\w.]+)?"

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

bool tensor_watch_check(const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ",", 3);
    if (g_strv_length(parts) < 2)
        return failure(error, "give symbol=NAME, alloc=FUNCTION, or for tensors "
                              "[START[:OUTPUT]],END[,full-content], as in "
                              "aten::addmm:0,aten::relu");
    if (!matches("^ *(" OPERATOR " *(: *\\d{1,4} *)?)?$", parts[0]))
        return failure(error, "'%s' is not an operator, with or without the number of an output",
                       parts[0]);
    if (!matches("^ *" OPERATOR " *$", parts[1]))
        return failure(error, "'%s' is not an operator at which to end", parts[1]);
    if (parts[2] && !matches("(?i)^ *full-content *$", parts[2]))
        return failure(error, "only full-content may follow the end, not '%s'", parts[2]);
    return true;
}
