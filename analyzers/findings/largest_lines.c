/* The findings on the lines that held most at the peak, and that left most at the end. */
#include "analyzers/core/describe.h"
#include "analyzers/snapshot/losses.h"
#include "analyzers/usage/lines.h"
#include "replay/python_package.h"
#include "session/layers.h"

#define MAX_LINES 5
#define MIN_PEAK_SHARE 0.03
#define MIN_LEFT_SHARE 0.01
/* Less is not worth a finding of its own beside the heap's. */
#define MIN_NOTABLE (8 * MIB)

typedef uint64_t line_measure(const struct source_line *line);

/* The lines of a ledger with the most bytes, the largest first. */
struct pick {
    const struct source_line *lines[MAX_LINES];
    unsigned count, of;
    uint64_t bytes; /* of all its lines */
    bool is_estimated;
};

static uint64_t held_at_peak(const struct source_line *line)
{
    return line_touched_bytes(line, line->at_peak.bytes - line->runtime_at_peak);
}

static uint64_t untouched_at_peak(const struct source_line *line)
{
    return line->at_peak.bytes - line->runtime_at_peak - held_at_peak(line);
}

static uint64_t left_at_end(const struct source_line *line)
{
    return line->ledger->layer == LAYER_MAPPING ? line_touched_bytes(line, line->live.bytes)
                                                : line->live.bytes;
}

static uint64_t untouched_at_end(const struct source_line *line)
{
    return left_at_end(line) - line_touched_bytes(line, line->live.bytes);
}

static struct pick pick_lines(const struct lines *lines, const struct ledger *ledger,
                              line_measure *measure)
{
    struct pick pick = {0};
    for (guint i = 0; i < lines->all->len; i++) {
        const struct source_line *line = LINE_AT(lines, i);
        if (line->ledger != ledger || line->is_allocator || !measure(line))
            continue;
        pick.of++;
        pick.bytes += measure(line);
        pick.is_estimated |= line->is_estimated;
        unsigned place = pick.count;
        pick.count = MIN(pick.count + 1, MAX_LINES);
        for (; place > 0 && measure(line) > measure(pick.lines[place - 1]); place--)
            if (place < MAX_LINES)
                pick.lines[place] = pick.lines[place - 1];
        if (place < MAX_LINES)
            pick.lines[place] = line;
    }
    return pick;
}

static bool is_repeated(const GArray *findings, const struct finding *finding)
{
    for (guint i = 0; i < findings->len; i++)
        if (FINDING_AT(findings, i)->kind == finding->kind &&
            findings_share_line(FINDING_AT(findings, i), finding))
            return true;
    return false;
}

/* `like` gives the findings their kind and weight. `share` goes on "This line ". */
static void add_lines(struct analysis *analysis, struct finding_group *group, struct finding like,
                      const struct pick *pick, line_measure *measure, const char *share)
{
    double least = like.kind == FINDING_PEAK ? MIN_PEAK_SHARE : MIN_LEFT_SHARE;
    for (unsigned i = 0; i < pick->count; i++) {
        const struct source_line *line = pick->lines[i];
        if (i && (double)measure(line) < least * (double)pick->bytes)
            break;
        struct finding finding = line_finding(analysis, like.kind, line, measure(line));
        finding.group = group;
        finding.weight = like.weight;
        if (is_repeated(analysis->findings, &finding)) {
            group->repeated_bytes += finding.bytes;
            group->lines--;
            printed_stack_clear(&finding.place);
        } else {
            findings_add(analysis->findings, finding, "This line %s %s of the %s.", share,
                         describe_size(analysis, finding.bytes, line->is_estimated), like.brief);
        }
    }
}

static const char *untouched_remark(struct analysis *analysis, const struct ledger *ledger)
{
    struct pick pick = pick_lines(analysis->lines, ledger, untouched_at_peak);
    if (ledger->layer == LAYER_MAPPING ||
        pick.bytes < MAX(MIN_NOTABLE, analysis->lines->totals[ledger->id].at_peak / 10))
        return NULL;
    uint32_t stack = replay_site(analysis->replay, pick.lines[0]->site)->stack;
    return analysis_printf(analysis, "Another %s was allocated and never touched, most at %s",
                           SIZE_TEXT(pick.bytes), describe_stack(analysis, ledger, stack));
}

