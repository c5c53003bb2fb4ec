#include "import/sheet.h"

#include <csv.h>
#include <string.h>

#include "base/log.h"
#include "base/units.h"

#define SEPARATORS ",;\t|"
#define HEADER_REACH (64 * KIB)
#define MAX_CELL (16 * MIB)
#define PIECE_SIZE (64 * KIB)
#define MAX_COLUMNS 256
/* The stacks are optional. */
#define NEEDED_COLUMNS EVENT_PYTHON_STACK
#define NO_PLACE (-1)

struct header {
    int places[EVENT_COLUMN_COUNT];
    unsigned found, width;
    uint32_t row;
    char separator;
};

struct sheet {
    struct csv_parser parser;
    GString *cells[MAX_COLUMNS], *absent;
    unsigned width; /* of the current row */
    uint32_t row;
    int last_terminator;
    void (*take_row)(struct sheet *sheet);
    struct header header;
    sheet_row_reader *read;
    void *context;
    uint32_t *cut_row;
    GError *error;
};

/* By letters and digits alone, in any case. */
static bool is_title(const char *cell, const char *title)
{
    for (;; cell++, title++) {
        while (*cell && !g_ascii_isalnum(*cell))
            cell++;
        while (*title && !g_ascii_isalnum(*title))
            title++;
        if (!*title || g_ascii_tolower(*cell) != g_ascii_tolower(*title))
            return !*cell && !*title;
    }
}

static void keep_best_header(struct sheet *sheet)
{
    struct header header = {
        .width = sheet->width, .row = sheet->row, .separator = (char)csv_get_delim(&sheet->parser)};
    for (size_t column = 0; column < EVENT_COLUMN_COUNT; column++) {
        header.places[column] = NO_PLACE;
        for (int place = (int)sheet->width; place-- > 0;)
            if (is_title(sheet->cells[place]->str, EVENT_COLUMNS[column]))
                header.places[column] = place;
        header.found += header.places[column] != NO_PLACE;
    }
    if (header.found > sheet->header.found)
        sheet->header = header;
}

static char *cell_value(struct sheet *sheet, enum event_column column)
{
    int place = sheet->header.places[column];
    if (place == NO_PLACE || place >= (int)sheet->width)
        return sheet->absent->str;
    char *text = g_strstrip(sheet->cells[place]->str);
    bool missing = !g_ascii_strcasecmp(text, NO_VALUE) || !g_ascii_strcasecmp(text, "#" NO_VALUE);
    return missing ? sheet->absent->str : text;
}

static void pass_row_on(struct sheet *sheet)
{
    if (sheet->error || sheet->row <= sheet->header.row)
        return;
    if (sheet->last_terminator == EOF && sheet->width < sheet->header.width) {
        *sheet->cut_row = sheet->row;
        return;
    }
    struct sheet_row row = {.number = sheet->row};
    bool filled = false;
    for (size_t column = 0; column < EVENT_COLUMN_COUNT; column++) {
        row.cells[column] = cell_value(sheet, column);
        filled |= *row.cells[column] != '\0';
    }
    if (filled && !is_title(row.cells[EVENT_EVENT], EVENT_COLUMNS[EVENT_EVENT]))
        sheet->read(&row, sheet->context, &sheet->error);
}

static void end_cell(void *text, size_t length, void *context)
{
    struct sheet *sheet = context;
    if (sheet->width == MAX_COLUMNS)
        return;
    GString **cell = &sheet->cells[sheet->width++];
    *cell = g_string_append_len(*cell ? g_string_truncate(*cell, 0) : g_string_new(NULL), text,
                                (gssize)length);
}

static void end_row(int terminator, void *context)
{
    struct sheet *sheet = context;
    bool is_crlf = !sheet->width && sheet->last_terminator == '\r' && terminator == '\n';
    sheet->last_terminator = terminator;
    sheet->row += !is_crlf;
    if (sheet->width)
        sheet->take_row(sheet);
    sheet->width = 0;
}

