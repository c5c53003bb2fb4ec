/*
 * Reads little-endian data that may be damaged. A read past the end yields 0, marks the cursor as
 * failed and leaves it empty, so a parser checks once, after its reads. Freestanding.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cursor {
    const uint8_t *next, *end;
    bool failed;
};

static inline struct cursor cursor_over(const uint8_t *bytes, uint64_t size)
{
    return (struct cursor){bytes, size ? bytes + size : bytes, false};
}

static inline uint64_t cursor_left(const struct cursor *cursor)
{
    return (uint64_t)(cursor->end - cursor->next);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->next = cursor->end;
    cursor->failed = true;
}

static inline bool cursor_skip(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor))
        cursor_fail(cursor);
    else if (size)
        cursor->next += size;
    return !cursor->failed;
}

/* The next `size` bytes, as a cursor of their own. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor->next;
    bool fits = cursor_skip(cursor, size);
    return (struct cursor){fits ? start : cursor->next, cursor->next, !fits};
}

/* `size` is from 1 to 8. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, unsigned size)
{
    const uint8_t *bytes = cursor->next;
    if (!cursor_skip(cursor, size))
        return 0;
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

static inline int64_t cursor_extend_sign(uint64_t value, unsigned bits)
{
    return bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}

static inline int64_t cursor_signed(struct cursor *cursor, unsigned size)
{
    return cursor_extend_sign(cursor_unsigned(cursor, size), 8 * size);
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->next < cursor->end; shift += 7) {
        uint8_t byte = *cursor->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed ? (uint64_t)cursor_extend_sign(value, shift + 7) : value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
    return (int64_t)cursor_leb128(cursor, true);
}
