/*
 * The `growing` findings, one for each source line. Every program builds something up, so the
 * briefer a growth is, the more it must gain to be a finding.
 */
#include "analyzers/findings/growing_lines.h"

#include <math.h>

#include "analyzers/core/describe.h"
#include "analyzers/leaks/outliving.h"
#include "analyzers/snapshot/holding.h"
#include "analyzers/usage/at_peak.h"
#include "analyzers/usage/process_memory.h"
#include "replay/python_package.h"
#include "session/layers.h"

#define MIN_GAIN (64 * KIB)
/* In a growth of under a second, the least gain is this divided by its seconds. */
#define BRIEF_GAIN (16 * MIB)
#define MAX_BRIEF_GAIN (32 * MIB)
/* A launched program must gain this share of its memory in a second, or half of it in two. */
#define SHARE_IN_A_SECOND 0.1
#define MIN_SHARE 0.005
#define MAX_SHARE 0.15
/* Of all that a ledger gains, a line with less is not named. */
#define MIN_PART 0.02
#define MAX_FINDINGS 50
/* With this many, the callers that a finding shows are only an example. */
#define MANY_STACKS 10

struct ledger_growth {
    uint64_t gain;
    double seconds; /* of the line that gains most */
};

/* A line that grows, and the same one in other processes. */
struct candidate {
    const struct source_line *line;
    unsigned processes;
    uint64_t gain;
    uint64_t weight;             /* if its gain does not decide its rank */
    bool is_guessed, is_doubted; /* it was put first, or another before it, without evidence */
};

/* What the process holds besides code and what importing it took. */
static uint64_t footprint(const struct analysis *analysis, const struct ledger *ledger)
{
    const struct process_memory_record *peak = process_peak(analysis->memory, ledger->image);
    const struct ledger *heap = next_ledger(analysis->replay, ledger->image, LAYER_HEAP, NULL);
    const struct line_totals *totals = analysis->lines->totals;
    if (!g_str_equal(ledger->device, HOST_DEVICE))
        return totals[ledger->id].at_peak;
    uint64_t own =
        MAX(peak->rss - MIN(peak->file, peak->rss), totals[heap ? heap->id : ledger->id].at_peak);
    return own - MIN(own, heap ? totals[heap->id].loading_at_peak : 0);
}

uint64_t growth_that_matters(const struct analysis *analysis, const struct ledger *ledger,
                             double seconds)
{
    /* A running program is past its start-up, and the window's length is the user's choice. */
    if (analysis->is_attached || analysis->replay->window.from)
        return MIN_GAIN;
    double least = seconds >= 1 ? MIN_GAIN : fmin(BRIEF_GAIN / seconds, MAX_BRIEF_GAIN);
    double share = CLAMP(SHARE_IN_A_SECOND / seconds, MIN_SHARE, MAX_SHARE);
    return (uint64_t)fmax(least, share * (double)footprint(analysis, ledger));
}

/* A mapping is only address space until it is touched, but a block was asked for to be used. */
static uint64_t counted(const struct source_line *line, uint64_t bytes)
{
    return line->ledger->layer == LAYER_MAPPING ? line_touched_bytes(line, bytes) : bytes;
}

static uint64_t gain_of(const struct source_line *line)
{
    return line->is_allocator ? 0 : counted(line, line->growth.gain);
}

static void add_candidate(struct analysis *analysis, GHashTable *candidates,
                          const struct source_line *line)
{
    uint64_t key = call_stacks_line(analysis->stacks, line->site);
    struct candidate *candidate = g_hash_table_lookup(candidates, &key);
    if (!candidate) {
        candidate = g_new0(struct candidate, 1);
        g_hash_table_insert(candidates, g_memdup2(&key, sizeof key), candidate);
    }
    const struct source_line *best = candidate->line;
    bool outranks =
        !best || leak_outranks(line->ledger, gain_of(line), best->ledger, gain_of(best));
    if (best && best->ledger->layer == line->ledger->layer &&
        best->ledger->image != line->ledger->image)
        *candidate = (struct candidate){outranks ? line : best, candidate->processes + 1,
                                        .gain = candidate->gain + gain_of(line)};
    else if (outranks)
        *candidate = (struct candidate){line, 1, .gain = gain_of(line)};
}

