/* Findings on resident memory that is in no recorded block. */
#include "analyzers/core/describe.h"
#include "analyzers/core/series.h"
#include "analyzers/snapshot/resident_kinds.h"
#include "analyzers/usage/at_peak.h"
#include "analyzers/usage/residency.h"

/* Less than this, or than 1 part in MIN_PART of the anonymous memory, is ordinary overhead. */
#define MIN_UNTRACED (16 * MIB)
#define MIN_PART 4
/* Headers and rounding can double what small blocks take. */
#define MAX_HEAP_OVERHEAD 2
/* To say whether it kept growing. */
#define MIN_READINGS 8

/* Anonymous memory and swap at one reading, and how much of it is known. */
struct level {
    uint64_t anonymous, static_data;
    struct touched_totals recorded;
};

/* An allocator's mappings in one module. */
struct heap {
    const struct allocator *allocator;
    uint32_t module;
    double bytes;
};

struct account {
    struct level first, before_last, last;
    uint64_t most_anonymous, most_heap;
    struct series outside_heap; /* by the number of the reading */
    uint32_t readings;
    bool has_go, has_no_allocator, has_sanitizer;
    /* Once the replay is over: resident in allocators' mappings at the peak, and at the end. */
    double at_peak, at_end;
    GArray *heaps;
};

struct untraced {
    const struct analysis *analysis;
    GArray *accounts;   /* by image */
    GArray *go_modules; /* bool, by module */
};

static void clear_account(void *pointer)
{
    struct account *account = pointer;
    series_clear(&account->outside_heap);
    g_clear_pointer(&account->heaps, g_array_unref);
}

static void *start(struct analysis *analysis)
{
    struct untraced untraced = {analysis,
                                analysis_slots(analysis, sizeof(struct account), clear_account),
                                ANALYSIS_SLOTS(analysis, bool)};
    return ANALYSIS_COPY(analysis, untraced);
}

static void note_reading(struct account *account, struct level level)
{
    if (!account->readings)
        account->first = account->last = level;
    /* It is not measured until the first scan of pages. */
    if (!account->first.static_data)
        account->first.static_data = level.static_data;
    account->before_last = account->last;
    account->last = level;
    account->most_anonymous = MAX(account->most_anonymous, level.anonymous);
    /* More than that is a reservation that has yet to be measured. */
    if (level.recorded.heap_blocks <= level.anonymous)
        account->most_heap = MAX(account->most_heap, level.recorded.heap_blocks);
    uint64_t heap = MAX(level.recorded.heap_blocks, level.recorded.heap_backing);
    series_add(&account->outside_heap, (struct series_limits){1, 32},
               (struct series_point){account->readings++, excess(level.anonymous, heap), 0});
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    struct untraced *untraced = state;
    const struct process_memory_record *memory = &record->process_memory;
    if (record->kind == RECORD_MODULE) {
        *SLOT(untraced->go_modules, bool, record->module.id) = record->module.has_go;
    } else if (record->kind == RECORD_MODULE_MAP) {
        struct account *account =
            SLOT(untraced->accounts, struct account, record->module_map.image);
        const char *name = catalog_module(&replay->catalog, record->module_map.module)->name;
        account->has_go |= *SLOT(untraced->go_modules, bool, record->module_map.module);
        account->has_sanitizer |= g_pattern_match_simple("lib?san.so*", name);
    } else if (record->kind == RECORD_NOTE && record->note.kind == NOTE_NO_ALLOCATOR) {
        SLOT(untraced->accounts, struct account, record->note.image)->has_no_allocator = true;
    } else if (record->kind == RECORD_PROCESS_MEMORY && memory->rss &&
               catalog_image(&replay->catalog, memory->image)->shutdown_time == UINT64_MAX) {
        note_reading(SLOT(untraced->accounts, struct account, memory->image),
                     (struct level){memory->anonymous + memory->swap, memory->static_data,
                                    touched_totals(untraced->analysis->residency->blocks, replay,
                                                   memory->image)});
    }
}

