/* The `allocator` findings: how much free memory is kept, what pins it, and what would help. */
#include "analyzers/findings/free_memory.h"

#include "analyzers/core/describe.h"
#include "analyzers/usage/process_memory.h"

/* It matters from this much, and from 1 part in MIN_PART of the anonymous memory. */
#define MIN_FREE (16 * MIB)
#define MIN_PART 3
/*
 * A process that ended must have had all but 1 part in KEPT_PART of it for that part of its time,
 * which a final clean-up cannot give, however slow. That time has these bounds.
 */
#define KEPT_PART 10
#define MIN_KEPT_TIME (400 * NS_PER_MS)
#define MAX_KEPT_TIME (60 * NS_PER_SECOND)
#define MAX_PROCESSES 3
#define MANY_ARENAS 4

/* Whether the ledgers had all the blocks that were in the memory that is now free. */
static bool history_has_blocks(const struct analysis *analysis,
                               const struct heap_snapshot *snapshot)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    enum image_origin origin = catalog_image(catalog, snapshot->head.image)->origin;
    const struct resident_results *resident = snapshot->resident;
    bool misses_objects = g_strcmp0(catalog_info(catalog, INFO_ENGINE), "ptrace") &&
                          resident->free_memory[ALLOCATOR_PYMALLOC].bytes >
                              resident->totals.bytes[RESIDENT_ALLOCATOR_FREE] / 2;
    return (origin == IMAGE_LAUNCHED || origin == IMAGE_EXECUTED) && !misses_objects &&
           catalog_layers(catalog) & 1U << LAYER_HEAP && replay_saw_every_block(analysis->replay) &&
           (!analysis->threshold || catalog_info_number(catalog, INFO_SAMPLE_INTERVAL));
}

bool free_memory_is_kept(const struct analysis *analysis, const struct heap_snapshot *snapshot)
{
    const struct heap_snapshot_record *head = &snapshot->head;
    if (head->trigger != SNAPSHOT_AT_EXIT && head->trigger != SNAPSHOT_BEFORE_CLEANUP)
        return true;
    const struct resident_results *resident = snapshot->resident;
    const struct ledger *heap = next_ledger(analysis->replay, head->image, LAYER_HEAP, NULL);
    /* Without a walker, the snapshot counts only the blocks that were recorded. */
    uint64_t blocks =
        head->lacks_blocks && heap ? round_bytes(heap->usage.live_blocks) : head->blocks;
    struct memory_level level = {resident->anonymous, resident->recorded_heap, blocks};
    uint64_t slack = resident->totals.bytes[RESIDENT_ALLOCATOR_FREE] / KEPT_PART;
    uint64_t kept = process_time_near(analysis, head->image, level, slack, head->time);
    uint64_t life =
        excess(head->time, catalog_image(&analysis->replay->catalog, head->image)->start_time);
    return history_has_blocks(analysis, snapshot) &&
           kept >= CLAMP(life / KEPT_PART, MIN_KEPT_TIME, MAX_KEPT_TIME);
}

static const char *advise_on_glibc(struct analysis *analysis,
                                   const struct free_memory_record *memory)
{
    /* malloc_trim() leaves the top of every arena but the first as it is. */
    uint64_t other_tops = excess(memory->at_top, memory->at_first_top);
    uint64_t trimmable = excess(memory->in_whole_pages, other_tops);
    bool is_spread = memory->arenas >= MANY_ARENAS && memory->in_first_arena < memory->bytes / 2;
    const char *sharing =
        is_spread ? " With MALLOC_ARENA_MAX=1, threads would reuse each other's free memory." : "";
    if (memory->at_top >= memory->bytes / 2)
        return analysis_printf(analysis,
                               "%s of it is at the top of the heap, under the trim threshold: "
                               "MALLOC_TRIM_THRESHOLD_=131072 (M_TRIM_THRESHOLD) would give it "
                               "back.%s",
                               SIZE_TEXT(memory->at_top), sharing);
    if (trimmable >= memory->bytes / 3)
        return analysis_printf(analysis, "malloc_trim(0) would give back %s.%s",
                               SIZE_TEXT(trimmable), sharing);
    return "It shares its pages with live blocks, so malloc_trim() would not help: allocate the "
           "blocks that last apart from those that do not.";
}

static const char *advise(struct analysis *analysis, const struct free_memory_record *memory)
{
    return memory->allocator == ALLOCATOR_GLIBC
               ? advise_on_glibc(analysis, memory)
               : "An arena is given back only when it is empty: create the objects that last apart "
                 "from the others, or keep fewer temporary objects at once.";
}

