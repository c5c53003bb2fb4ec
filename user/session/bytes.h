/* A growing buffer to write numbers to. A cursor reads them back. */
#pragma once

#include <glib.h>
#include <string.h>

#include "common/cursor.h"

#define NUMBER_MAX_BYTES 10

/* Starts zeroed; g_free() its data. Unlike GByteArray it appends without a call. */
struct buffer {
    uint8_t *data;
    size_t size, capacity;
};

/* Returns the end of the data, with room for `more` bytes. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (G_UNLIKELY(buffer->capacity - buffer->size <= more)) {
        buffer->capacity = 2 * buffer->size + more + 1;
        buffer->data = g_realloc(buffer->data, buffer->capacity);
    }
    return buffer->data + buffer->size;
}

static inline void put_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

static inline void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->size += size;
}

/* Unsigned LEB128. */
static inline void put_number(struct buffer *buffer, uint64_t number)
{
    uint8_t *at = buffer_reserve(buffer, NUMBER_MAX_BYTES);
    for (; number >= 0x80; number >>= 7)
        *at++ = number | 0x80;
    *at++ = number;
    buffer->size = at - buffer->data;
}

static inline uint32_t cursor_uleb32(struct cursor *cursor)
{
    uint64_t number = cursor_uleb128(cursor);
    cursor->failed |= number > UINT32_MAX;
    return number;
}

/* Folds a signed difference so that small ones of either sign are small numbers. */
static inline uint64_t zigzag(uint64_t difference)
{
    return (difference << 1) ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t number)
{
    return (number >> 1) ^ -(number & 1);
}