static void add_site(const struct analysis *analysis, struct account *account, uint32_t id,
                     const struct allocator *allocator)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    uint32_t stack = replay_site(analysis->replay, id)->stack;
    uint32_t module = catalog_frame(catalog, catalog_stack(catalog, stack)->frame)->module;
    double at_peak = site_touched_share(analysis, id) *
                     (double)at_peak_amount(analysis->peaks, analysis->replay, id).bytes;
    double at_end = (double)site_resident_bytes(analysis, id).bytes;
    account->at_peak += at_peak;
    account->at_end += at_end;
    if (!account->heaps)
        account->heaps = SLOTS_NEW(struct heap);
    guint i = 0;
    while (i < account->heaps->len &&
           (SLOT(account->heaps, struct heap, i)->module != module ||
            SLOT(account->heaps, struct heap, i)->allocator != allocator))
        i++;
    struct heap *heap = SLOT(account->heaps, struct heap, i);
    *heap = (struct heap){allocator, module, heap->bytes + MAX(at_peak, at_end)};
}

static const struct heap *largest_heap(const struct account *account)
{
    const struct heap *largest = NULL;
    for (guint i = 0; account->heaps && i < account->heaps->len; i++) {
        const struct heap *heap = &g_array_index(account->heaps, struct heap, i);
        if (!largest || heap->bytes > largest->bytes)
            largest = heap;
    }
    return largest;
}

/* The highest level in the first `quarters` of the readings. */
static uint64_t highest_by(const struct account *account, unsigned quarters)
{
    uint64_t most = 0;
    for (unsigned i = 0; i < series_length(&account->outside_heap); i++) {
        const struct series_window *window = series_window(&account->outside_heap, i);
        if (window->start * 4 < (uint64_t)account->readings * quarters)
            most = MAX(most, window->most.bytes);
    }
    return most;
}

/* A traced allocator may have its blocks in those mappings too, and keeps what it once needed. */
static uint64_t in_allocator_mappings(const struct account *account, uint64_t overhead)
{
    uint64_t backing = account->last.recorded.heap_backing;
    uint64_t bytes = round_bytes(MAX(account->at_peak, account->at_end));
    /* Its mappings need not all have been at their fullest at once. */
    return MIN(excess(bytes, excess(overhead * account->most_heap, backing)),
               highest_by(account, 4));
}

/* What came since the first reading, and is in no recorded mapping either. */
static uint64_t outside_mappings(const struct account *account, enum image_origin origin,
                                 const struct level *level, uint64_t overhead)
{
    bool has_older = origin == IMAGE_ATTACHED || origin == IMAGE_FORKED;
    uint64_t static_data = excess(level->static_data, has_older ? account->first.static_data : 0);
    uint64_t mapped_heap = level->recorded.heap_backing + round_bytes(account->at_end);
    return excess(level->anonymous, account->first.anonymous + static_data +
                                        level->recorded.heap_backing +
                                        level->recorded.other_mappings +
                                        excess(overhead * account->most_heap, mapped_heap));
}

static uint64_t unexplained(const struct analysis *analysis, const struct account *account,
                            const struct image *image, uint64_t overhead)
{
    const struct replay *replay = analysis->replay;
    bool sees_all = catalog_layers(&replay->catalog) & 1U << LAYER_MAPPING &&
                    account->last.static_data && !replay->catalog.has_paused &&
                    !replay->catalog.lost_events &&
                    !catalog_info(&replay->catalog, INFO_SESSION_CUT);
    /* A sanitizer's shadow memory and quarantine are a traced allocator's overhead. */
    if (account->has_sanitizer || !(sees_all || account->has_no_allocator))
        return 0;
    const struct resident_results *measured = resident_at_end(analysis, image->id);
    if (measured && !account->has_no_allocator &&
        (image->origin == IMAGE_LAUNCHED || image->origin == IMAGE_EXECUTED))
        return measured->totals.unrecorded;
    uint64_t bytes = outside_mappings(account, image->origin, &account->last, overhead);
    /* Only a reading that follows a whole scan of pages can be trusted alone. */
    bool was_scanned = image->end_time != UINT64_MAX && image->end_reason != IMAGE_KILLED &&
                       image->end_reason != IMAGE_GONE;
    return was_scanned ? bytes
                       : MIN(bytes, outside_mappings(account, image->origin, &account->before_last,
                                                     overhead));
}

