/* The `untraced` finding on allocators of devices, on made-up sessions. */
#include <string.h>

#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define TAKEN (64 * MIB)
#define NPU "libtorch_npu.so! <- main"
#define ASYNC "libc10_cuda.so! <- libtorch_cuda.so!empty <- main"
#define PINNED "libtorch_cuda.so!at::CachingHostAllocatorImpl::allocate() <- main"
#define NEW_CALL "libcuda.so.1! <- libcuda.so.1!cuMemAllocNew <- main"

struct block_at {
    enum layer layer;
    const char *device;
    uint64_t address;
};

static const struct {
    const char *said; /* or NULL */
    struct block_at taken;
    const char *stack;
    struct block_at above;
    const char *key, *value;
} CASES[] = {
    {"belongs to torch_npu's", {LAYER_DEVICE, "npu:0", 1}, NPU, .above = {LAYER_POOL, "host", 9}},
    {"may belong to torch_npu's", {LAYER_DEVICE, "npu:0", 1}, .stack = "train@train.py"},
    {"belongs to PyTorch's allocator,", {LAYER_DEVICE, "cuda:0", 1}, .stack = ASYNC},
    {"a pluggable allocator",
     {LAYER_DEVICE, "cuda:0", 1},
     .stack = "librmm.so!take <- libtorch_cuda.so!torch::CUDAPluggableAllocator::malloc() <- main"},
    {"pinned", {LAYER_DEVICE, "host", 1}, PINNED, .above = {LAYER_POOL, "host", 9}},
    {"CUDA's allocator", {LAYER_DRIVER, "cuda:0", 1}, .stack = NEW_CALL},

    {NULL, {LAYER_DEVICE, "npu:0", 1}, NPU, .above = {LAYER_POOL, "npu:1", 1}},
    {NULL, {LAYER_DEVICE, "npu:0", 1}, NPU, .key = INFO_LAYERS, "heap,device"},
    {NULL, {LAYER_DEVICE, "npu:0", 1}, .stack = "libhccl.so!init <- " NPU},
    {NULL, {LAYER_DEVICE, "cuda:0", 1}, .stack = "cupy.so!take <- main"},
    {NULL, {LAYER_POOL, "host", 1}, .stack = "libc10.so!allocate <- main"},
    {NULL, {LAYER_DEVICE, "host", 1}, PINNED, .above = {LAYER_POOL, "host", 1}},
    {NULL, {LAYER_DRIVER, "cuda:0", 1}, .stack = "libcuda.so.1!cuCtxCreate_v4 <- " ASYNC},
    {NULL, {LAYER_DRIVER, "cuda:0", 1}, NEW_CALL, .above = {LAYER_DEVICE, "cuda:0", 1}},
    {NULL, {LAYER_DRIVER, "cuda:0", 1}, NEW_CALL, .key = INFO_LAYERS, "driver"},
    {NULL, {LAYER_DRIVER, "kfd:0", 1}, "libamdhip64.so.6!hipMalloc", .key = INFO_DEVICES, "kfd"},
};

static void allocate(struct made_up_session *session, struct block_at block, const char *stack)
{
    uint32_t id = session->replay->ledgers->len;
    made_up_feed(session,
                 (struct record){RECORD_LEDGER, .ledger = {id, 1, block.layer, block.device}});
    made_up_allocate(session,
                     (struct allocation_record){id, 1, made_up_stack(session, stack, STACK_WHOLE),
                                                0, block.address, .size = TAKEN});
}

static void load(struct made_up_session *session, const char *library)
{
    uint32_t id = session->replay->catalog.modules->len;
    made_up_feed(session, (struct record){RECORD_MODULE, .module = {id, library, ""}});
    made_up_feed(session, (struct record){RECORD_MODULE_MAP, .module_map = {1, id}});
}

START_TEST(only_an_unseen_allocator_is_named)
{
    OWNED(made_up_session) *session = made_up_new(WHOLE_SESSION);
    if (CASES[_i].key)
        made_up_info(session, CASES[_i].key, CASES[_i].value);
    made_up_image(session, 1, IMAGE_LAUNCHED);
    load(session, "libtorch_npu.so");
    load(session, "libc10_cuda.so");
    allocate(session, CASES[_i].taken, CASES[_i].stack);
    if (CASES[_i].above.device)
        allocate(session, CASES[_i].above, "main");
    made_up_table(session, "FINDINGS");

    unsigned count = 0;
    for (guint i = 0; i < session->analysis->findings->len; i++) {
        const struct finding *finding = FINDING_AT(session->analysis->findings, i);
        if (finding->kind != FINDING_UNTRACED)
            continue;
        ck_assert_msg(CASES[_i].said && strstr(finding->text, CASES[_i].said), "%s", finding->text);
        ck_assert_uint_eq(finding->bytes, TAKEN);
        count++;
    }
    ck_assert_uint_eq(count, CASES[_i].said != NULL);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_an_unseen_allocator_is_named, 0, G_N_ELEMENTS(CASES));
}
