#include "output/tables/json.h"

#include <json-c/json.h>

#include "base/text.h"

#define STYLE (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)

static json_object *text_value(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_object_new_string(valid);
}

static json_object *cell_value(const struct cell *cell)
{
    if (cell->type == CELL_TEXT)
        return text_value(cell->text);
    if (cell->type == CELL_NUMBER)
        return json_object_new_uint64(cell->number);
    if (cell->type == CELL_CHANGE)
        return json_object_new_int64(cell->change);
    if (cell->type == CELL_HUNDREDTHS) {
        g_autofree char *digits = cell_format(cell);
        return json_object_new_double_s((double)cell->number / 100, digits);
    }
    if (cell->type != CELL_LIST)
        return NULL;
    json_object *array = json_object_new_array();
    for (char **text = cell->list; *text; text++)
        json_object_array_add(array, text_value(*text));
    return array;
}

/* JSON goes to terminals too, and json-c escapes only the controls below the space. */
static void write_value(FILE *stream, json_object *value)
{
    const char *rest = json_object_to_json_string_ext(value, STYLE);
    for (const char *at = rest; *at; at = g_utf8_next_char(at)) {
        if (text_is_control(g_utf8_get_char(at))) {
            fprintf(stream, "%.*s\\u%04x", (int)(at - rest), rest, g_utf8_get_char(at));
            rest = g_utf8_next_char(at);
        }
    }
    fputs(rest, stream);
    json_object_put(value);
}

void json_write_cell(FILE *stream, const struct cell *cell)
{
    write_value(stream, cell_value(cell));
}

static void write_row(FILE *stream, const struct table *table, size_t row)
{
    json_object *object = json_object_new_object();
    for (unsigned column = 0; column < table->shown; column++)
        json_object_object_add(object, table->columns->pdata[column],
                               cell_value(table_cell(table, row, column)));
    write_value(stream, object);
}

/* Row by row, as a tree of the whole report would take several times its memory. */
static void write_rows(FILE *stream, const struct table *table)
{
    fputc('[', stream);
    for (size_t row = 0; row < table_rows(table); row++) {
        fputs(row ? ",\n  " : "\n  ", stream);
        write_row(stream, table, row);
    }
    fputc(']', stream);
}

void json_write(FILE *stream, const GPtrArray *tables)
{
    fputc('{', stream);
    for (guint i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        if (table->page_only)
            continue;
        fputs(i ? ",\n" : "\n", stream);
        write_value(stream, text_value(table->title));
        fputs(": ", stream);
        if (table->shape == TABLE_FIELDS)
            write_row(stream, table, 0);
        else
            write_rows(stream, table);
    }
    fputs("\n}\n", stream);
}
