/* A growing buffer to write numbers to, and a bounds-checked cursor to read them back. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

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

/* Reading past the end, or a malformed value, yields zeros and sets `failed` for good. */
struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->end - cursor->at;
}

static inline uint64_t take_number(struct cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    cursor->failed = true;
    return 0;
}

static inline uint32_t take_number32(struct cursor *cursor)
{
    uint64_t number = take_number(cursor);
    cursor->failed |= number > UINT32_MAX;
    return number;
}

/* The next `size` bytes, as a cursor of their own. */
static inline struct cursor take_part(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor->failed = true;
        size = 0;
    }
    cursor->at += size;
    return (struct cursor){cursor->at - size, cursor->at, cursor->failed};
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
