/* Every event of a session as a row of text, streamed. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "import/forms.h"
#include "output/export/export.h"

struct event_rows;

/*
 * Reads the session once, since frames are named long after their first use. Of the request's
 * choice only the layers count: the rows are those of a recording of just these, with a note. Its
 * window leaves out the releases of older blocks too.
 */
struct event_rows *event_rows_open(const struct export_request *request, GError **error);
void event_rows_free(struct event_rows *rows);
DEFINE_OWNED(event_rows, event_rows_free)

/* A cell for each enum event_column, NULL where there is no value; NULL after the last row. */
const char *const *event_rows_next(struct event_rows *rows);
