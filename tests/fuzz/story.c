#include "tests/fuzz/story.h"

#include "base/units.h"
#include "session/record.h"

#define STEPS 6

enum {
    HEAP = 1,
    MAPPING,
    POOL,
    DEVICE,
    DRIVER,
    CHILD_HEAP
};
enum {
    BATCH = 1,
    KERNEL,
    CUDA,
    WEIGHT
};

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct source_location NATIVE[] = {{"operator new(unsigned long)", "new.cc", 1},
                                                {"main", "/src/main.c", 7}};
static const struct source_location PYTHON[] = {{"forward", "/job/train.py", 11}};

static const struct record OPENING[] = {
    {RECORD_INFO, .info = {INFO_LAYERS, "heap,mapping,pool,device,driver"}},
    {RECORD_INFO, .info = {INFO_EVENTS, "alloc,free,launch,access,traceback"}},
    {RECORD_INFO, .info = {INFO_LEVELS, "op,kernel"}},
    {RECORD_INFO, .info = {INFO_THRESHOLD, "16"}},
    {RECORD_INFO, .info = {INFO_SAMPLE_INTERVAL, "512"}},
    {RECORD_INFO, .info = {INFO_START_TIME, "1790000000000000000"}},
    {RECORD_INFO, .info = {INFO_TARGET_STATUS, "137"}},
    {RECORD_INFO, .info = {INFO_STACK_DEPTH, "8"}},
    {RECORD_INFO, .info = {INFO_WATCH, "a,b"}},
    {RECORD_INFO, .info = {INFO_HOST_WATCHED, "1"}},
    {RECORD_IMAGE_START, .image_start = {1, 7, 0, IMAGE_LAUNCHED, "a", "a", "a b", 1}},
    {RECORD_IMAGE_START, .image_start = {2, 8, 1, IMAGE_FORKED, "a", "a", "a b", 2}},
    {RECORD_MODULE, .module = {1, "libc.so.6", "00ff"}},
    {RECORD_MODULE_MAP, .module_map = {1, 1, 4096, 8192, 4096}},
    {RECORD_FRAME, .frame = {1, FRAME_RETURN, 1, 9}},
    {RECORD_FRAME, .frame = {2, FRAME_PYTHON, 1, 0}},
    {RECORD_FRAME, .frame = {3, FRAME_EXACT, 0, 99}},
    {RECORD_SYMBOL, .symbol = {1, 2, NATIVE}},
    {RECORD_SYMBOL, .symbol = {2, 1, PYTHON}},
    {RECORD_STACK, .stack = {4, STACK_WHOLE, 1}},
    {RECORD_STACK, .stack = {5, 4, 2}},
    {RECORD_STACK, .stack = {6, 5, 3}},
    {RECORD_LEDGER, .ledger = {HEAP, 1, LAYER_HEAP, "host"}},
    {RECORD_LEDGER, .ledger = {MAPPING, 1, LAYER_MAPPING, "host"}},
    {RECORD_LEDGER, .ledger = {POOL, 1, LAYER_POOL, "cuda:0"}},
    {RECORD_LEDGER, .ledger = {DEVICE, 1, LAYER_DEVICE, "cuda:0"}},
    {RECORD_LEDGER, .ledger = {DRIVER, 1, LAYER_DRIVER, "cuda:0"}},
    {RECORD_LEDGER, .ledger = {CHILD_HEAP, 2, LAYER_HEAP, "host"}},
    {RECORD_STRING, .string = {BATCH, "batch"}},
    {RECORD_STRING, .string = {KERNEL, "aten::mul"}},
    {RECORD_STRING, .string = {CUDA, "cuda:0"}},
    {RECORD_STRING, .string = {WEIGHT, OWNER_WEIGHT}},
    {RECORD_CHECKPOINT, .checkpoint = {100 * NS_PER_SECOND, 1, 3, 2}},
    {RECORD_LEVEL, .level = {HEAP, 5, 0, 2, MIB}},
    {RECORD_TOTALS, .totals = {HEAP, .device = "", 3, 2 * MIB, 1}},
    {RECORD_LEVEL, .level = {HEAP, 5}},
    {RECORD_SITE_TOTALS, .site_totals = {HEAP, 5, 0, 3, 2 * MIB}},
    {RECORD_TOTALS, .totals = {0, LAYER_HEAP, "host", 3, 2 * MIB, 1}},
    {RECORD_CHECKPOINT, .checkpoint = {0, 0, 2}},
    {RECORD_ALLOCATION, .allocation = {MAPPING, 7, 4, 0, 4096, 4 * MIB, .shared_object = 1}},
    {RECORD_RELEASE, .release = {MAPPING, 7, 8192, 4096}},
    {RECORD_ALLOCATION, .allocation = {DEVICE, 7, 5, 0, 1, 64 * MIB}},
    {RECORD_ALLOCATION, .allocation = {DRIVER, 7, 5, 0, 1, 96 * MIB, .handle = 3}},
    {RECORD_ALLOCATION, .allocation = {CHILD_HEAP, 8, 4, BLOCK_SAMPLED, 1, 8, .weight = 512}},
    {RECORD_ALLOCATION, .allocation = {POOL, 7, 5, 0, 2, 4 * MIB}},
    {RECORD_OWNER, .owner = {POOL, WEIGHT, 2}},
    {RECORD_TENSOR, .tensor = {POOL, TENSOR_WEIGHT, KERNEL, BATCH, 2}},
    {RECORD_TENSOR_TYPE, .tensor_type = {POOL, WEIGHT, 2}},
    {RECORD_WATCH, .watch = {WATCH_BEGUN, 1, 7, 5, WEIGHT, KERNEL, 2, 8, 1}},
    {RECORD_MARK, .mark = {MARK_RANGE_START, 1, 7, 5, BATCH, 1}},
};

