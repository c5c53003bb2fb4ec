#include "output/html/page.h"

#include <inttypes.h>
#include <string.h>

#include "base/gzip.h"
#include "base/text.h"
#include "base/units.h"
#include "common/embed.h"
#include "output/html/page_rows.h"
#include "output/output_file.h"
#include "output/tables/json.h"

#define DATA_MARK "@DATA@"
#define COMPRESSION_LEVEL 4
/* Base64 adds a third to this, and the page's own files come on top: under 5 MB in all. */
#define MAX_PACKED_BYTES 3400000
/* Of each section's text before it is packed. */
#define MAX_SECTION_BYTES (2 * MIB)
#define MIN_SECTION_BYTES (32 * KIB)

EMBED_FILE(page_template, "page.html");

/* A page may have a million cells, and json-c takes several times as long over the plain ones. */
static void write_text(FILE *stream, const char *text)
{
    g_autofree char *printable = text_printable(text);
    if (strpbrk(printable, "\"\\")) {
        json_write_cell(stream, &(struct cell){CELL_TEXT, .text = printable});
        return;
    }
    fputc_unlocked('"', stream);
    fputs_unlocked(printable, stream);
    fputc_unlocked('"', stream);
}

static void write_number(FILE *stream, uint64_t number)
{
    if (number >= 10)
        write_number(stream, number / 10);
    fputc_unlocked('0' + number % 10, stream);
}

static void write_texts(FILE *stream, char *const *texts, size_t count)
{
    fputc('[', stream);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "," : "", stream);
        write_text(stream, texts[i]);
    }
    fputc(']', stream);
}

static void write_row(FILE *stream, const struct table *table, size_t row)
{
    fputc_unlocked('[', stream);
    for (size_t column = 0; column < table->columns->len; column++) {
        const struct cell *cell = table_cell(table, row, column);
        if (column)
            fputc_unlocked(',', stream);
        if (cell->type == CELL_NUMBER)
            write_number(stream, cell->number);
        else if (cell->type == CELL_TEXT)
            write_text(stream, cell->text);
        else if (cell->type == CELL_LIST)
            write_texts(stream, cell->list, g_strv_length(cell->list));
        else
            json_write_cell(stream, cell);
    }
    fputc_unlocked(']', stream);
}

static void write_table(FILE *stream, const struct table *table, size_t room)
{
    bool is_whole = table->page_only || table->shape == TABLE_FIELDS;
    g_autofree bool *chosen = is_whole ? NULL : page_rows_choose(table, room);
    size_t rows = table->shape == TABLE_FIELDS ? 1 : table_rows(table), written = 0;
    fputs("{\"title\":", stream);
    write_text(stream, table->title);
    fprintf(stream, ",\"fields\":%s,\"shown\":%u,\"columns\":",
            table->shape == TABLE_FIELDS ? "true" : "false", table->shown);
    write_texts(stream, (char **)table->columns->pdata, table->columns->len);
    fputs(",\"rows\":[", stream);
    for (size_t row = 0; row < rows; row++) {
        if (!is_whole && !chosen[row])
            continue;
        if (written++)
            fputc_unlocked(',', stream);
        write_row(stream, table, row);
    }
    fprintf(stream, "],\"omitted\":%" PRIu64 "}", table->omitted + rows - written);
}

static GBytes *pack(const char *kind, const GPtrArray *tables, size_t section_room)
{
    g_autofree char *json = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&json, &length);
    fprintf(stream, "{\"kind\":\"%s\",\"tables\":[", kind);
    for (guint i = 0; i < tables->len; i++) {
        fputs(i ? "," : "", stream);
        write_table(stream, tables->pdata[i], section_room);
    }
    fputs("]}", stream);
    fclose(stream);
    return gzip_compress(json, length, COMPRESSION_LEVEL);
}

static bool fill(const struct draft *draft, void *data, G_GNUC_UNUSED GError **error)
{
    const char *mark = strstr(page_template_start, DATA_MARK);
    fwrite(page_template_start, 1, mark - page_template_start, draft->stream);
    fputs(data, draft->stream);
    fputs(mark + strlen(DATA_MARK), draft->stream);
    return true;
}

bool page_write(const char *path, const char *kind, const GPtrArray *tables, GError **error)
{
    size_t room = MAX_SECTION_BYTES;
    g_autoptr(GBytes) packed = pack(kind, tables, room);
    while (g_bytes_get_size(packed) > MAX_PACKED_BYTES && room > MIN_SECTION_BYTES) {
        g_bytes_unref(packed);
        packed = pack(kind, tables, room /= 4);
    }
    g_autofree char *data =
        g_base64_encode(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed));
    return output_file_fill(path, fill, data, error);
}
