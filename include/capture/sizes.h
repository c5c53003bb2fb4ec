/* The part of capture.h for blocks whose size is known only once the call has returned. */
#pragma once

/* Adds the next part of a string to `*size`, and returns whether more follows. */
CAPTURE_INLINE bool measure_text_part(struct host *host, uint64_t text, uint64_t *size)
{
    struct event *scratch = host_begin_event(host);
    uint64_t next = text + *size;
    uint32_t got = scratch ? host_copy_text(host, scratch->words, next) : 0;
    if (!got) { /* in a sandbox the recorder copies nothing, and reads only what a call gives it */
        ++*size;
        return (uint8_t)(host_read(host, next & ~UINT64_C(7), 8) >> next % 8 * 8);
    }
    /* A full copy may or may not end with the string's own NUL. */
    *size += got - (got == MAX_COPY_BYTES);
    return got == MAX_COPY_BYTES;
}

/* With the NUL. BPF has a version of its own, as its loops must be short. */
CAPTURE_INLINE uint64_t text_size(struct host *host, uint64_t text);
#ifndef __bpf__
CAPTURE_INLINE uint64_t text_size(struct host *host, uint64_t text)
{
    uint64_t size = 0;
    while (measure_text_part(host, text, &size))
        continue;
    return size;
}
#endif

CAPTURE_INLINE bool is_sized_at_return(const struct probe_row *row)
{
    return (row->flags & PROBE_EXTENDED) && row->operands[VALUE_SIZE].form >= FORM_TEXT;
}

/* Makes `values` what realloc would have had. False when the call has changed nothing. */
CAPTURE_INLINE bool settle_size(struct host *host, const struct probe_row *row, uint64_t *values,
                                uint64_t result)
{
    uint64_t size = values[VALUE_SIZE];
    bool has_acted;
    if (row->operands[VALUE_SIZE].form == FORM_TEXT) {
        uint64_t text = values[VALUE_ADDRESS] ? values[VALUE_ADDRESS] : size;
        has_acted = text && !values[VALUE_GIVEN];
        size = has_acted ? text_size(host, text) : 0;
    } else if (row->operands[VALUE_SIZE].form == FORM_GRANTED) {
        has_acted = result >= size;
        size = result - size < values[VALUE_EXTRA] ? result : size + values[VALUE_EXTRA];
    } else {
        has_acted = values[VALUE_ADDRESS];
    }
    values[VALUE_SIZE] = has_acted ? size : 0;
    if (!has_acted)
        values[VALUE_OLD_ADDRESS] = values[VALUE_ADDRESS] = 0;
    return has_acted;
}
