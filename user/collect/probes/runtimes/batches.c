/* Batches of copies, as CUDA and HIP lay them out. A batch is one launch. */
#include "collect/probes/runtimes/cuda_family.h"

#define OPERAND_IS_POINTER 1

struct transfer {
    uint64_t target, source, bytes;
};

static void record_batch(struct device_state *state, const struct call *call,
                         const struct transfer *transfers, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += transfers[i].bytes;
    device_state_launch(state, call, LAUNCH_COPY, call->probe->symbol,
                        runtime_place(state, call).device, bytes);
    for (size_t i = 0; i < count; i++) {
        runtime_mem_access(state, call, transfers[i].source, transfers[i].bytes, ACCESS_READ);
        runtime_mem_access(state, call, transfers[i].target, transfers[i].bytes, ACCESS_WRITE);
    }
}

void runtime_copy_batch(struct device_state *state, const struct call *call)
{
    struct transfer transfers[MAX_BATCH];
    const struct call_copy *lists = call->copies;
    uint64_t count = call->values[BATCH_COUNT];
    if (count > MAX_BATCH || !lists[0].size || !lists[1].size || !lists[2].size) {
        runtime_launch_unopened(state, call);
        return;
    }
    for (size_t i = 0; i < count; i++)
        transfers[i] =
            (struct transfer){call_field(call, 0, 8 * i, 8), call_field(call, 1, 8 * i, 8),
                              call_field(call, 2, 8 * i, 8)};
    record_batch(state, call, transfers, count);
}

/* With an array on either side, the extent is in elements of unknown size. */
static bool read_3d(const struct call *call, size_t index, struct transfer *transfer)
{
    size_t at = index * BATCH_3D_BYTES;
    *transfer =
        (struct transfer){call_field(call, 0, at + 48, 8), call_field(call, 0, at + 8, 8),
                          call_field(call, 0, at + 80, 8) * call_field(call, 0, at + 88, 8) *
                              call_field(call, 0, at + 96, 8)};
    return call_field(call, 0, at, 4) == OPERAND_IS_POINTER &&
           call_field(call, 0, at + 40, 4) == OPERAND_IS_POINTER;
}

void runtime_copy_batch_3d(struct device_state *state, const struct call *call)
{
    struct transfer transfers[MAX_BATCH_3D];
    uint64_t count = call_has(call, BATCH_COUNT) ? call->values[BATCH_COUNT] : 1;
    bool is_read = count <= MAX_BATCH_3D;
    for (size_t i = 0; is_read && i < count; i++)
        is_read = read_3d(call, i, &transfers[i]);
    if (is_read)
        record_batch(state, call, transfers, count);
    else
        runtime_launch_unopened(state, call);
}
