/* The part of capture.h that reads operands, and the copies of an ACTION_DESCRIBE row. */
#pragma once

CAPTURE_INLINE uint64_t operand_at_entry(struct host *host, struct operand operand)
{
    return operand.source && operand.source != SOURCE_RETURN ? host_argument(host, operand.source)
                                                             : 0;
}

/* A call that is about to fail may have been given any pointer. */
CAPTURE_INLINE uint64_t read_through(struct host *host, struct operand operand, uint64_t pointer)
{
    uint64_t value = 0;
    if (pointer)
        host_copy(host, &value, pointer + operand.offset, operand.width == 4 ? 4 : 8);
    return value;
}

CAPTURE_INLINE void details_read_at_entry(struct host *host, const struct probe_row *row,
                                          uint64_t *values)
{
    for (int i = 0; i < VALUE_COUNT; i++) {
        values[i] = operand_at_entry(host, row->operands[i]);
        if (row->operands[i].form == FORM_EARLY)
            values[i] = read_through(host, row->operands[i], values[i]);
        else if (row->operands[i].form == FORM_DEVICE)
            values[i] = host_device_number(host, (int)values[i]);
        else if (row->operands[i].form == FORM_OWN && host_is_vfork_child(host))
            values[i] = UINT64_MAX;
    }
}

/* Returns the words filled. What follows the array's end is mostly no pointer, and ends it. */
CAPTURE_INLINE uint32_t copy_pointed(struct host *host, uint64_t *words, uint64_t array)
{
    uint32_t count = 0;
    for (uint64_t i = 0; i < POINTED_COUNT; i++, count += 1 + POINTED_WORDS)
        if (!host_copy(host, &words[count], array + 8 * i, 8) ||
            !host_copy(host, &words[count + 1], words[count], 8 * POINTED_WORDS))
            break;
    return count;
}

CAPTURE_INLINE void send_copy(struct host *host, const struct copy *copy, uint64_t address,
                              uint32_t row, uint32_t number)
{
    struct event *event = host_begin_event(host);
    uint64_t size = copy->size;
    uint32_t words = 0;
    PIN(size);
    if (!event || size > MAX_COPY_BYTES)
        return;
    if (copy->kind == COPY_TEXT)
        words = (host_copy_text(host, event->words, address) + 7) / 8;
    else if (copy->kind == COPY_POINTED)
        words = copy_pointed(host, event->words, address);
    else if (host_copy(host, event->words, address, size) == size)
        words = (size + 7) / 8;
    event->header = (struct event_header){
        .time = host_now(host), .row = row, .frame_count = words, .kept_frames = number};
    if (words)
        host_end_event(host, event);
}

/* At the return, or at the entry if that is all that is probed. */
CAPTURE_INLINE void details_finish(struct host *host, const struct probe_row *row, uint32_t index,
                                   uint64_t *values, uint64_t result)
{
    for (int i = 0; i < VALUE_COUNT; i++) {
        if (row->operands[i].source == SOURCE_RETURN)
            values[i] = result;
        if (row->operands[i].width && row->operands[i].form == FORM_PLAIN)
            values[i] = read_through(host, row->operands[i], values[i]);
    }
    for (int i = 0; i < MAX_COPIES; i++) {
        uint64_t value = row->copies[i].value;
        PIN(value);
        if (row->copies[i].kind != COPY_NONE && value < VALUE_COUNT && values[value])
            send_copy(host, &row->copies[i], values[value], index, i);
    }
}