static const struct record CLOSING[] = {
    {RECORD_MARK, .mark = {MARK_RANGE_END, 1, 7, 5, BATCH, 1}},
    {RECORD_WATCH, .watch = {WATCH_CHANGED_BY, 1, 7, 5, WEIGHT, KERNEL, 2, 8, 2}},
    {RECORD_MEM_ACCESS,
     .mem_access = {1, 7, 6, ACCESS_READ, DEVICE, KERNEL, SPACE_GLOBAL, 0, 1, 9, 8, 4}},
    {RECORD_MEM_ACCESS,
     .mem_access = {1, 7, 6, ACCESS_WRITE, 0, 0, SPACE_HOST, WEIGHT, .bytes = 4}},
    {RECORD_ACCESS, .access = {POOL, 7, ACCESS_READ, 2, 0, 8}},
    {RECORD_CALL, .call = {1, 7, BATCH, KERNEL, 11, 1000}},
    {RECORD_SNAPSHOT, .snapshot = {1, 7, 5, BATCH}},
    {RECORD_FAILURE, .allocation = {POOL, 7, 5, .size = 512 * MIB}},
    {RECORD_IMAGE_END, .image_end = {2, IMAGE_EXITED, 0}},
    {RECORD_IMAGE_END, .image_end = {1, IMAGE_KILLED, 9}},
    {.kind = RECORD_END},
};

GArray *story_records(void)
{
    GArray *records = g_array_new(FALSE, FALSE, sizeof(struct record));
    g_array_append_vals(records, OPENING, G_N_ELEMENTS(OPENING));
    for (uint64_t i = 1; i <= STEPS; i++) {
        const struct record step[] = {
            {RECORD_MARK, .mark = {MARK_POINT, 1, 7, 5, BATCH}},
            {RECORD_ALLOCATION, .allocation = {HEAP, 7, 4, 0, i, MIB}},
            {RECORD_ALLOCATION, .allocation = {POOL, 7, 5, 0, 16 + i, MIB}},
            {RECORD_ALLOCATION, .allocation = {POOL, 7, 6, 0, 3, 2 * MIB}},
            {RECORD_RESERVE, .reserve = {POOL, 8 * i * MIB}},
            {RECORD_LAUNCH, .launch = {LAUNCH_OPERATOR, 1, 7, 5, KERNEL, CUDA}},
            {RECORD_LAUNCH, .launch = {LAUNCH_KERNEL, 1, 7, 6, KERNEL, CUDA}},
            {RECORD_ACCESS, .access = {POOL, 7, ACCESS_WRITE, 3, 0, 8}},
            {RECORD_LAUNCH, .launch = {LAUNCH_OPERATOR_END, 1, 7, 5, KERNEL, CUDA}},
            {RECORD_RELEASE, .release = {POOL, 7, 3}},
            {RECORD_PROCESS_MEMORY, .process_memory = {1, 8 * i * MIB, 8 * i * MIB, i * MIB}},
            {RECORD_MARK, .mark = {MARK_STEP, 1, 7, 5}},
        };
        g_array_append_vals(records, step, G_N_ELEMENTS(step));
    }
    g_array_append_vals(records, CLOSING, G_N_ELEMENTS(CLOSING));
    for (guint i = 0; i < records->len; i++)
        g_array_index(records, struct record, i).time = i * 20480 * NS_PER_US;
    return records;
}