/*
 * Python puts freed dicts, lists, tuples and floats on free lists. If a leak takes them from there,
 * it is a line with many temporary objects that has to allocate new ones, and seems to grow.
 */
static bool may_refill_free_lists(const struct analysis *analysis, const struct source_line *line)
{
    uint64_t objects = 0, all = 0;
    FOR_EACH_SITE (id, analysis->lines, line) {
        const struct site *site = replay_site(analysis->replay, id);
        uint64_t held = at_peak_amount(analysis->peaks, analysis->replay, id).bytes;
        all += held;
        /* Those are whole words in size, unlike most strings. */
        if (site_is_sampled(site) &&
            lround((double)site->allocated.bytes / site->estimated_allocations) % 8 == 0 &&
            stack_makes_python_objects(&analysis->replay->catalog, site->stack))
            objects += held;
    }
    return objects > all / 2 && line->growth.bytes < line->allocated.bytes / 4;
}

static struct holding holding_of(struct analysis *analysis, const struct source_line *line)
{
    return holding_of_line(analysis, line->ledger, replay_site(analysis->replay, line->site)->stack,
                           line->growth.bytes / LEAK_PART_IN_SNAPSHOT);
}

/*
 * Whoever allocated such objects, the line whose container grows beside them tells more. A snapshot
 * shows whether that container holds them; without one it is a guess.
 */
static void prefer_container(struct analysis *analysis, const GList *ranked)
{
    struct candidate *first = ranked ? ranked->data : NULL;
    if (!first || !may_refill_free_lists(analysis, first->line))
        return;
    struct holding holding = holding_of(analysis, first->line);
    for (const GList *each = ranked->next; each; each = each->next) {
        struct candidate *other = each->data;
        if (other->line->ledger != first->line->ledger || !other->line->growth.has_buffer ||
            may_refill_free_lists(analysis, other->line))
            continue;
        struct holding others = holding_of(analysis, other->line);
        if (!holding.holder || holdings_are_alike(&holding, &others)) {
            other->weight = first->gain + 1;
            other->is_guessed = first->is_doubted = !holding.holder;
            return;
        }
    }
}

static const char *until_when(const struct analysis *analysis, const struct source_line *line)
{
    const struct image *image = catalog_image(&analysis->replay->catalog, line->ledger->image);
    if (line->growth.is_cleaned)
        return "until the final clean-up";
    return !line->ledger->closed || image->end_reason == IMAGE_LEFT ? "and still rising"
           : image->end_reason == IMAGE_KILLED                      ? "until it was killed"
                                                                    : "until exit";
}

static const char *remarks(struct analysis *analysis, const struct candidate *candidate)
{
    const struct source_line *line = candidate->line;
    const struct judgement *growth = &line->growth;
    GString *text = g_string_new(NULL);
    if (candidate->processes > 1)
        g_string_append_printf(text, " It grows in %u processes, by %s together.",
                               candidate->processes, SIZE_TEXT(candidate->gain));
    if (counted(line, growth->bytes) < growth->bytes)
        g_string_append_printf(text, " That is the touched part of %s in %s mapping%s.",
                               SIZE_TEXT(growth->bytes), COUNT_TEXT(line->live.count),
                               plural(line->live.count));
    else if (line_touched_bytes(line, growth->bytes) < growth->bytes)
        g_string_append_printf(text, " Only %s of it was touched.",
                               SIZE_TEXT(line_touched_bytes(line, growth->bytes)));
    if (line->stacks >= MANY_STACKS && !analysis->replay->catalog.has_python)
        g_string_append_printf(text, " The line is reached through %s call stacks.",
                               COUNT_TEXT(line->stacks));
    if (candidate->is_guessed)
        g_string_append(text, " Its container may keep the objects of the next finding.");
    else if (candidate->is_doubted)
        g_string_append(text, " Most of its objects are freed. Python reuses them without "
                              "allocating, so another line may have made those that stay.");
    if (growth->turns_over)
        g_string_append(text,
                        " It also frees old blocks, so it may be a cache that is not yet full.");
    if (!replay_saw_every_release(analysis->replay))
        g_string_append(text, " This is uncertain, as events are missing.");
    return ANALYSIS_KEEP(analysis, g_string_free(text, FALSE), g_free);
}

