/* events.csv. */
#include <string.h>

#include "import/escape.h"
#include "output/export/event_rows.h"
#include "output/export/export.h"
#include "output/output_file.h"

static const bool HOLDS_USER_TEXT[EVENT_COLUMN_COUNT] = {[EVENT_NAME] = true,
                                                         [EVENT_DEVICE] = true,
                                                         [EVENT_PYTHON_STACK] = true,
                                                         [EVENT_C_STACK] = true};

static void write_cell(FILE *stream, const char *text, bool is_user_text)
{
    /* Where a semicolon separates cells, what follows one would otherwise begin a cell. */
    bool quoted = strpbrk(text, "\",;\n");
    if (quoted)
        fputc_unlocked('"', stream);
    if (is_user_text && escape_needs_apostrophe(text))
        fputc_unlocked('\'', stream);
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        fwrite_unlocked(text, 1, quote + 1 - text, stream);
        fputc_unlocked('"', stream);
    }
    fputs_unlocked(text, stream);
    if (quoted)
        fputc_unlocked('"', stream);
}

static bool write_rows(const struct draft *draft, void *rows, G_GNUC_UNUSED GError **error)
{
    for (const char *const *cells = EVENT_COLUMNS; cells && !ferror_unlocked(draft->stream);
         cells = event_rows_next(rows)) {
        for (size_t i = 0; i < EVENT_COLUMN_COUNT; i++) {
            write_cell(draft->stream, cells[i] ?: NO_VALUE, cells[i] && HOLDS_USER_TEXT[i]);
            fputc_unlocked(i + 1 < EVENT_COLUMN_COUNT ? ',' : '\n', draft->stream);
        }
    }
    return true;
}

bool export_csv(const struct export_request *request, GError **error)
{
    OWNED(event_rows) *rows = event_rows_open(request, error);
    return rows && output_file_fill(request->path, write_rows, rows, error);
}
