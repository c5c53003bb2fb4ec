/* Makes the same tensors with each double of PyTorch's allocators. */
#include "../truth.h"
#include "allocators_double.h"

extern "C" {
#include "abi/announcement.h"
}

#define TENSOR(allocator, size)                         \
    ({                                                  \
        c10::DataPtr made = (allocator).allocate(size); \
        ALLOCATED(made.data, size);                     \
        std::move(made);                                \
    })

c10::DataPtr *kept;

static SITE void weights(c10::Allocator &allocator)
{
    kept = new c10::DataPtr(TENSOR(allocator, 8 * MIB));
}

static SITE void activations(c10::Allocator &allocator)
{
    const c10::DataPtr large = TENSOR(allocator, 3 * MIB), small = TENSOR(allocator, KIB);
    MUST(!allocator.allocate(0).data);
    releasing(large.data);
    releasing(small.data);
}

static SITE void huge_batch(c10::Allocator &allocator)
{
    try {
        allocator.allocate(2048 * MIB);
    } catch (const std::bad_alloc &) {
        say("refused 1\n");
    }
}

static void train(c10::Allocator &allocator, bool can_fail = true)
{
    cudaSetDevice(1);
    activations(allocator);
    if (can_fail)
        huge_batch(allocator);
    weights(allocator);
    activations(allocator);
}

static void caching()
{
    train(caching_allocator());
}

static void async()
{
    train(async_allocator());
}

static void pluggable()
{
    train(pluggable_allocator());
}

static void pinned()
{
    train(pinned_allocator(), false);
}

static void mem_pool()
{
    c10::Allocator &allocator = caching_allocator(pluggable_raw_alloc, pluggable_raw_delete);
    cudaSetDevice(1);
    activations(allocator);
    empty_cache();
    train(allocator);
}

/* As CuPy would, beside a PyTorch that stays on the CPU. */
static void other_library()
{
    static void *block;
    cudaSetDevice(1);
    MUST(cudaMalloc(&block, 64 * MIB) == 0);
}

/* As the Python package announces one. */
static void operator_on_cuda()
{
    memtrace_announce(ANNOUNCE_OPERATOR, BY_MEMTRACE, "cuda:1 aten::add", 0, 0, 0);
    memtrace_announce(ANNOUNCE_OPERATOR_END, BY_MEMTRACE, "cuda:1 aten::add", 0, 0, 0);
}

SCENARIOS(SCENARIO(caching), SCENARIO(async), SCENARIO(pluggable), SCENARIO(pinned),
          SCENARIO(mem_pool), SCENARIO(other_library), SCENARIO(operator_on_cuda))