static const char *describe_ledger(struct analysis *analysis, const struct ledger *ledger)
{
    return analysis_printf(analysis, "%s memory%s%s", describe_memory(analysis, ledger->total),
                           describe_process(analysis, ledger->image),
                           analysis->is_attached ? ", allocated after the attach" : "");
}

/* Each comes after the one before, and `*weight` is the least so far. Returns its group. */
static struct finding_group *add_peak(struct analysis *analysis, const struct ledger *ledger,
                                      uint64_t *weight)
{
    if (!ledger)
        return NULL;
    struct pick pick = pick_lines(analysis->lines, ledger, held_at_peak);
    const char *remark = untouched_remark(analysis, ledger);
    /* Where little is untouched, the figure is the one that every other table has. */
    uint64_t bytes = remark || ledger->layer == LAYER_MAPPING
                         ? analysis->lines->totals[ledger->id].at_peak
                         : ledger->usage.peak_bytes;
    const char *size = describe_size(analysis, bytes, usage_is_estimated(&ledger->usage));
    const char *headline =
        analysis_printf(analysis, "%s of %s", size, describe_ledger(analysis, ledger));
    struct finding_group *group = ANALYSIS_COPY(
        analysis, (struct finding_group){headline, bytes, .lines = pick.of, .remark = remark});
    *weight = MIN(*weight, MAX(bytes, 1));
    struct finding like = {FINDING_PEAK, .weight = *weight, .group = group,
                           .brief = analysis_printf(analysis, "peak, which was %s", headline)};
    add_lines(analysis, group, like, &pick, held_at_peak, "held");
    if (!pick.count) {
        like.brief = NULL;
        like.ledger = ledger;
        like.bytes = bytes;
        findings_add(analysis->findings, like, "The peak was %s.", headline);
    }
    return group;
}

static uint64_t peak_bytes(const struct analysis *analysis, const struct ledger *ledger)
{
    return ledger ? MAX(analysis->lines->totals[ledger->id].at_peak, ledger->usage.peak_bytes > 0)
                  : 0;
}

/* What a running program holds is in use, and so is what Python holds before its clean-up. */
static uint64_t left_bytes(const struct analysis *analysis, const struct ledger *ledger)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    const struct image *image = catalog_image(catalog, ledger->image);
    const struct ledger *heap = next_ledger(analysis->replay, image->id, LAYER_HEAP, NULL);
    bool skipped_clean_up =
        image_runs_python(image) && heap && heap->usage.live_bytes > heap->usage.peak_bytes / 2;
    bool is_in_use = image->shutdown_time != UINT64_MAX || skipped_clean_up ||
                     (analysis->is_attached && image->end_reason != IMAGE_EXITED);
    return is_in_use ? 0 : analysis->lines->totals[ledger->id].live.bytes;
}

static bool is_on_host(const struct ledger *ledger)
{
    return g_str_equal(ledger->device, HOST_DEVICE);
}

/* The ledger of a layer with the most bytes; or NULL. One on a device goes before the host's. */
static const struct ledger *largest(const struct analysis *analysis, enum layer layer,
                                    uint64_t (*measure)(const struct analysis *,
                                                        const struct ledger *))
{
    const struct ledger *best = NULL;
    for (guint id = 1; id < analysis->replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(analysis->replay, id);
        if (ledger->layer == layer && measure(analysis, ledger) &&
            (!best || (COMPARE(is_on_host(best), is_on_host(ledger))
                           ?: COMPARE(measure(analysis, ledger), measure(analysis, best))) > 0))
            best = ledger;
    }
    return best;
}

/* Returns the group of the first. */
static struct finding_group *add_peaks(struct analysis *analysis)
{
    const struct ledger *heap = largest(analysis, LAYER_HEAP, peak_bytes);
    const struct ledger *mapped = largest(analysis, LAYER_MAPPING, peak_bytes);
    const struct ledger *special = analysis->main_layer >= LAYER_POOL
                                       ? largest(analysis, analysis->main_layer, peak_bytes)
                                       : NULL;
    uint64_t heap_bytes = peak_bytes(analysis, heap), mapped_bytes = peak_bytes(analysis, mapped);
    uint64_t heap_work = heap ? heap_bytes - analysis->lines->totals[heap->id].loading_at_peak : 0;
    /* A pool on the host takes its blocks from the heap, and tells more only if it has most of
     * them. */
    if (special && special->layer == LAYER_POOL && is_on_host(special) &&
        peak_bytes(analysis, special) < heap_work / 2)
        special = NULL;
    if (mapped_bytes < (heap || special ? MAX(MIN_NOTABLE, heap_bytes / 4) : 1))
        mapped = NULL;

