/* Blocks of a runtime. */
#include "collect/probes/runtimes/runtime.h"

static struct held_block describe(struct books *books, const struct call *call, uint64_t bytes)
{
    enum memory_kind kind = ((const struct runtime_row *)call->probe->detail)->kind;
    struct placement placement = runtime_place(books, call);
    return (struct held_block){
        .layer = LAYER_DEVICE,
        .device = kind == MEMORY_PINNED ? HOST_DEVICE : placement.device,
        .address = call->values[VALUE_ADDRESS],
        .size = bytes,
        .group = kind == MEMORY_POOLED ? 0 : placement.group,
        .flags = kind == MEMORY_MANAGED ? BLOCK_MANAGED : 0,
    };
}

void runtime_allocate(struct books *books, const struct call *call)
{
    /* A pitched call that fails gives no pitch, so its width stands in. */
    struct call sized = *call;
    if (call_failed(call) && call_has(call, VALUE_SOURCE))
        sized.values[VALUE_SIZE] = call->values[VALUE_SOURCE];
    struct held_block block = describe(books, call, runtime_bytes(&sized));
    books_allocate(books, call, &block);
}

void runtime_register(struct books *books, const struct call *call)
{
    /* Some runtimes let the same memory be registered again. */
    if (call_failed(call) || !books_find(books, LAYER_DEVICE, call->values[VALUE_ADDRESS]))
        runtime_allocate(books, call);
}

void runtime_allocate_opaque(struct books *books, const struct call *call, uint64_t bytes)
{
    struct held_block block = describe(books, call, bytes);
    block.is_opaque = true;
    books_allocate(books, call, &block);
}

void runtime_release(struct books *books, const struct call *call)
{
    books_release(books, call, LAYER_DEVICE, call->values[VALUE_OLD_ADDRESS]);
}

void runtime_add_graph_memory(struct books *books, const struct call *call)
{
    if (!call_failed(call))
        books_tally(books, NOTE_GAP, "The memory of a graph's allocation node was left out");
}
