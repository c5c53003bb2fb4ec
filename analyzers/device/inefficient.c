/*
 * INEFFICIENT MEMORY: stacks whose blocks are held for nothing, by what a fix would take off the
 * peak. waste.h finds the stretches, and peak_savings.h prices them.
 *
 * Memory follows live blocks and sites, plus a log of levels for each ledger. The log does not grow
 * with the steps of a steady loop, and is cut to a fixed size otherwise; the report says so if that
 * could hide or understate a saving.
 */
#include <stdlib.h>

#include "analyzers/core/stack_section.h"
#include "analyzers/device/waste.h"
#include "replay/advice.h"

static const struct {
    const char *name, *lead, *fix;
} PATTERNS[] = {
    [WASTE_EARLY] = {"early allocation", "Early allocation", "allocating just before first use"},
    [WASTE_LATE] = {"late deallocation", "Late deallocation", "releasing straight after last use"},
    [WASTE_IDLE] = {"temporary idleness", "Temporary idleness", "offloading between uses"},
    [WASTE_UNUSED] = {"unused", "Unused memory", "not allocating it"},
};

static const char *unsupported_reason(void *state, const struct replay *replay)
{
    const struct waste *waste = state;
    for (guint id = 1; id < replay->ledgers->len; id++)
        if (SLOT(waste->ledgers, struct ledger_waste, id)->is_accessed)
            return NULL;
    return advice_after("no access to a pool or device block was recorded.", &replay->catalog,
                        NEED_ACCESSES);
}

/* The stack tells where addresses cannot: with expandable segments, or without the pool layer. */
static bool is_pytorch_reserve(const struct replay *replay, const struct site *site)
{
    const struct catalog *catalog = &replay->catalog;
    if (replay_ledger(replay, site->ledger)->layer != LAYER_DEVICE)
        return false;
    for (uint32_t id = site->stack; id >= STACK_FIRST_ID; id = catalog_stack(catalog, id)->caller) {
        const struct frame *frame = catalog_frame(catalog, catalog_stack(catalog, id)->frame);
        if (g_str_has_prefix(catalog_module(catalog, frame->module)->name, "libc10_"))
            return true;
    }
    return false;
}

static uint64_t group_of(void *analysis, uint64_t cause)
{
    return WASTE_CAUSE(call_stacks_leader(((struct analysis *)analysis)->stacks, WASTE_SITE(cause)),
                       WASTE_PATTERN(cause));
}

/* By leading site. */
static struct site_waste *merge_sites(const struct waste *waste, const struct analysis *analysis)
{
    struct site_waste *merged = g_new0(struct site_waste, analysis->replay->sites->len);
    for (guint id = 1; id < waste->sites->len; id++) {
        const struct site_waste *part = SLOT(waste->sites, struct site_waste, id);
        struct site_waste *sum = &merged[call_stacks_leader(analysis->stacks, id)];
        sum->backs_pool |= part->backs_pool;
        for (int pattern = 0; pattern < WASTE_PATTERNS; pattern++)
            amount_add(&sum->blocks[pattern], part->blocks[pattern]);
    }
    return merged;
}

static bool is_worth_listing(uint64_t saving, uint64_t peak)
{
    return saving && saving >= peak / 100 + (peak % 100 != 0);
}

/* A row's `rate` is its saving, and its `detail` is this. */
enum {
    DETAIL_PATTERN = 3,
    DETAIL_INFERRED = 4,
    DETAIL_UNDERSTATED = 8,
};

static void put_further(G_GNUC_UNUSED const struct analysis *analysis, struct table *table,
                        const struct stack_row *row)
{
    table_put_text(table, PATTERNS[row->detail & DETAIL_PATTERN].name);
    table_put_numbers(table, row->rate, row->ledger->figures.peak_bytes);
    table_put_flag(table, row->detail & DETAIL_UNDERSTATED);
    table_put_flag(table, row->detail & DETAIL_INFERRED);
}

