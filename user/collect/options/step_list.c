#include "collect/options/step_list.h"

#include "base/units.h"

struct span {
    uint64_t first, last;
};

static bool parse_span(const char *text, struct span *span)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    return *ends && parse_count(g_strstrip(ends[0]), 1, UINT32_MAX, &span->first, NULL) &&
           parse_count(g_strstrip(ends[1] ?: ends[0]), span->first, UINT32_MAX, &span->last, NULL);
}

GArray *step_list_parse(const char *text, GError **error)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(struct span));
    for (char **item = items; *item; item++) {
        struct span span;
        if (!parse_span(*item, &span)) {
            error_set(error, 0, "'%s' is no step or rising span; steps count from 1, as in 2,5-7",
                      *item);
            return NULL;
        }
        g_array_append_val(list, span);
    }
    if (list->len)
        return g_steal_pointer(&list);
    error_set(error, 0, "the list of steps is empty");
    return NULL;
}

bool step_list_holds(const GArray *list, uint64_t step)
{
    for (guint i = 0; i < list->len; i++) {
        const struct span *span = &g_array_index(list, struct span, i);
        if (span->first <= step && step <= span->last)
            return true;
    }
    return false;
}
