/* Blocks of a runtime. */
#include "collect/probes/runtimes/streams.h"

static struct held_block describe(struct device_state *state, const struct call *call,
                                  uint64_t bytes)
{
    enum memory_kind kind = ((const struct runtime_row *)call->probe->detail)->kind;
    struct placement placement = runtime_place(state, call);
    return (struct held_block){
        .layer = LAYER_DEVICE,
        .device = kind == MEMORY_PINNED ? HOST_DEVICE : placement.device,
        .address = call->values[VALUE_ADDRESS],
        .size = bytes,
        .group = placement.group,
        .flags = kind == MEMORY_MANAGED ? BLOCK_MANAGED : 0,
    };
}

void runtime_allocate(struct device_state *state, const struct call *call)
{
    if (((const struct runtime_row *)call->probe->detail)->kind == MEMORY_POOLED) {
        streams_allocate(state, call);
        return;
    }
    /* A pitched call that fails gives no pitch, so its width stands in. */
    struct call sized = *call;
    if (call_failed(call) && call_has(call, VALUE_SOURCE))
        sized.values[VALUE_SIZE] = call->values[VALUE_SOURCE];
    struct held_block block = describe(state, call, runtime_bytes(&sized));
    device_state_allocate(state, call, &block);
}

void runtime_register(struct device_state *state, const struct call *call)
{
    /* Some runtimes let the same memory be registered again. */
    if (call_failed(call) || !device_state_find(state, LAYER_DEVICE, call->values[VALUE_ADDRESS]))
        runtime_allocate(state, call);
}

void runtime_allocate_opaque(struct device_state *state, const struct call *call, uint64_t bytes)
{
    struct held_block block = describe(state, call, bytes);
    block.is_opaque = true;
    device_state_allocate(state, call, &block);
}

void runtime_release(struct device_state *state, const struct call *call)
{
    device_state_release(state, call, LAYER_DEVICE, call->values[VALUE_OLD_ADDRESS]);
}
