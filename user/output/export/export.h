/*
 * The formats that a session can be written in. To add one, write a file in export/ that
 * defines its function, and give it a row in export.c.
 */
#pragma once

#include "output/export/choice.h"
#include "replay/mark_window.h"

struct export_request {
    const char *session;
    const char *const *symbol_paths; /* ends in NULL, or is NULL */
    const char *path;
    struct choice choice;                  /* not for the formats that hold every event */
    const struct frame_rules *frame_rules; /* or NULL */
    struct mark_window window;
};

struct export_format {
    const char *name;
    /* Writes the file whole or not at all. */
    bool (*write)(const struct export_request *request, GError **error);
    const char *events_file; /* what --data-format calls it; NULL unless it holds every event */
    bool has_measure;
};

/* In any letter case. The error lists the formats. */
const struct export_format *export_format_find(const char *name, bool every_event, GError **error);

bool export_csv(const struct export_request *request, GError **error);
bool export_db(const struct export_request *request, GError **error);
bool export_trace(const struct export_request *request, GError **error);
bool export_pprof(const struct export_request *request, GError **error);
bool export_folded(const struct export_request *request, GError **error);
bool export_massif(const struct export_request *request, GError **error);
bool export_torch(const struct export_request *request, GError **error);