    const struct ledger *order[] = {special, mapped_bytes > heap_bytes ? mapped : heap,
                                    mapped_bytes > heap_bytes ? heap : mapped};
    struct finding_group *first = NULL;
    uint64_t weight = UINT64_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        struct finding_group *group = add_peak(analysis, order[i], &weight);
        if (group && first) {
            uint64_t known =
                group->repeated_bytes + analysis->lines->totals[order[i]->id].loading_at_peak;
            group->is_minor = group->bytes < known + MAX(MIN_NOTABLE, first->bytes / 4);
        }
        first = first ?: group;
    }
    return first;
}

/* What a snapshot says of the `bytes` that a ledger has left; "" if none does. */
static const char *describe_reach(struct analysis *analysis, const struct ledger *ledger,
                                  uint64_t bytes)
{
    uint64_t lost;
    if (!ledger_lost_bytes(analysis, ledger, &lost) || !snapshot_is_final(analysis, ledger->image))
        return "";
    return !lost ? ", all still reachable"
           : lost >= bytes
               ? ", all unreachable"
               : analysis_printf(analysis, ", all but %s still reachable", SIZE_TEXT(lost));
}

/* Returns whether it added any that the summary shows. */
static bool add_left(struct analysis *analysis, const struct ledger *ledger, uint64_t least)
{
    if (!ledger)
        return false;
    struct pick pick = pick_lines(analysis->lines, ledger, left_at_end);
    if (!pick.count || pick.bytes < least)
        return false;
    uint64_t count = analysis->lines->totals[ledger->id].live.count;
    const char *amount = analysis_printf(
        analysis, "%s in %s block%s of %s", describe_size(analysis, pick.bytes, pick.is_estimated),
        COUNT_TEXT(count), plural(count), describe_ledger(analysis, ledger));
    const char *doubt = replay_is_complete(analysis->replay)
                            ? describe_reach(analysis, ledger, pick.bytes)
                            : "; uncertain, as events are missing";
    struct finding_group group = {analysis_printf(analysis, "%s%s", amount, doubt), pick.bytes,
                                  .lines = pick.of};
    uint64_t untouched = pick_lines(analysis->lines, ledger, untouched_at_end).bytes;
    if (untouched >= MAX(MIN_NOTABLE, pick.bytes / 2))
        group.remark =
            analysis_printf(analysis, "%s of it was never touched.", SIZE_TEXT(untouched));
    struct finding like = {
        FINDING_LEFT, .brief = analysis_printf(analysis, "%s that had not been freed at the end%s",
                                               amount, doubt)};
    /* Few would look for a little in code that they have no source for. */
    OWNED_STACK largest;
    call_stacks_print(analysis->stacks, pick.lines[0]->site, &largest);
    group.is_minor = !*largest.source && pick.bytes < MIN(ledger->usage.peak_bytes / 20, MIB);
    add_lines(analysis, ANALYSIS_COPY(analysis, group), like, &pick, left_at_end, "allocated");
    return !group.is_minor;
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    struct finding_group *peak = add_peaks(analysis);
    enum layer first = analysis->main_layer;
    bool any = add_left(analysis, largest(analysis, first, left_bytes), 1);
    static const enum layer OTHERS[] = {LAYER_DEVICE, LAYER_HEAP, LAYER_MAPPING};
    for (size_t i = 0; i < G_N_ELEMENTS(OTHERS); i++) {
        /* Runtimes keep some memory on the host, and so does a pool on a device. */
        bool is_expected = OTHERS[i] == LAYER_DEVICE ? false : any || first >= LAYER_POOL;
        if (OTHERS[i] != first)
            any |= add_left(analysis, largest(analysis, OTHERS[i], left_bytes),
                            is_expected ? MIN_NOTABLE : 1);
    }
    if (peak && any && peak->bytes < MIB && first < LAYER_POOL)
        peak->is_minor = true;
}

const struct analyzer largest_lines_analyzer = {.finish = finish};