static void *grow_cell(void *cell, size_t size)
{
    return size > MAX_CELL ? NULL : realloc(cell, size);
}

/* False at a cell that is too large. */
static bool parse(struct sheet *sheet, const char *text, size_t size, char separator)
{
    struct csv_parser *parser = &sheet->parser;
    csv_init(parser, CSV_REPALL_NL);
    csv_set_delim(parser, separator);
    csv_set_realloc_func(parser, grow_cell);
    csv_set_blk_size(parser, PIECE_SIZE);
    sheet->row = sheet->width = sheet->last_terminator = 0;
    bool fits = true;
    for (size_t done = 0; fits && !sheet->error && done < size; done += PIECE_SIZE) {
        size_t piece = MIN(PIECE_SIZE, size - done);
        fits = csv_parse(parser, text + done, piece, end_cell, end_row, sheet) == piece;
        log_progress("reading events: %.0f%%", 100 * (double)done / (double)size);
    }
    /* Stray quotes pass, as msMemScope doubles none, but not one that is open at the end. */
    csv_set_opts(parser, CSV_STRICT | CSV_STRICT_FINI);
    if (fits && csv_fini(parser, end_cell, end_row, sheet) != 0 && sheet->cut_row)
        *sheet->cut_row = sheet->row + 1;
    csv_free(parser);
    return fits;
}

static bool find_header(struct sheet *sheet, const char *path, const char *text, size_t size,
                        GError **error)
{
    sheet->take_row = keep_best_header;
    for (const char *separator = SEPARATORS; *separator; separator++)
        parse(sheet, text, MIN(size, HEADER_REACH), *separator);
    if (sheet->header.found < NEEDED_COLUMNS / 2)
        return failure(error,
                       "%s is not a session, nor a CSV of events: no row near its start has the "
                       "titles ID, Event, Event Type and so on. A workbook must be saved as CSV",
                       path);
    for (size_t column = 0; column < NEEDED_COLUMNS; column++)
        if (sheet->header.places[column] == NO_PLACE)
            return failure(error, "%s: the header in row %u has no column %s; use a file with it",
                           path, sheet->header.row, EVENT_COLUMNS[column]);
    return true;
}

static bool read_rows(struct sheet *sheet, const char *path, const char *text, size_t size,
                      GError **error)
{
    sheet->take_row = pass_row_on;
    if (!parse(sheet, text, size, sheet->header.separator) && !sheet->error)
        error_set(&sheet->error, 0, "row %u has a cell of more than %s; is a quote not closed?",
                  sheet->row + 1, SIZE_TEXT(MAX_CELL));
    if (!sheet->error)
        return true;
    g_propagate_prefixed_error(error, sheet->error, "%s: ", path);
    return false;
}

/* As UTF-8 with no byte order mark. */
static GBytes *read_text(const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (!file)
        return NULL;
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);
    if (size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3))
        return g_bytes_new_from_bytes(bytes, 3, size - 3);
    if (size < 2 || (memcmp(text, "\xff\xfe", 2) != 0 && memcmp(text, "\xfe\xff", 2) != 0))
        return g_steal_pointer(&bytes);
    char *converted = g_convert(text, (gssize)size, "UTF-8", "UTF-16", NULL, &size, error);
    g_prefix_error(error, "cannot read %s as UTF-16: ", path);
    return converted ? g_bytes_new_take(converted, size) : NULL;
}

bool sheet_read(const char *path, sheet_row_reader *read, void *context, uint32_t *cut_row,
                GError **error)
{
    g_autoptr(GBytes) bytes = read_text(path, error);
    if (!bytes)
        return false;
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);
    g_autoptr(GString) absent = g_string_new(NULL);
    struct sheet sheet = {.absent = absent, .read = read, .context = context};
    bool done = find_header(&sheet, path, text, size, error);
    sheet.cut_row = cut_row;
    done = done && read_rows(&sheet, path, text, size, error);
    for (size_t i = 0; i < MAX_COLUMNS && sheet.cells[i]; i++)
        g_string_free(sheet.cells[i], TRUE);
    return done;
}
