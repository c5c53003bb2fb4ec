/* Tables, as every output format writes them. They are made last, and nothing reads them back. */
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
    unsigned shown;     /* formats render this many columns; the rest are only in the page's data */
    GArray *cells;      /* row after row */
    bool page_only;     /* as a title in lower case says: CSV and JSON leave it out */
    uint64_t omitted;   /* rows that a page's own table leaves out for size */
};

#define NOT_APPLICABLE "N/A"
/* A list that ends in NULL. */
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A report is an array that owns its tables. Titles and column names are not copied. */
GPtrArray *tables_new(void);
/* `columns` may be NULL. */
struct table *tables_append(GPtrArray *tables, const char *title, enum table_shape shape,
                            const char *const *columns);
/* A table of rows, with these columns. */
#define tables_add(tables, title, ...) tables_append(tables, title, TABLE_ROWS, TEXTS(__VA_ARGS__))

void table_add_column_list(struct table *table, const char *const *names, bool shown);
/* After all the shown ones. */
#define table_add_hidden_columns(table, ...) table_add_column_list(table, TEXTS(__VA_ARGS__), false)
/* Adds a key to a header section, and returns the table for its value to be put. */
struct table *table_field(struct table *table, const char *name);

/* Each appends the next cell, and copies its value. NULL text is an empty cell. */
void table_put_text(struct table *table, const char *text);
void table_put_number(struct table *table, uint64_t number);
/* The number, or else an empty cell. */
void table_put_if(struct table *table, bool present, uint64_t number);
/* The number, or else NOT_APPLICABLE. */
void table_put_if_known(struct table *table, bool known, uint64_t number);
/* The same in 16 hexadecimal digits, for an address or a checksum. */
void table_put_hex(struct table *table, bool known, uint64_t number);
/* "yes" or "no". */
void table_put_flag(struct table *table, bool flag);
void table_put_hundredths(struct table *table, uint64_t hundredths);
void table_put_change(struct table *table, int64_t change);
void table_put_list(struct table *table, const GPtrArray *texts);

/* A cell for each argument. */
#define table_put_texts(table, ...) TABLE_PUT_EACH(table_put_text, const char *, table, __VA_ARGS__)
#define table_put_numbers(table, ...) TABLE_PUT_EACH(table_put_number, uint64_t, table, __VA_ARGS__)
#define TABLE_PUT_EACH(put, type, table, ...)                 \
    do {                                                      \
        type values_[] = {__VA_ARGS__};                       \
        for (size_t i_ = 0; i_ < G_N_ELEMENTS(values_); i_++) \
            put(table, values_[i_]);                          \
    } while (0)

/* For the writers. */
size_t table_rows(const struct table *table);
const struct cell *table_cell(const struct table *table, size_t row, size_t column);
/* A number or text as it is printed. Free it. */
char *cell_format(const struct cell *cell);
