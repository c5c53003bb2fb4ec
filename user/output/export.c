#include "output/export.h"

static const struct export_format FORMATS[] = {
    {"csv", "events.csv", export_csv},
    {"db", "events.db", export_db},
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