static void add_finding(struct analysis *analysis, const struct stack_row *row)
{
    const struct ledger *ledger = row->ledger;
    enum waste_pattern pattern = row->detail & DETAIL_PATTERN;
    bool is_doubtful = (row->detail & DETAIL_INFERRED) || pattern == WASTE_UNUSED;
    analysis_add_finding(analysis, FINDING_WASTE, ledger, row->stack, row->rate,
                         "%s: %s would take %s%s off the peak of %s on %s.%s",
                         PATTERNS[pattern].lead, PATTERNS[pattern].fix,
                         row->detail & DETAIL_UNDERSTATED ? "at least " : "", SIZE_TEXT(row->rate),
                         SIZE_TEXT(ledger->figures.peak_bytes), ledger->device,
                         is_doubtful ? " Check that nothing uses it unseen." : "");
}

static int compare_savings(const void *left, const void *right)
{
    const struct stack_row *a = left, *b = right;
    return COMPARE(b->rate, a->rate) ?: COMPARE(a->detail, b->detail);
}

static void finish(void *state, struct analysis *analysis)
{
    const struct waste *waste = state;
    const struct replay *replay = analysis->replay;
    g_autofree struct site_waste *sites = merge_sites(waste, analysis);
    struct stack_section *section = stack_section_add(
        analysis,
        (struct stack_section){SECTION_OTHER,
                               "INEFFICIENT MEMORY",
                               {"PATTERN", "SAVED BYTES", "PEAK BYTES", "AT LEAST", "INFERRED"},
                               .put_further = put_further});
    struct stack_row best[WASTE_PATTERNS] = {0};
    bool may_have_missed = false;
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger_waste *ledger = SLOT(waste->ledgers, struct ledger_waste, id);
        if (!ledger->is_accessed)
            continue;
        uint64_t peak = replay_ledger(replay, id)->figures.peak_bytes;
        uint64_t floor = peak_savings_floor(ledger->savings);
        may_have_missed |= floor && !is_worth_listing(peak - floor, peak);
        g_autoptr(GArray) fixed = peak_savings_predict(ledger->savings, group_of, analysis);
        for (guint i = 0; i < fixed->len; i++) {
            struct group_peak after = g_array_index(fixed, struct group_peak, i);
            uint32_t site = WASTE_SITE(after.group);
            enum waste_pattern pattern = WASTE_PATTERN(after.group);
            struct stack_row row = {.site = site,
                                    .rate = peak - after.bytes,
                                    .amount = sites[site].blocks[pattern],
                                    .detail =
                                        pattern | (ledger->is_inferred ? DETAIL_INFERRED : 0) |
                                        (floor && after.bytes == floor ? DETAIL_UNDERSTATED : 0)};
            if (!is_worth_listing(row.rate, peak) || sites[site].backs_pool ||
                is_pytorch_reserve(replay, replay_site(replay, site)))
                continue;
            row = stack_section_offer(analysis, section, row);
            if (row.rate > best[pattern].rate)
                best[pattern] = row;
        }
    }
    stack_section_rank(analysis, section);

    qsort(best, WASTE_PATTERNS, sizeof *best, compare_savings);
    for (int i = 0; i < WASTE_PATTERNS && best[i].rate; i++)
        add_finding(analysis, &best[i]);
    if (may_have_missed)
        analysis_add_remark(analysis,
                            "The run is too long and uneven to find all inefficient memory. "
                            "Report a part of it with --from and --to.");
    else if (!best[0].rate && (analysis->options->analyses & ANALYSIS_INEFFICIENT))
        analysis_add_remark(analysis,
                            "No stack's early, late, idle or unused blocks add 1%% to a peak.");
}

const struct analyzer inefficient_analyzer = {
    .kind = ANALYSIS_INEFFICIENT,
    .layers = POOL_AND_DEVICE,
    .start = waste_start,
    .changed = waste_note_change,
    .record = waste_note_record,
    .step_ended = waste_note_step,
    .unsupported_reason = unsupported_reason,
    .finish = finish,
};