/* Blocks with a stack need an ending. */
static const char *describe_pin(struct analysis *analysis, const struct pin_record *pin,
                                uint64_t free_bytes)
{
    const char *what = pin->stack   ? analysis_printf(analysis, "(%s)", SIZE_TEXT(pin->bytes))
                       : *pin->type ? analysis_printf(analysis, "of type %.60s", pin->type)
                                    : analysis_printf(analysis, "of %s", SIZE_TEXT(pin->size));
    const char *part =
        pin->pinned >= free_bytes / 10 * 9
            ? "It"
            : analysis_printf(analysis, "%s%s of it", pin->is_estimated ? "About " : "",
                              SIZE_TEXT(pin->pinned));
    return analysis_printf(analysis, " %s is pinned by %s%s live block%s %s%s", part,
                           pin->is_estimated ? "about " : "", COUNT_TEXT(pin->count),
                           plural(pin->count), what, pin->stack ? " from this line" : ".");
}

/* A line tells more than a size does, so it need not pin as much. NULL if none pins much. */
static const struct pin_record *pick_pin(const GArray *pins, uint64_t free_bytes)
{
    const struct pin_record *first = (const struct pin_record *)pins->data;
    if (!pins->len || first->pinned < free_bytes / 20)
        return NULL;
    for (const struct pin_record *pin = first; pin < first + pins->len; pin++)
        if (pin->stack && pin->pinned >= first->pinned / 2)
            return pin;
    return first;
}

static void add_finding(struct analysis *analysis, const struct heap_snapshot *snapshot,
                        const struct free_memory_record *memory)
{
    uint32_t image = snapshot->head.image;
    g_autoptr(GArray) pins = pins_by_line(analysis, snapshot->resident, memory->allocator);
    const struct pin_record *pin = pick_pin(pins, memory->bytes);
    const struct ledger *heap = next_ledger(analysis->replay, image, LAYER_HEAP, NULL);
    bool has_line = pin && pin->stack && heap;
    struct finding finding = analysis_finding(analysis, FINDING_ALLOCATOR, has_line ? heap : NULL,
                                              has_line ? pin->stack : 0, memory->bytes);
    finding.ledger = heap;
    finding.image = image;
    /* It explains a peak of about its own size, whose memory is what is now kept. */
    finding.weight = memory->bytes + memory->bytes / 2;
    const char *text = analysis_printf(
        analysis, "%s of free memory%s stays resident in %s arena%s of %s. %s%s",
        SIZE_TEXT(memory->bytes), describe_process(analysis, image), COUNT_TEXT(memory->arenas),
        plural(memory->arenas),
        memory->allocator == ALLOCATOR_GLIBC ? "glibc's malloc" : "Python's allocator",
        advise(analysis, memory), pin ? describe_pin(analysis, pin, memory->bytes) : "");
    finding.brief = has_line ? analysis_printf(analysis, "%s:", text) : NULL;
    findings_add(analysis->findings, finding, "%s%s", text, has_line ? "." : "");
}

static uint64_t free_bytes_of(const struct heap_snapshot *snapshot)
{
    const struct free_memory_record *memory = snapshot->resident->free_memory;
    return memory[ALLOCATOR_GLIBC].bytes + memory[ALLOCATOR_PYMALLOC].bytes;
}

static bool matters(const struct heap_snapshot *snapshot)
{
    return free_bytes_of(snapshot) >= MAX(MIN_FREE, snapshot->resident->anonymous / MIN_PART);
}

static int most_free_first(const void *left, const void *right)
{
    return COMPARE(free_bytes_of(*(const struct heap_snapshot *const *)right),
                   free_bytes_of(*(const struct heap_snapshot *const *)left));
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    for (uint32_t image = 1; image < analysis->replay->catalog.images->len; image++) {
        const struct heap_snapshot *snapshot = snapshot_in_use(analysis, image);
        if (snapshot && snapshot->resident && matters(snapshot) &&
            free_memory_is_kept(analysis, snapshot))
            g_ptr_array_add(found, (void *)snapshot);
    }
    g_ptr_array_sort(found, most_free_first);
    for (guint i = 0; i < MIN(found->len, MAX_PROCESSES); i++) {
        const struct heap_snapshot *snapshot = found->pdata[i];
        for (enum walked_allocator allocator = 0; allocator < WALKED_ALLOCATORS; allocator++) {
            const struct free_memory_record *memory = &snapshot->resident->free_memory[allocator];
            if (memory->bytes >= MAX(MIN_FREE / 2, free_bytes_of(snapshot) / 4))
                add_finding(analysis, snapshot, memory);
        }
    }
}

const struct analyzer free_memory_analyzer = {.finish = finish};
