#include "output/export/export.h"

static const struct export_format FORMATS[] = {
    {"csv", export_csv, .events_file = "events.csv"},
    {"db", export_db, .events_file = "events.db"},
    {"trace", export_trace, .has_measure = false},
    {"pprof", export_pprof, .has_measure = true},
    {"folded", export_folded, .has_measure = true},
    {"massif", export_massif, .has_measure = false},
    {"torch", export_torch, .has_measure = false},
};

const struct export_format *export_format_find(const char *name, bool every_event, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        if (every_event && !FORMATS[i].events_file)
            continue;
        if (!g_ascii_strcasecmp(name, FORMATS[i].name))
            return &FORMATS[i];
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", FORMATS[i].name);
    }
    error_set(error, 0, "'%s' is not a format; the formats are %s", name, known->str);
    return NULL;
}
