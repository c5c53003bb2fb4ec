/* Physical memory that is created by handle and mapped apart from that. */
#include "base/range_map.h"
#include "collect/probes/runtimes/runtime.h"

#define PLACE_DEVICE 1
#define NUMBERED (UINT64_C(1) << 56) /* no address has this bit */

/* The block has one reference for each of these, and one for each mapping. */
struct handle {
    uint64_t block;
    uint32_t references;
};

enum mapping_word {
    MAPPING_BLOCK,
    MAPPING_START,
};

struct unmapping {
    struct device_state *state;
    const struct call *call;
};

static struct handle *find_handle(struct device_state *state, const struct call *call)
{
    return call_failed(call) ? NULL
                             : g_hash_table_lookup(runtime_state_of(state, call)->handles,
                                                   (void *)call->values[VALUE_HANDLE]);
}

static bool add_reference(struct device_state *state, const struct handle *handle)
{
    struct held_block *block =
        handle ? device_state_find(state, LAYER_DEVICE, handle->block) : NULL;
    if (block)
        block->further_references++;
    return block;
}

void runtime_create_memory(struct device_state *state, const struct call *call)
{
    bool on_host = call_has(call, VALUE_PLACE) && call->values[VALUE_PLACE] != PLACE_DEVICE;
    struct held_block block = {
        .layer = LAYER_DEVICE,
        .device = on_host ? HOST_DEVICE : runtime_place(state, call).device,
        .address = call->values[VALUE_HANDLE],
        .size = call->values[VALUE_SIZE],
        .handle = call->values[VALUE_HANDLE],
        .is_opaque = true,
    };
    /* A released handle is given out again while its memory is still mapped. */
    while (!block.address || device_state_find(state, LAYER_DEVICE, block.address))
        block.address = NUMBERED | ++runtime_state_of(state, call)->numbered_blocks;
    device_state_allocate(state, call, &block);
    if (!call_failed(call))
        g_hash_table_insert(runtime_state_of(state, call)->handles, (void *)block.handle,
                            g_memdup2(&(struct handle){block.address, 1}, sizeof(struct handle)));
}

void runtime_retain_memory(struct device_state *state, const struct call *call)
{
    struct handle *handle = find_handle(state, call);
    if (add_reference(state, handle))
        handle->references++;
}

void runtime_release_memory(struct device_state *state, const struct call *call)
{
    struct handle *handle = find_handle(state, call);
    if (handle && handle->references) {
        handle->references--;
        device_state_release(state, call, LAYER_DEVICE, handle->block);
    }
}

static void drop_mapping(const struct range *range, void *context)
{
    const struct unmapping *unmapping = context;
    const uint64_t *mapping = range->value;
    if (range->start == mapping[MAPPING_START])
        device_state_release(unmapping->state, unmapping->call, LAYER_DEVICE,
                             mapping[MAPPING_BLOCK]);
}

void runtime_unmap_memory(struct device_state *state, const struct call *call)
{
    struct range_map *mappings = runtime_state_of(state, call)->mappings;
    uint64_t start = call->values[VALUE_ADDRESS], end = start + call->values[VALUE_SIZE];
    const struct range *first = range_map_next(mappings, start);
    if (!call_has(call, VALUE_SIZE) && first && first->start == start)
        end = first->end;
    if (start < end)
        range_map_cut(mappings, start, end, drop_mapping, &(struct unmapping){state, call});
}

void runtime_map_memory(struct device_state *state, const struct call *call)
{
    const struct handle *handle = find_handle(state, call);
    uint64_t start = call->values[VALUE_ADDRESS], end = start + call->values[VALUE_SIZE];
    if (start >= end || !add_reference(state, handle))
        return;
    runtime_unmap_memory(state, call);
    uint64_t *mapping = range_map_add(runtime_state_of(state, call)->mappings, start, end);
    mapping[MAPPING_BLOCK] = handle->block;
    mapping[MAPPING_START] = start;
}

void runtime_mem_access(struct device_state *state, const struct call *call, uint64_t address,
                        uint64_t bytes, uint32_t flags)
{
    device_state_mem_access(state, call, address, bytes, flags);
    const struct range *range = range_map_next(runtime_state_of(state, call)->mappings, address);
    const uint64_t *mapping = range && range->start <= address ? range->value : NULL;
    const struct held_block *block =
        device_state_find(state, LAYER_DEVICE, mapping ? mapping[MAPPING_BLOCK] : address);
    if (block && block->is_opaque)
        device_state_mem_access_block(state, call, block,
                                      mapping ? address - mapping[MAPPING_START] : 0, bytes, flags);
}