/* The series has the program's own mappings too, so it tells only of what is most of it. */
static const char *describe_course(const struct account *account, uint64_t bytes)
{
    uint64_t early = highest_by(account, 2), middle = highest_by(account, 3);
    uint64_t late = highest_by(account, 4);
    if (account->readings < MIN_READINGS || bytes < excess(late, account->first.anonymous) / 2)
        return "";
    if (middle - early >= bytes / 20 && late - middle >= bytes / 20)
        return ", and it kept growing";
    return late - middle <= bytes / 50 ? ", and it had stopped growing" : "";
}

static const char *describe_heap(struct analysis *analysis, const struct heap *heap)
{
    const char *module = catalog_module(&analysis->replay->catalog, heap->module)->name;
    const char *name = heap->allocator->name ?: "an allocator";
    return heap->module && heap->allocator->is_library
               ? analysis_printf(analysis, "%s in %s", name, module)
               : name;
}

static struct finding untraced_finding(const struct analysis *analysis, uint32_t image,
                                       uint64_t bytes)
{
    const struct ledger *ledger = next_ledger(analysis->replay, image, LAYER_HEAP, NULL);
    return (struct finding){
        FINDING_UNTRACED, .bytes = bytes,
        .ledger = ledger ?: next_ledger(analysis->replay, image, LAYER_MAPPING, NULL)};
}

static void judge_image(struct analysis *analysis, const struct account *account, uint32_t id)
{
    const struct image *image = catalog_image(&analysis->replay->catalog, id);
    uint64_t certain = in_allocator_mappings(account, MAX_HEAP_OVERHEAD) +
                       unexplained(analysis, account, image, MAX_HEAP_OVERHEAD);
    if (certain <
        MAX(MIN_UNTRACED, excess(account->most_anonymous, account->first.anonymous) / MIN_PART))
        return;
    uint64_t mapped = in_allocator_mappings(account, 1);
    uint64_t rest = unexplained(analysis, account, image, 1);
    const struct heap go = {.allocator = go_allocator()};
    const struct heap *heap = mapped >= rest ? largest_heap(account) : account->has_go ? &go : NULL;
    /* The lesser of the two counts unless it is only overhead. */
    uint64_t most = MAX(mapped, rest);
    uint64_t bytes = MIN(mapped, rest) >= MIN(MIN_UNTRACED, most / MIN_PART) ? mapped + rest : most;
    struct finding finding = untraced_finding(analysis, id, bytes);
    const char *process = describe_process(analysis, id), *course = describe_course(account, bytes);
    if (heap)
        findings_add(analysis->findings, finding,
                     "%s of resident memory%s %s to %s, whose blocks memtrace did not see%s. %s",
                     SIZE_TEXT(bytes), process,
                     heap == &go || MIN(heap->bytes, (double)mapped) >= 0.9 * (double)bytes
                         ? "belongs"
                         : "belongs mostly",
                     describe_heap(analysis, heap), course, heap->allocator->advice);
    else if (image->origin == IMAGE_ATTACHED && !account->has_no_allocator)
        findings_add(
            analysis->findings, finding,
            "Resident memory%s rose by %s that no recorded block explains%s. It may be "
            "filling memory that it got before the attach; launch it with memtrace to see.",
            process, SIZE_TEXT(bytes), course);
    else
        findings_add(analysis->findings, finding,
                     "%s of resident memory%s is in no recorded block or mapping%s. %s",
                     SIZE_TEXT(bytes), process, course,
                     account->has_no_allocator
                         ? "If the program is static and stripped, run an unstripped copy."
                         : "It may come from system calls that bypass libc, or from writes to "
                           "private mappings of files; 'pmap -x PID' shows where it lies.");
}

