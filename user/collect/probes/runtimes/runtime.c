#include "collect/probes/runtimes/runtime.h"

#include "base/range_map.h"

static GHashTable *table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(NULL, NULL, NULL, free_value);
}

static void kernel_free(void *pointer)
{
    struct kernel_object *kernel = pointer;
    g_free(kernel->name);
    g_array_unref(kernel->arguments);
    g_free(kernel);
}

void runtime_state_start(void *state)
{
    *(struct runtime_state *)state = (struct runtime_state){
        .threads = table_new(g_free),
        .contexts = table_new(g_free),
        .primary_references = table_new(NULL),
        .streams = table_new(NULL),
        .pools = table_new(g_free),
        .captures = table_new(NULL),
        .ordinals = table_new(NULL),
        .handles = table_new(g_free),
        .mappings = range_map_new(sizeof(uint64_t[2])),
        .kernels = table_new(g_rc_box_release),
        .kernel_objects = table_new(kernel_free),
        .memory_objects = table_new(g_free),
    };
}

void runtime_state_clear(void *pointer)
{
    struct runtime_state *state = pointer;
    GHashTable *tables[] = {state->threads,        state->contexts,      state->primary_references,
                            state->streams,        state->pools,         state->captures,
                            state->ordinals,       state->handles,       state->kernels,
                            state->kernel_objects, state->memory_objects};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    range_map_free(state->mappings);
}

struct runtime_state *runtime_state_of(struct device_state *state, const struct call *call)
{
    const struct runtime_row *row = call->probe->detail;
    return device_state_state(state, &row->runtime->state);
}

bool call_has(const struct call *call, unsigned value)
{
    return call->probe->row.operands[value].source;
}

uint64_t runtime_bytes(const struct call *call)
{
    const struct runtime_row *row = call->probe->detail;
    uint64_t height = call_has(call, VALUE_HEIGHT) ? call->values[VALUE_HEIGHT] : 1, bytes;
    return g_uint64_checked_mul(&bytes, call->values[VALUE_SIZE], MAX(row->unit, 1) * height)
               ? bytes
               : UINT64_MAX;
}
