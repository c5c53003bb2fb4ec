#include "collect/probes/runtimes/cuda_family.h"

/* By CUarray_format, for the formats whose channels are plain numbers. */
static const uint8_t CHANNEL_BYTES[] = {
    [0x01] = 1, [0x02] = 2, [0x03] = 4, [0x08] = 1, [0x09] = 2, [0x0a] = 4, [0x10] = 2, [0x20] = 4};

uint64_t array_elements(const struct call *call)
{
    const uint64_t *values = call->values;
    uint64_t elements = 0;
    for (uint32_t level = 0; level < CLAMP((uint32_t)values[ARRAY_LEVELS], 1, 32); level++)
        elements += MAX(values[ARRAY_WIDTH] >> level, 1) * MAX(values[ARRAY_HEIGHT] >> level, 1) *
                    MAX(values[ARRAY_DEPTH] >> level, 1);
    return elements;
}

void runtime_create_array(struct device_state *state, const struct call *call)
{
    uint64_t format = call->values[ARRAY_FORMAT];
    uint64_t width = format < sizeof CHANNEL_BYTES ? CHANNEL_BYTES[format] : 0;
    if (!width && !call_failed(call))
        device_state_tally(state, NOTE_GAP, "An array of format 0x%x was recorded without its size",
                           (unsigned)format);
    runtime_allocate_opaque(state, call,
                            array_elements(call) * width * call->values[ARRAY_CHANNELS]);
}
