/* Typed tables: what analyzers yield and every output format renders. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

enum cell_type {
    CELL_EMPTY,
    CELL_TEXT,
    CELL_NUMBER,
    CELL_HUNDREDTHS, /* `number` is 100 times the value */
    CELL_LIST,
    CELL_CHANGE, /* a number that has a sign */
};

struct cell {
    enum cell_type type;
    union {
        uint64_t number;
        int64_t change;
        char *text; /* arbitrary bytes: each format makes them safe */
        char **list;
    };
};

enum table_shape {
    TABLE_ROWS,
    TABLE_FIELDS, /* a header section: one row, shown as keys and values */
};

struct table {
    const char *title;
    enum table_shape shape;
    GPtrArray *columns; /* names */
    unsigned shown;     /* formats render this many columns; the rest are for the summary */
    GArray *cells;      /* row after row */
    bool page_only;     /* as a title in lower case says: CSV and JSON leave it out */
    uint64_t omitted;   /* rows that a page's own table leaves out for size */
};

/* Titles and column names are not copied. */
struct table *table_new(const char *title, enum table_shape shape);
void table_free(struct table *table);
DEFINE_OWNED(table, table_free)

G_GNUC_NULL_TERMINATED void table_add_columns(struct table *table, ...);
/* After all the shown ones. */
void table_add_hidden_column(struct table *table, const char *name);

/* Each appends the next cell, and copies its value. NULL text is an empty cell. */
void table_put_text(struct table *table, const char *text);
void table_put_number(struct table *table, uint64_t number);
/* The number, or else an empty cell. */
void table_put_if(struct table *table, bool present, uint64_t number);
void table_put_hundredths(struct table *table, uint64_t hundredths);
void table_put_change(struct table *table, int64_t change);
void table_put_list(struct table *table, const GPtrArray *texts);

size_t table_rows(const struct table *table);
const struct cell *table_cell(const struct table *table, size_t row, size_t column);
/* By column name; "" or 0 where there is no such column, or the cell is of another type. */
const char *table_text(const struct table *table, size_t row, const char *column);
uint64_t table_number(const struct table *table, size_t row, const char *column);
int64_t table_change(const struct table *table, size_t row, const char *column);
/* A number or text as it is printed. Free it. */
char *cell_format(const struct cell *cell);

/* A report is an array that owns its tables. */
GPtrArray *tables_new(void);
const struct table *tables_find(const GPtrArray *tables, const char *title);