/* One finding serves all processes that were attached to. */
static void judge_older(struct analysis *analysis, const GArray *accounts)
{
    uint32_t largest = 0;
    uint64_t most = 0;
    for (guint id = 1; id < accounts->len; id++) {
        const struct account *account = &g_array_index(accounts, struct account, id);
        const struct resident_results *measured = resident_at_end(analysis, id);
        /* A snapshot accounts for the heaps that it can walk, however old. */
        uint64_t older =
            MIN(account->first.anonymous, measured ? measured->totals.unrecorded : UINT64_MAX);
        if (catalog_image(&analysis->replay->catalog, id)->origin == IMAGE_ATTACHED &&
            older > most && older > account->most_anonymous / 2) {
            most = older;
            largest = id;
        }
    }
    if (most < MIN_UNTRACED || analysis->is_only_snapshots)
        return;
    struct finding finding = untraced_finding(analysis, largest, most);
    finding.missing = MISSING_START;
    /* It leads only where next to nothing was recorded. */
    finding.weight = MIB;
    findings_add(analysis->findings, finding,
                 "%s of resident memory%s is from before the attach, so it has no recorded blocks.",
                 SIZE_TEXT(most), describe_process(analysis, largest));
}

/* With no recording, a snapshot sees only into the heaps that it can walk. */
static void judge_snapshot(struct analysis *analysis, const struct account *account, uint32_t image)
{
    const struct resident_results *measured = resident_at_end(analysis, image);
    uint64_t bytes = measured ? measured->totals.unrecorded : 0;
    if (bytes < MIN_UNTRACED || bytes < measured->rss / MIN_PART)
        return;
    struct finding finding = untraced_finding(analysis, image, bytes);
    finding.image = image;
    findings_add(analysis->findings, finding,
                 "%s of resident memory%s is in mappings whose blocks a snapshot cannot find. %s",
                 SIZE_TEXT(bytes), describe_process(analysis, image),
                 account->has_go ? go_allocator()->advice
                 : measured->totals.is_estimated
                     ? "Only the heaps of glibc and Python can be walked: launch it with memtrace "
                       "to see those of another allocator."
                     : "They are a runtime's heap or the program's own: launch it with memtrace "
                       "to see which code makes them.");
}

static void finish(void *state, struct analysis *analysis)
{
    struct untraced *untraced = state;
    const struct replay *replay = analysis->replay;
    for (guint id = 1; analysis->is_only_snapshots && id < replay->catalog.images->len; id++)
        judge_snapshot(analysis, SLOT(untraced->accounts, struct account, id), id);
    /* With --from, the blocks that are left out would pass for untraced. */
    if (analysis->is_only_snapshots || !(catalog_layers(&replay->catalog) & 1U << LAYER_HEAP) ||
        replay->window.from)
        return;
    for (uint32_t id = 1; id < replay->sites->len; id++) {
        const struct allocator *allocator = allocator_of_site(analysis->residency->allocators, id);
        uint32_t image = replay_ledger(replay, replay_site(replay, id)->ledger)->image;
        if (allocator)
            add_site(analysis, SLOT(untraced->accounts, struct account, image), id, allocator);
    }
    for (guint id = 1; id < untraced->accounts->len; id++)
        judge_image(analysis, SLOT(untraced->accounts, struct account, id), id);
    judge_older(analysis, untraced->accounts);
}

const struct analyzer untraced_analyzer = {.start = start, .record = note_record, .finish = finish};
