#include "analyzers/check/limits.h"

#include "analyzers/core/stack_section.h"
#include "analyzers/leaks/step_leaks.h"
#include "analyzers/usage/process_memory.h"
#include "session/layers.h"

struct checker {
    const struct limits *limits;
    const struct replay *replay;
    const struct analysis *analysis;
    GArray *verdicts;
};

/* The stack section that explains each limit. */
static const enum section_id SECTIONS[] = {
    [LIMIT_PEAK] = SECTION_AT_PEAK,
    [LIMIT_LIVE] = SECTION_LIVE_AT_END,
    [LIMIT_STEP_LEAK] = SECTION_STEP_LEAKS,
};

static void clear_verdict(void *pointer)
{
    struct limit_verdict *verdict = pointer;
    g_free(verdict->description);
    g_free(verdict->place);
}

/* Takes `description`. */
static struct limit_verdict *measure(struct checker *checker, enum limit limit, char *description,
                                     uint64_t bytes)
{
    struct limit_verdict verdict = {limit, .bytes = bytes};
    verdict.description = description;
    verdict.result = bytes > checker->limits->bytes[limit] ? LIMIT_FAILED : LIMIT_PASSED;
    g_array_append_val(checker->verdicts, verdict);
    return &g_array_index(checker->verdicts, struct limit_verdict, checker->verdicts->len - 1);
}

static void abstain(struct checker *checker, enum limit limit, const char *cause)
{
    measure(checker, limit, g_strdup(cause), 0)->result = LIMIT_UNJUDGED;
}

/* What the allocator keeps mapped is no more the program's than what is suppressed. */
static uint64_t live_bytes(const struct checker *checker, const struct total *total)
{
    const struct stack_section *suppressed = checker->analysis->sections[SECTION_SUPPRESSED];
    uint64_t excused = 0;
    for (guint i = 0; i < suppressed->rows->len; i++) {
        const struct stack_row *row = STACK_ROW(suppressed, i);
        if (row->ledger->total == total && !stack_row_backs_heap(checker->analysis, row))
            excused += row->amount.bytes;
    }
    for (guint id = 1; id < checker->replay->ledgers->len; id++)
        if (replay_ledger(checker->replay, id)->total == total)
            excused += replay_ledger(checker->replay, id)->heap_backing_bytes;
    return total->figures.live.bytes - MIN(excused, total->figures.live.bytes);
}

/* Not the sum over processes, as those may have run one after another. */
static uint64_t worst_step_leak(const struct checker *checker, const struct total *total)
{
    const struct stack_section *section = checker->analysis->sections[SECTION_STEP_LEAKS];
    g_autofree uint64_t *rates = g_new0(uint64_t, checker->replay->ledgers->len);
    uint64_t worst = 0;
    for (guint i = 0; i < section->rows->len; i++) {
        const struct stack_row *row = STACK_ROW(section, i);
        if (row->ledger->total == total)
            rates[row->ledger->id] += row->rate;
        worst = MAX(worst, rates[row->ledger->id]);
    }
    return worst;
}

static char *find_place(const struct checker *checker, enum limit limit, const struct total *total)
{
    const struct stack_section *section = checker->analysis->sections[SECTIONS[limit]];
    uint32_t site = 0;
    uint64_t most = 0;
    for (guint i = 0; i < section->rows->len; i++) {
        const struct stack_row *row = STACK_ROW(section, i);
        uint64_t bytes = limit == LIMIT_STEP_LEAK ? row->rate : row->amount.bytes;
        if (row->ledger->total == total && bytes > most &&
            !(limit == LIMIT_LIVE && stack_row_backs_heap(checker->analysis, row))) {
            most = bytes;
            site = row->site;
        }
    }
    if (!site)
        return NULL;
    OWNED_STACK printed;
    call_stacks_print(checker->analysis->stacks, site, &printed);
    return g_strconcat(printed.function, *printed.source ? " at " : "", printed.source, NULL);
}

static void judge_layer(struct checker *checker, enum limit limit, enum layer layer)
{
    const GPtrArray *totals = checker->replay->totals;
    guint earlier = checker->verdicts->len;
    for (guint i = 0; i < totals->len; i++) {
        const struct total *total = totals->pdata[i];
        if (total->layer != layer)
            continue;
        uint64_t bytes = limit == LIMIT_PEAK   ? total->figures.peak_bytes
                         : limit == LIMIT_LIVE ? live_bytes(checker, total)
                                               : worst_step_leak(checker, total);
        struct limit_verdict *verdict = measure(
            checker, limit, g_strconcat(layer_name(layer), " ", total->device, NULL), bytes);
        if (verdict->result == LIMIT_FAILED)
            verdict->place = find_place(checker, limit, total);
    }
    if (checker->verdicts->len == earlier && checker->limits->layers)
        measure(checker, limit, g_strconcat(layer_name(layer), " (never used)", NULL), 0);
}

static void judge_layers(struct checker *checker, enum limit limit)
{
    const char *no_verdict =
        limit == LIMIT_STEP_LEAK ? step_leaks_no_verdict(checker->analysis) : NULL;
    unsigned recorded = catalog_layers(&checker->replay->catalog);
    if (!checker->replay->totals->len && !checker->limits->layers)
        no_verdict = "No allocation was recorded.";
    if (no_verdict) {
        abstain(checker, limit, no_verdict);
        return;
    }
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        if (!((checker->limits->layers ?: recorded) & 1U << layer))
            continue;
        g_autofree char *lacking =
            g_strdup_printf("The %s layer was not recorded.", layer_name(layer));
        if (recorded & 1U << layer)
            judge_layer(checker, limit, layer);
        else
            abstain(checker, limit, lacking);
    }
}

static void judge_rss(struct checker *checker)
{
    const struct process_memory *memory = checker->analysis->memory;
    const struct image *image = catalog_image(&checker->replay->catalog, memory->largest);
    if (memory->largest)
        measure(checker, LIMIT_RSS, g_strdup_printf("%s (PID %u)", image->name, image->pid),
                process_peak(memory, memory->largest)->rss);
    else
        abstain(checker, LIMIT_RSS, "The session has no reading of RSS.");
}

/* What is live or growing at a cut may have been released after it, but a peak stands. */
static bool is_lower_bound(const struct checker *checker, enum limit limit)
{
    return limit == LIMIT_RSS || (limit == LIMIT_PEAK && replay_saw_every_release(checker->replay));
}

/* An incomplete session never passes, and fails only where the missing events cannot matter. */
static void keep_certain_failures(struct checker *checker, enum limit limit, guint first)
{
    for (guint i = checker->verdicts->len; i-- > first;)
        if (g_array_index(checker->verdicts, struct limit_verdict, i).result != LIMIT_FAILED ||
            !is_lower_bound(checker, limit))
            g_array_remove_index(checker->verdicts, i);
    if (checker->verdicts->len == first)
        abstain(checker, limit, "The session is incomplete; 'memtrace report' says why.");
}

GArray *limits_judge(const struct limits *limits, const struct analysis *analysis)
{
    struct checker checker = {limits, analysis->replay, analysis, SLOTS_NEW(struct limit_verdict)};
    g_array_set_clear_func(checker.verdicts, clear_verdict);
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (!limits->is_set[limit])
            continue;
        guint first = checker.verdicts->len;
        if (limit == LIMIT_RSS)
            judge_rss(&checker);
        else
            judge_layers(&checker, limit);
        if (!replay_is_complete(analysis->replay))
            keep_certain_failures(&checker, limit, first);
    }
    return checker.verdicts;
}
