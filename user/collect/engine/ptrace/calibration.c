#include "collect/engine/ptrace/calibration.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/numbers.h"
#include "base/units.h"
#include "code/timed_functions.h"
#include "collect/engine/ptrace/hook_plan.h"
#include "process/procfs.h"
#include "process/recorder_blob.h"
#include "thread/shadow_stack.h"
#include "thread/slot.h"

/* The styles take turns, so that a slow moment of the machine spoils few of each one's samples. */
#define ROUNDS 15
#define CALLS_IN_A_ROUND 16
#define RING_SIZE (4 * KIB)
#define CODE_SIZE (256 * KIB)
#define RECORDER_ID 1
/* After a hook of each style on an empty function comes a quick one on a function that calls on. */
#define OUTER_HOOK HOOK_STYLES

typedef uint64_t allocator(uint64_t size, uint64_t inner);

/* Its pages stay untouched, but for a few. */
struct test_bench {
    __attribute__((aligned(MIN_PAGE_BYTES))) uint8_t code[CODE_SIZE];
    struct recorder_process process;
    struct recorder_thread thread;
    uint8_t ring[RING_SIZE + RING_SLACK];
    uint8_t fork_marker;
    uint64_t empty_function, entries[OUTER_HOOK + 1];
};

static uint64_t append(GByteArray *code, uint64_t base, const void *bytes, size_t size)
{
    g_byte_array_append(code, bytes, size);
    return base + code->len - size;
}

/* A row for malloc, with whatever makes its hook one of that style. */
static struct probe probe_of_style(unsigned style)
{
    struct probe probe = {.row = QUICK_ROWS[QUICK_MALLOC]};
    if (style == HOOK_PLAIN)
        probe.row.flags = PROBE_STACKLESS;
    if (style == HOOK_LANDING || style == HOOK_LANDING_WITH_ARGUMENTS)
        probe.row.flags = PROBE_THROWS;
    if (style == HOOK_PLAIN_WITH_ARGUMENTS || style == HOOK_LANDING_WITH_ARGUMENTS)
        probe.traits = TRAIT_FROM_USER;
    return probe;
}

static bool load_code(struct test_bench *bench)
{
    uint64_t base = (uint64_t)bench->code;
    g_autoptr(GByteArray) code = g_byte_array_new();
    const struct recorder_link link = {.process = &bench->process,
                                       .fork_marker = &bench->fork_marker};
    static const uint8_t BLANK[RECORDER_ALIGNMENT];
    append(code, base, BLANK, sizeof BLANK - sizeof link);
    append(code, base, &link, sizeof link);
    struct hook_setting setting = {RECORDER_ID, .landing = TIMED_LANDING(8 * USER_STACK_WORDS)};
    setting.recorder = append(code, base, blob_get().bytes, blob_get().size);
    append(code, base, BLANK, sizeof BLANK); /* an empty unwind index */
    setting.landing.address = append(code, base, LANDING_CODE, sizeof LANDING_CODE - 1);
    bench->empty_function = append(code, base, EMPTY_FUNCTION, sizeof EMPTY_FUNCTION - 1);
    uint64_t calling_function = append(code, base, CALLING_FUNCTION, sizeof CALLING_FUNCTION - 1);

    struct cfi_writer rules = cfi_writer_new();
    for (unsigned i = 0; i <= OUTER_HOOK; i++) {
        struct probe probe = probe_of_style(i);
        struct prologue prologue = {.address =
                                        i == OUTER_HOOK ? calling_function : bench->empty_function};
        struct hook hook = {&(struct probe_site){.row = i}, &probe, &prologue, 0};
        struct trampoline result;
        hook_emit(&hook, &setting, code, base, &rules, &result);
        bench->process.rows[i] = probe.row;
        bench->entries[i] = result.entry;
    }
    cfi_writer_finish(&rules, code, base);
    g_assert(code->len <= CODE_SIZE);
    memcpy(bench->code, code->data, code->len);
    __builtin___clear_cache((char *)bench->code, (char *)bench->code + code->len);
    return mprotect(bench->code, CODE_SIZE, PROT_READ | PROT_EXEC) == 0;
}

static void prepare_thread(struct test_bench *bench)
{
    struct recorder_thread *thread = &bench->thread;
    bench->fork_marker = bench->process.owner = 1;
    thread->self = thread;
    thread->recorder_id = RECORDER_ID;
    thread->process = &bench->process;
    thread->ring = bench->ring;
    thread->ring_size = RING_SIZE;
    thread->room_end = thread->readable_end = UINT64_MAX;
}

/* The mean of the durations that the recorder gives for calls of that hook. */
static int64_t time_calls(struct test_bench *bench, unsigned hook, uint64_t inner)
{
    allocator *function = (allocator *)bench->entries[hook];
    int64_t sum = 0;
    function(1, inner); /* for the branch predictor */
    for (int i = 0; i < CALLS_IN_A_ROUND; i++) {
        bench->thread.head = 0;
        function(1, inner);
        sum += (int64_t)bench->thread.capture.open[0].values[VALUE_DURATION];
    }
    return sum / CALLS_IN_A_ROUND;
}

struct samples {
    int64_t in_duration[ROUNDS], passing[ROUNDS];
};

static void take_samples(struct test_bench *bench, struct samples samples[2][HOOK_STYLES])
{
    for (int round = 0; round < ROUNDS; round++) {
        for (unsigned is_threaded = 0; is_threaded < 2; is_threaded++) {
            bench->process.is_threaded = is_threaded;
            int64_t unhooked = time_calls(bench, OUTER_HOOK, bench->empty_function);
            for (unsigned style = 0; style < HOOK_STYLES; style++) {
                struct samples *own = &samples[is_threaded][style];
                own->in_duration[round] = time_calls(bench, style, 0);
                own->passing[round] =
                    time_calls(bench, OUTER_HOOK, bench->entries[style]) - unhooked;
            }
        }
    }
}

/* No libc call and no signal meanwhile, as another memtrace may have hooks that need their slot. */
static void sample_in_own_slot(struct test_bench *bench, struct samples samples[2][HOOK_STYLES])
{
    sigset_t all, before;
    uint64_t slot = (uint64_t)&bench->thread;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (slot_swap_own(&bench->process.slots, &slot)) {
        take_samples(bench, samples);
        slot_swap_own(&bench->process.slots, &slot);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static uint32_t cost_of(int64_t *ticks)
{
    int64_t middle = median_of(ticks, ROUNDS);
    return MAX(middle, 0);
}

struct hook_costs calibrate_hooks(void)
{
    struct hook_costs costs = {0};
    struct test_bench *bench = mmap(NULL, sizeof *bench, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bench == MAP_FAILED)
        return costs;
    struct samples samples[2][HOOK_STYLES] = {0};
    madvise(bench, sizeof *bench, MADV_NOHUGEPAGE);
    prepare_thread(bench);
    g_autofree char *status = procfs_read(gettid(), "status", NULL);
    if (!shadow_stack_is_on(gettid(), status) && load_code(bench))
        sample_in_own_slot(bench, samples);
    munmap(bench, sizeof *bench);

    for (unsigned is_threaded = 0; is_threaded < 2; is_threaded++) {
        for (unsigned style = 0; style < HOOK_STYLES; style++) {
            struct samples *own = &samples[is_threaded][style];
            costs.of[is_threaded][style] =
                (struct hook_cost){cost_of(own->in_duration), cost_of(own->passing)};
        }
    }
    return costs;
}
