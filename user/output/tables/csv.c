#include "output/tables/csv.h"

#include <string.h>

#include "base/text.h"
#include "output/output_file.h"

static void write_text(FILE *stream, const char *text, bool always_quoted)
{
    g_autofree char *safe = text_printable(text);
    /* Some spreadsheets split cells at both commas and semicolons. */
    bool quoted = always_quoted || strpbrk(safe, "\",;");
    if (quoted)
        fputc('"', stream);
    if (text_begins_formula(safe))
        fputc('\'', stream);
    for (const char *at = safe; *at; at++) {
        if (*at == '"')
            fputc_unlocked('"', stream);
        if (text_parts_formula(at))
            fputs_unlocked("\\x3b", stream);
        else
            fputc_unlocked(*at, stream);
    }
    if (quoted)
        fputc('"', stream);
}

static void write_cell(FILE *stream, const struct cell *cell, bool always_quoted)
{
    g_autofree char *text = cell_format(cell);
    /* Its minus sign begins no formula. */
    if (cell->type == CELL_CHANGE)
        fprintf(stream, always_quoted ? "\"%s\"" : "%s", text);
    else
        write_text(stream, text, always_quoted);
}

static void write_field(FILE *stream, const char *key, const struct cell *cell)
{
    fprintf(stream, "%s:,", key);
    write_cell(stream, cell, true);
    fputc('\n', stream);
}

static void write_fields(FILE *stream, const struct table *table)
{
    for (unsigned column = 0; column < table->shown; column++) {
        const char *key = table->columns->pdata[column];
        const struct cell *cell = table_cell(table, 0, column);
        if (cell->type != CELL_LIST)
            write_field(stream, key, cell);
        else
            for (char **text = cell->list; *text; text++)
                write_field(stream, key, &(struct cell){CELL_TEXT, .text = *text});
    }
}

static void write_rows(FILE *stream, const struct table *table)
{
    for (unsigned column = 0; column < table->shown; column++) {
        write_text(stream, table->columns->pdata[column], false);
        fputc(column + 1 < table->shown ? ',' : '\n', stream);
    }
    for (size_t row = 0; row < table_rows(table); row++) {
        for (unsigned column = 0; column < table->shown; column++) {
            write_cell(stream, table_cell(table, row, column), false);
            fputc(column + 1 < table->shown ? ',' : '\n', stream);
        }
    }
}

void csv_write_tables(FILE *stream, const GPtrArray *tables)
{
    for (guint i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        if (table->page_only)
            continue;
        fprintf(stream, "%s%s\n", i ? "\n" : "", table->title);
        if (table->shape == TABLE_FIELDS)
            write_fields(stream, table);
        else
            write_rows(stream, table);
    }
}

static bool fill(const struct draft *draft, void *tables, G_GNUC_UNUSED GError **error)
{
    csv_write_tables(draft->stream, tables);
    return true;
}

bool csv_write_file(const char *path, const GPtrArray *tables, GError **error)
{
    return output_file_fill(path, fill, (void *)tables, error);
}
