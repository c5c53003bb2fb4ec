/* The constants of the format that memtrace-session(5) describes. Released ones never change. */
#pragma once

#include <string.h>

#include "base/units.h"

#define SESSION_FILE "records"
#define SESSION_MAGIC "MEMTRACE"
#define PLAIN_VERSION 1                   /* all records are in that file */
#define SEGMENTED_VERSION 2               /* they are beside it: see segments.h */
#define SESSION_VERSION SEGMENTED_VERSION /* the newest */

#define TEXT_LIMIT (128 * KIB)      /* a longer string is cut */
#define RECORD_TEXT_LIMIT (4 * MIB) /* so are the strings of one record, together */
#define LOCATION_LIMIT 4096         /* further locations of a symbol are left out */
#define CHUNK_LIMIT (16 * MIB)      /* packed or unpacked; a larger chunk is refused */

/* A number beside its complement, so that damage is told from a new version or a short file. */
struct checked_number {
    uint32_t value, complement; /* little-endian */
};

struct file_header {
    char magic[sizeof SESSION_MAGIC - 1];
    struct checked_number version;
};

static inline struct checked_number checked_number(uint32_t value)
{
    return (struct checked_number){GUINT32_TO_LE(value), GUINT32_TO_LE(~value)};
}

static inline bool checked_number_get(struct checked_number number, uint32_t *value)
{
    *value = GUINT32_FROM_LE(number.value);
    return number.value == ~number.complement;
}

static inline struct file_header file_header(uint32_t version)
{
    struct file_header header = {.version = checked_number(version)};
    memcpy(header.magic, SESSION_MAGIC, sizeof header.magic);
    return header;
}

/* Like values are kept together, where they compress best. Readers ignore further columns. */
enum column {
    COLUMN_TAGS, /* one byte for each record */
    COLUMN_TIME_GAPS,
    COLUMN_TIME_VALUES,
    COLUMN_GENERAL,
    COLUMN_CONTEXTS,
    COLUMN_STACKS,
    COLUMN_SIZES,
    COLUMN_ALLOCATED,
    COLUMN_RELEASED,
    COLUMN_DURATION_GAPS,
    COLUMN_DURATION_VALUES,
    COLUMN_COUNT,
};

/* The record is in COLUMN_GENERAL. Every other tag is a compact allocation or release. */
#define TAG_GENERAL 0
