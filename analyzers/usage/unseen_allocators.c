/*
 * Findings on allocators that took memory from the layer below, and whose own blocks were not seen.
 * That a library is loaded proves nothing: its allocator must be in the stack of what was taken.
 */
#include "analyzers/core/describe.h"
#include "analyzers/usage/at_peak.h"
#include "session/layers.h"

#define MIN_UNSEEN MIB

struct known_allocator {
    enum layer layer; /* that its blocks belong in; it takes memory from the next one */
    bool is_on_host;
    /* Patterns, which one frame must match. With no function, it must be the innermost. */
    const char *library, *function;
    const char *name, *advice;
};

#define SEE_DEVICE "The device layer has what it took from the runtime."
#define SEE_DRIVER "The driver layer has what it took from the kernel."

/* The first that matches counts. */
static const struct known_allocator ALLOCATORS[] = {
    {LAYER_POOL, false, "libtorch_npu.so*", NULL, "torch_npu's allocator", SEE_DEVICE},
    {LAYER_POOL, false, "*", "*CUDAPluggableAllocator::*", "a pluggable allocator of PyTorch",
     SEE_DEVICE " To see each tensor, use PyTorch's own allocator."},
    {LAYER_POOL, false, "libc10_*", NULL, "PyTorch's allocator",
     SEE_DEVICE
     " PYTORCH_NO_CUDA_MEMORY_CACHING, or a backend in PYTORCH_ALLOC_CONF, can cause this."},
    {LAYER_POOL, true, "libtorch_*", "*HostAllocator*", "PyTorch's allocator of pinned memory",
     SEE_DEVICE},
    {LAYER_DEVICE, false, "libcuda.so*", "cuMem*Alloc*", "CUDA's allocator", SEE_DRIVER},
    {LAYER_DEVICE, false, "libamdhip64.so*", "hip*Malloc*", "HIP's allocator", SEE_DRIVER},
    {LAYER_DEVICE, false, "libze_loader.so*", "zeMemAlloc*", "Level Zero's allocator", SEE_DRIVER},
    {LAYER_DEVICE, false, "lib*cl*.so*", "aclrt*Malloc*", "Ascend's allocator", SEE_DRIVER},
};

#define ALLOCATOR_COUNT G_N_ELEMENTS(ALLOCATORS)

/* What one allocator took in one image. */
struct taken {
    const struct ledger *ledger; /* of its largest site */
    uint64_t at_peak, at_end, largest;
    bool is_loaded, is_certain;
};

struct account {
    struct taken taken[ALLOCATOR_COUNT];
    bool has_pinned_tensor;
};

static void *start(struct analysis *analysis)
{
    return ANALYSIS_SLOTS(analysis, struct account);
}

static bool is_on_host(const struct ledger *ledger)
{
    return g_str_equal(ledger->device, HOST_DEVICE);
}

static void note_record(void *accounts, const struct replay *replay, const struct record *record)
{
    if (record->kind != RECORD_MODULE_MAP)
        return;
    const char *name = catalog_module(&replay->catalog, record->module_map.module)->name;
    struct account *account = SLOT((GArray *)accounts, struct account, record->module_map.image);
    for (size_t i = 0; i < ALLOCATOR_COUNT; i++)
        account->taken[i].is_loaded |=
            !ALLOCATORS[i].function && g_pattern_match_simple(ALLOCATORS[i].library, name);
}

/* The host's pool has ordinary tensors too. A pinned one begins a block of the runtime. */
static void note_tensor(void *accounts, const struct replay *replay, const struct change *change)
{
    uint32_t image = change->ledger->image;
    if (change->cause != CHANGE_ALLOCATED || !is_on_host(change->ledger))
        return;
    for (const struct ledger *below = NULL;
         (below = next_ledger(replay, image, LAYER_DEVICE, below));)
        if (is_on_host(below) && ledger_block(below, change->address))
            SLOT((GArray *)accounts, struct account, image)->has_pinned_tensor = true;
}

