#include "analyzers/page/page_shares.h"

#include "analyzers/snapshot/losses.h"

const struct source_line *line_of_finding(const struct analysis *analysis,
                                          const struct finding *finding)
{
    return finding->callers ? line_of_stack(analysis, finding->ledger, finding->stack) : NULL;
}

static void add_share(GArray *shares, uint32_t stack, uint64_t bytes)
{
    if (bytes)
        g_array_append_vals(shares, &(struct share){stack, .bytes = bytes}, 1);
}

static void add_losses(struct analysis *analysis, const struct finding *finding, GArray *shares)
{
    uint64_t line = snapshot_line(analysis, finding->ledger->id, finding->stack);
    for (guint i = 0; i < analysis->losses->all->len; i++) {
        const struct loss *loss = LOSS_AT(analysis->losses, i);
        if (loss->ledger == finding->ledger && loss_is_certain(loss) &&
            snapshot_line(analysis, loss->ledger->id, loss->stack) == line)
            add_share(shares, loss->stack, loss->held->bytes);
    }
}

static void add_sites(const struct analysis *analysis, const struct finding *finding,
                      const struct source_line *line, const uint64_t *highest, GArray *shares)
{
    bool was_freed = finding_claims_leak(finding->kind) && line->live.bytes < finding->bytes / 2;
    FOR_EACH_SITE (id, analysis->lines, line) {
        const struct site *site = replay_site(analysis->replay, id);
        enum suppression suppression = analysis->suppressions[id];
        if (finding->kind == FINDING_PEAK && suppression != SUPPRESSED_AS_RUNTIME)
            add_share(shares, site->stack, line_site_at_peak(analysis, line, id).bytes);
        else if (finding->kind != FINDING_PEAK && !suppression)
            add_share(shares, site->stack, was_freed ? highest[id] : site->live.bytes);
    }
}

static int by_stack(const void *left, const void *right)
{
    return COMPARE(((const struct share *)left)->stack, ((const struct share *)right)->stack);
}

static int own_first(const void *left, const void *right, void *own)
{
    const struct share *a = left, *b = right;
    return COMPARE(b->stack == *(uint32_t *)own, a->stack == *(uint32_t *)own)
               ?: COMPARE(b->bytes, a->bytes);
}

/* Returns their sum. */
static uint64_t merge_stacks(GArray *shares)
{
    g_array_sort(shares, by_stack);
    struct share *all = (struct share *)shares->data;
    uint64_t sum = 0;
    guint kept = 0;
    for (guint i = 0; i < shares->len; i++) {
        sum += all[i].bytes;
        if (kept && all[kept - 1].stack == all[i].stack)
            all[kept - 1].bytes += all[i].bytes;
        else
            all[kept++] = all[i];
    }
    g_array_set_size(shares, kept);
    return sum;
}

GArray *finding_shares(struct analysis *analysis, const struct finding *finding,
                       const uint64_t *highest)
{
    const struct source_line *line = line_of_finding(analysis, finding);
    enum finding_kind kind = finding->kind;
    uint32_t own = finding->stack;
    GArray *shares = g_array_append_vals(SLOTS_NEW(struct share), &(struct share){.stack = own}, 1);
    if (kind == FINDING_LOST)
        add_losses(analysis, finding, shares);
    else if (line && (kind == FINDING_PEAK || kind == FINDING_LEFT || kind == FINDING_GROWING ||
                      kind == FINDING_STEP_LEAK || kind == FINDING_OOM_KILL))
        add_sites(analysis, finding, line, highest, shares);
    uint64_t sum = merge_stacks(shares), rest = finding->bytes;
    g_array_sort_with_data(shares, own_first, &own);

    /* A finding may count only touched bytes, or those of another moment than its stacks'. */
    bool is_scaled = sum != finding->bytes && shares->len > 1;
    for (guint i = shares->len; i-- > 0;) {
        struct share *share = SLOT(shares, struct share, i);
        if (is_scaled)
            share->bytes = (uint64_t)((double)share->bytes / (double)sum * (double)finding->bytes);
        share->bytes = i ? MIN(share->bytes, rest) : rest;
        share->is_estimated = is_scaled || finding->is_estimated;
        rest -= share->bytes;
    }
    return shares;
}
