/* Gives each finding on a line its holder, and puts the leaks that have one holder together. */
#include "analyzers/core/describe.h"
#include "analyzers/snapshot/holding.h"
#include "analyzers/snapshot/losses.h"
#include "analyzers/usage/lines.h"
#include "analyzers/usage/memory_limits.h"
#include "replay/advice.h"

#define ENOUGH_IN_INTERIM (16 * MIB)

/* Whether a leak's blocks are in no snapshot only because the program freed them first. */
static bool was_freed_first(const struct analysis *analysis, const struct finding *finding)
{
    const struct ledger *ledger = finding->ledger;
    if (!snapshot_is_final(analysis, ledger->image) || !layer_can_be_lost(ledger->layer))
        return false;
    const struct source_line *line = line_of_stack(analysis, ledger, finding->stack);
    return line && line->live.bytes < finding->bytes / LEAK_PART_IN_SNAPSHOT;
}

static void add_holder(struct analysis *analysis, struct finding *finding, struct holding *holding)
{
    /* What was held at an OOM kill is known only from earlier snapshots, as a leak's may be. */
    bool is_leak = finding_claims_leak(finding->kind) || finding->kind == FINDING_OOM_KILL;
    *holding = holding_of_line(analysis, finding->ledger, finding->stack,
                               finding->bytes / (is_leak ? LEAK_PART_IN_SNAPSHOT : 2));
    /* Interim snapshots stop at a limit of memory, so a large leak outgrows the last one. */
    if (is_leak && !holding->snapshot) {
        /* Beside a program that fills its cgroup there is room only for early ones. */
        uint64_t enough = limit_history(analysis, finding->ledger->image)->last.memory.tracing_used
                              ? MIB
                              : ENOUGH_IN_INTERIM;
        struct holding early = holding_of_line(analysis, finding->ledger, finding->stack, enough);
        if (early.snapshot && early.snapshot->head.trigger == SNAPSHOT_INTERIM)
            *holding = early;
    }
    /*
     * A nameless root, such as "[stack]", tells little of memory that is no leak. Where blocks are
     * missing, it is mostly the memory that they lie in.
     */
    const struct holder_record *container =
        holding->snapshot && holding->holder
            ? &HOLDER_AT(holding->snapshot, holding->container)->record
            : NULL;
    if (container && ((is_leak && !holding->snapshot->head.lacks_blocks) || container->parent ||
                      *container->step != '[')) {
        finding->held_by = describe_holding(analysis, holding);
        finding->snapshot = holding->snapshot;
        finding->holder = holding->holder;
    } else if (is_leak && !holding->snapshot && was_freed_first(analysis, finding)) {
        const char *how = advice_how(&analysis->replay->catalog, NEED_MORE_SNAPSHOTS);
        finding->no_holder =
            analysis_printf(analysis, "freed before the snapshot%s%s",
                            how ? "; to see what held it, record " : "", how ?: "");
    } else if (is_leak && holding->snapshot && holding->is_unreachable) {
        finding->no_holder = holding->snapshot->head.certainty == LOSS_CERTAIN
                                 ? "lost: nothing points to it"
                                 : analysis_printf(analysis, "unreachable, not certain, as %s",
                                                   holding->snapshot->head.doubt);
    }
}

struct leak {
    struct finding *finding;
    struct holding holding;
};

static uint64_t weight_of(const struct leak *leak)
{
    return leak->finding->weight ?: leak->finding->bytes;
}

static int heaviest_first(const void *left, const void *right)
{
    return COMPARE(weight_of(right), weight_of(left));
}

/* They rank by their sum, and keep their order. */
static void join_stories(GArray *leaks)
{
    if (!leaks->len)
        return;
    g_array_sort(leaks, heaviest_first);
    struct leak *all = (struct leak *)leaks->data, *end = all + leaks->len;
    for (struct leak *first = all; first < end; first++) {
        if (first->finding->story)
            continue;
        uint64_t weight = 0;
        for (const struct leak *leak = first; leak < end; leak++)
            weight += holdings_are_alike(&first->holding, &leak->holding) ? weight_of(leak) : 0;
        for (struct leak *leak = first; leak < end; leak++) {
            if (holdings_are_alike(&first->holding, &leak->holding)) {
                leak->finding->story = first - all + 1;
                leak->finding->weight = weight--;
            }
        }
    }
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    g_autoptr(GArray) leaks = SLOTS_NEW(struct leak);
    for (guint i = 0; i < analysis->findings->len; i++) {
        struct leak leak = {.finding = FINDING_AT(analysis->findings, i)};
        enum finding_kind kind = leak.finding->kind;
        if (!leak.finding->callers || kind == FINDING_LOST ||
            !(finding_claims_leak(kind) || kind == FINDING_PEAK || kind == FINDING_LEFT ||
              kind == FINDING_OOM_KILL))
            continue;
        add_holder(analysis, leak.finding, &leak.holding);
        if (finding_claims_leak(kind) && leak.finding->held_by)
            g_array_append_val(leaks, leak);
    }
    join_stories(leaks);
}

const struct analyzer held_by_analyzer = {.finish = finish};