static bool is_unseen(const struct replay *replay, const struct account *account,
                      const struct known_allocator *allocator, const struct ledger *below)
{
    if (below->layer != allocator->layer + 1 || is_on_host(below) != allocator->is_on_host ||
        !(catalog_layers(&replay->catalog) & 1U << allocator->layer))
        return false;
    if (allocator->is_on_host)
        return !account->has_pinned_tensor;
    /* A driver has its own names for devices, so --device may have left out the runtime's. */
    if (below->layer == LAYER_DRIVER && catalog_info(&replay->catalog, INFO_DEVICES))
        return false;
    for (const struct ledger *own = NULL;
         (own = next_ledger(replay, below->image, allocator->layer, own));)
        if (!is_on_host(own) && (own->figures.allocated.count || own->figures.failures))
            return false;
    return true;
}

enum evidence {
    NOT_IN_STACK,
    NO_NATIVE_FRAMES,
    IN_STACK,
};

static enum evidence search_stack(const struct catalog *catalog, uint32_t stack,
                                  const struct known_allocator *allocator)
{
    enum evidence evidence = NO_NATIVE_FRAMES;
    for (; stack >= STACK_FIRST_ID; stack = catalog_stack(catalog, stack)->caller) {
        const struct frame *frame = catalog_frame(catalog, catalog_stack(catalog, stack)->frame);
        if (frame->kind == FRAME_PYTHON)
            continue;
        if (g_pattern_match_simple(allocator->function ?: "*",
                                   catalog_frame_function(catalog, frame)) &&
            g_pattern_match_simple(allocator->library,
                                   catalog_module(catalog, frame->module)->name))
            return IN_STACK;
        evidence = NOT_IN_STACK;
        if (!allocator->function)
            break;
    }
    return evidence;
}

static void add_site(struct analysis *analysis, GArray *accounts, uint32_t id)
{
    const struct replay *replay = analysis->replay;
    const struct site *site = replay_site(replay, id);
    const struct ledger *ledger = replay_ledger(replay, site->ledger);
    struct account *account = SLOT(accounts, struct account, ledger->image);
    for (size_t i = 0; i < ALLOCATOR_COUNT; i++) {
        struct taken *taken = &account->taken[i];
        if (!is_unseen(replay, account, &ALLOCATORS[i], ledger))
            continue;
        enum evidence evidence = search_stack(&replay->catalog, site->stack, &ALLOCATORS[i]);
        if (evidence == NOT_IN_STACK || (evidence == NO_NATIVE_FRAMES && !taken->is_loaded))
            continue;
        taken->at_peak += at_peak_amount(analysis->peaks, replay, id).bytes;
        taken->at_end += site->live.bytes;
        taken->is_certain |= evidence == IN_STACK;
        if (site->allocated.bytes > taken->largest) {
            taken->largest = site->allocated.bytes;
            taken->ledger = ledger;
        }
        return;
    }
}

static void add_finding(struct analysis *analysis, const struct known_allocator *allocator,
                        const struct taken *taken)
{
    uint64_t bytes = MAX(taken->at_peak, taken->at_end);
    if (bytes < MIN_UNSEEN)
        return;
    findings_add(analysis->findings,
                 (struct finding){FINDING_UNTRACED, .ledger = taken->ledger, .bytes = bytes},
                 "%s of %s memory%s %s to %s, whose %s memtrace did not see, so the %s layer lacks "
                 "them. %s",
                 SIZE_TEXT(bytes), allocator->is_on_host ? "host" : "device",
                 describe_process(analysis, taken->ledger->image),
                 taken->is_certain ? "belongs" : "may belong", allocator->name,
                 allocator->layer == LAYER_POOL ? "tensors" : "blocks",
                 layer_name(allocator->layer), allocator->advice);
}

static void finish(void *state, struct analysis *analysis)
{
    GArray *accounts = state;
    for (uint32_t id = 1; id < analysis->replay->sites->len; id++)
        add_site(analysis, accounts, id);
    for (guint image = 1; image < accounts->len; image++)
        for (size_t i = 0; i < ALLOCATOR_COUNT; i++)
            add_finding(analysis, &ALLOCATORS[i], &SLOT(accounts, struct account, image)->taken[i]);
}

const struct analyzer unseen_allocators_analyzer = {.layers = 1U << LAYER_POOL,
                                                    .start = start,
                                                    .changed = note_tensor,
                                                    .record = note_record,
                                                    .finish = finish};