/* A step leak on the same line says more, and takes over the rate. */
static bool is_step_leak(struct analysis *analysis, const struct finding *growing)
{
    for (guint i = 0; i < analysis->findings->len; i++) {
        struct finding *other = FINDING_AT(analysis->findings, i);
        if (other->kind == FINDING_STEP_LEAK && findings_share_line(other, growing)) {
            other->weight = MAX(other->bytes, growing->weight);
            if (other->ledger == growing->ledger)
                other->bytes_per_second = growing->bytes_per_second;
            return true;
        }
    }
    return false;
}

static void add_finding(struct analysis *analysis, const struct candidate *candidate)
{
    const struct source_line *line = candidate->line;
    const struct judgement *growth = &line->growth;
    struct finding finding =
        line_finding(analysis, FINDING_GROWING, line, counted(line, growth->bytes));
    finding.bytes_per_second = counted(line, growth->bytes_per_second);
    /* What is certainly kept comes before what may be a cache. */
    finding.weight = candidate->weight
                         ?: growth->turns_over ? candidate->gain / 64 + 1
                                               : candidate->gain;
    if (is_step_leak(analysis, &finding)) {
        printed_stack_clear(&finding.place);
        return;
    }
    const char *size = describe_size(analysis, finding.bytes, line->is_estimated);
    const char *memory = describe_memory(analysis, line->ledger->total);
    const char *process = describe_process(analysis, line->ledger->image);
    const char *more = remarks(analysis, candidate);
    finding.brief =
        analysis_printf(analysis, "%s of %s memory%s, +%s/s %s.%s", size, memory, process,
                        SIZE_TEXT(finding.bytes_per_second), until_when(analysis, line), more);
    findings_add(analysis->findings, finding, "This line holds %s", finding.brief);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->gain, a->gain) ?: COMPARE(a->line->first_site, b->line->first_site);
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    const struct lines *lines = analysis->lines;
    g_autofree struct ledger_growth *ledgers =
        g_new0(struct ledger_growth, analysis->replay->ledgers->len);
    for (guint i = 0; i < lines->all->len; i++) {
        const struct source_line *line = LINE_AT(lines, i);
        struct ledger_growth *all = &ledgers[line->ledger->id];
        if (gain_of(line) > all->gain)
            all->seconds = line->growth.seconds;
        all->gain += gain_of(line);
    }

    g_autoptr(GHashTable) candidates =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    for (guint i = 0; i < lines->all->len; i++) {
        const struct source_line *line = LINE_AT(lines, i);
        const struct ledger_growth *all = &ledgers[line->ledger->id];
        bool is_named =
            (double)gain_of(line) >= MIN_PART * (double)all->gain ||
            gain_of(line) >= growth_that_matters(analysis, line->ledger, line->growth.seconds);
        if (gain_of(line) && is_named &&
            all->gain >= growth_that_matters(analysis, line->ledger, all->seconds))
            add_candidate(analysis, candidates, line);
    }
    g_autoptr(GList) ranked = g_list_sort(g_hash_table_get_values(candidates), compare_candidates);
    prefer_container(analysis, ranked);
    unsigned count = 0;
    for (const GList *each = ranked; each && count++ < MAX_FINDINGS; each = each->next)
        add_finding(analysis, each->data);
}

const struct analyzer growing_lines_analyzer = {.finish = finish};
