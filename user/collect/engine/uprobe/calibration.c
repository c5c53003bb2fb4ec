#include "collect/engine/uprobe/calibration.h"

#include <link.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/units.h"
#include "code/probed_pairs.h"
#include "collect/engine/uprobe/links.h"
#include "collect/probes/probe.h"

#define STYLE_COUNT ((STYLE_EXITS | STYLE_STEPPED) + 1)
/* The styles take turns, so that a slow moment of the machine spoils few of each one's samples. */
#define ROUNDS 15
#define CALLS_IN_A_ROUND 8
#define NO_IMAGE UINT32_MAX

enum {
    ROW_ALLOCATE,
    ROW_RELEASE
};

/* One for each style, in their order. */
DEFINE_PROBED_PAIRS(empty_functions, 3);
extern const char empty_functions[] __attribute__((visibility("hidden")));

/* The first object is the program. */
static int find_file_offset(struct dl_phdr_info *object, G_GNUC_UNUSED size_t size, void *offset)
{
    uint64_t address = (uintptr_t)empty_functions - object->dlpi_addr;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            *(uint64_t *)offset = address - segment->p_vaddr + segment->p_offset;
    }
    return 1;
}

static bool is_usable(const struct calibration *calibration, unsigned style)
{
    return calibration->uretprobes || !(style & STYLE_URETPROBE);
}

static bool has_return(unsigned style)
{
    return style & (STYLE_URETPROBE | STYLE_EXITS);
}

static bool link_functions(const struct calibration *calibration, bool at_return, GError **error)
{
    uint64_t first = 0, offsets[2 * STYLE_COUNT], cookies[2 * STYLE_COUNT];
    dl_iterate_phdr(find_file_offset, &first);
    struct probe_group group = {"/proc/self/exe", offsets, cookies, 0, at_return};
    for (unsigned style = 0; style < STYLE_COUNT; style++) {
        if (!is_usable(calibration, style) || (at_return && !(style & STYLE_URETPROBE)))
            continue;
        union probe_cookie cookie = {.row = has_return(style) ? ROW_ALLOCATE : ROW_RELEASE,
                                     .flags = COOKIE_ENTRY,
                                     .slot = CALIBRATION_SLOT};
        uint64_t function = first + (uint64_t)style * FUNCTION_SIZE;
        offsets[group.count] = function + ENTRY_OFFSET;
        cookies[group.count++] = cookie.word;
        if (style & STYLE_EXITS) {
            cookie.flags = COOKIE_EXIT;
            offsets[group.count] = function + RETURN_OFFSET;
            cookies[group.count++] = cookie.word;
        }
    }
    return !group.count || links_create(calibration->programs, calibration->multi, getpid(), &group,
                                        calibration->links, error);
}

/* Returns the time of one call. */
static int64_t call_function(unsigned style)
{
    uint64_t (*function)(uint64_t) = (void *)(empty_functions + (size_t)style * FUNCTION_SIZE);
    uint64_t start = monotonic_ns();
    for (int i = 0; i < CALLS_IN_A_ROUND; i++)
        function(1);
    return (int64_t)(monotonic_ns() - start) / CALLS_IN_A_ROUND;
}

/* The mean duration in the events that have been sent; 0 if there are none. */
static int64_t take_duration(struct event_source *source)
{
    uint64_t sum = 0, count = 0;
    source->refill(source, monotonic_ns());
    for (; source->advance(source); count++)
        sum += source->current.event->words[VALUE_DURATION];
    return count ? (int64_t)(sum / count) : 0;
}

static void measure_costs(const struct calibration *calibration)
{
    struct bpf_shared *shared = calibration->shared;
    int64_t wholes[STYLE_COUNT][ROUNDS] = {0}, durations[STYLE_COUNT][ROUNDS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        for (unsigned style = 0; style < STYLE_COUNT; style++) {
            shared->settings = (struct capture_settings){.threshold = UINT64_MAX};
            wholes[style][round] = call_function(style);
            if (!has_return(style))
                continue;
            shared->settings.threshold = 0;
            call_function(style);
            durations[style][round] = take_duration(calibration->source);
        }
    }
    for (unsigned style = 0; style < STYLE_COUNT; style++)
        shared->costs[style] = (struct probe_cost){median_of(wholes[style], ROUNDS),
                                                   median_of(durations[style], ROUNDS)};
}

bool calibrate_probes(const struct calibration *calibration, GError **error)
{
    struct bpf_shared *shared = calibration->shared;
    shared->rows[ROW_ALLOCATE] =
        (struct probe_row){ACTION_ALLOCATE, LAYER_HEAP, STATUS_NULL,
                           .operands = {[VALUE_ADDRESS] = RETURNED, [VALUE_SIZE] = ARG(1)}};
    shared->rows[ROW_RELEASE] = (struct probe_row){ACTION_RELEASE, LAYER_HEAP, STATUS_UNSEEN,
                                                   .operands = {[VALUE_OLD_ADDRESS] = ARG(1)}};
    if (!link_functions(calibration, true, error) || !link_functions(calibration, false, error))
        return false;
    shared->processes[CALIBRATION_SLOT].image = NO_IMAGE;
    measure_costs(calibration);
    shared->processes[CALIBRATION_SLOT].image = 0;
    calibration->source->lost_events = 0;
    return true;
}
