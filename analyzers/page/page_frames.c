/*
 * `frames`: a call tree for each ledger on the page. `shares` and `stacks`: the nodes of the
 * findings and of the sections' rows. `history` and `line history`: the bytes over time of the
 * nodes, and of the findings' lines.
 */
#include "analyzers/core/stack_section.h"
#include "analyzers/page/call_tree.h"
#include "analyzers/page/page.h"
#include "analyzers/page/page_history.h"
#include "analyzers/page/page_shares.h"
#include "analyzers/snapshot/losses.h"
#include "analyzers/usage/at_peak.h"
#include "analyzers/usage/residency.h"

#define MAX_SHARES 100

enum figure {
    FIGURE_PEAK,
    FIGURE_LIVE,
    FIGURE_ALLOCATED,
    FIGURE_LOST,
    FIGURE_RESIDENT,
    FIGURE_SAMPLES,    /* if there is any, the figures above are estimates */
    FIGURE_UNMEASURED, /* the part of the resident bytes that is inferred */
    FIGURE_HIGHEST,    /* not shown: it keeps what grew in some stretch of the run */
};

struct builder {
    struct analysis *analysis;
    struct call_tree *tree;
    uint32_t *roots; /* by ledger; 0 where it is not on the page */
    /* Stacks share their outer frames, so each stack's latest node is remembered, with its ledger.
     */
    uint32_t *stack_ledgers;
    uint32_t *stack_nodes;
    GArray *frames; /* scratch space */
};

struct placed_share {
    uint32_t finding;
    uint32_t node;
    struct share share;
};

/* 0 if the ledger is not on the page. */
static uint32_t add_stack(const struct builder *builder, const struct ledger *ledger,
                          uint32_t stack)
{
    if (!ledger || !builder->roots[ledger->id])
        return 0;
    GArray *frames = builder->frames;
    uint32_t outer = call_stacks_list_until(builder->analysis->stacks, ledger->layer, stack,
                                            builder->stack_ledgers, ledger->id, frames);
    uint32_t innermost = call_tree_add(
        builder->tree, outer ? builder->stack_nodes[outer] : builder->roots[ledger->id], frames);
    uint32_t node = innermost;
    for (guint i = 0; i < frames->len; i++, node = call_tree_parent(builder->tree, node)) {
        builder->stack_nodes[FRAME_AT(frames, i)->stack] = node;
        builder->stack_ledgers[FRAME_AT(frames, i)->stack] = ledger->id;
    }
    return innermost;
}

static void add_figures(const struct analysis *analysis, uint32_t id, uint64_t *own)
{
    const struct site *site = replay_site(analysis->replay, id);
    enum layer layer = replay_ledger(analysis->replay, site->ledger)->layer;
    own[FIGURE_PEAK] += at_peak_amount(analysis->peaks, analysis->replay, id).bytes;
    own[FIGURE_LIVE] += site->live.bytes;
    own[FIGURE_ALLOCATED] += site->allocated.bytes;
    if (site_is_estimated(analysis->replay, site))
        own[FIGURE_SAMPLES] += site->allocated.count;
    if (site->live.bytes && (layer == LAYER_HEAP || layer == LAYER_MAPPING)) {
        struct resident_bytes resident = site_resident_bytes(analysis, id);
        own[FIGURE_RESIDENT] += resident.bytes;
        own[FIGURE_UNMEASURED] += resident.is_measured ? 0 : resident.bytes;
    }
}

/* By site, its node; or 0. Free it. */
static uint32_t *add_sites(const struct builder *builder, const uint64_t *highest)
{
    const struct replay *replay = builder->analysis->replay;
    uint32_t *nodes = g_new0(uint32_t, replay->sites->len);
    for (guint id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        nodes[id] = add_stack(builder, replay_ledger(replay, site->ledger), site->stack);
        if (!nodes[id])
            continue;
        uint64_t *own = call_tree_figures(builder->tree, nodes[id]);
        add_figures(builder->analysis, id, own);
        own[FIGURE_HIGHEST] += highest[id];
    }
    return nodes;
}

static void add_losses(const struct builder *builder)
{
    const struct analysis *analysis = builder->analysis;
    for (guint i = 0; i < analysis->losses->all->len; i++) {
        const struct loss *loss = LOSS_AT(analysis->losses, i);
        uint32_t node = loss_is_certain(loss)
                            ? add_stack(builder, loss_own_ledger(analysis, loss), loss->held->stack)
                            : 0;
        if (node)
            call_tree_figures(builder->tree, node)[FIGURE_LOST] += loss->held->bytes;
    }
}

/* The stacks of a finding are kept however small they are: a leak may be of a few bytes a step. */
static void add_shares(const struct builder *builder, const struct finding *finding,
                       uint32_t number, const uint64_t *highest, GArray *placed)
{
    g_autoptr(GArray) shares = finding_shares(builder->analysis, finding, highest);
    for (guint i = MAX_SHARES; i < shares->len; i++)
        SLOT(shares, struct share, MAX_SHARES - 1)->bytes += SLOT(shares, struct share, i)->bytes;
    uint32_t node = 0;
    for (guint i = 0; i < MIN(shares->len, MAX_SHARES); i++) {
        const struct share *share = SLOT(shares, struct share, i);
        bool is_rest = node && i == MAX_SHARES - 1 && shares->len > MAX_SHARES;
        node = is_rest ? call_tree_add_stand_in(builder->tree, builder->roots[finding->ledger->id],
                                                "[other stacks]", node)
                       : add_stack(builder, finding->ledger, share->stack);
        call_tree_pin(builder->tree, node,
                      (i && !is_rest ? UINT16_MAX : UINT32_MAX) - MIN(number, UINT8_MAX));
        g_array_append_vals(placed, &(struct placed_share){number, node, *share}, 1);
    }
}

/* Of struct placed_share. Unref it. */
static GArray *add_findings(const struct builder *builder, const uint64_t *highest)
{
    const GArray *findings = builder->analysis->findings;
    GArray *placed = SLOTS_NEW(struct placed_share);
    for (guint i = 0, number = 0; i < findings->len; i++) {
        const struct finding *finding = FINDING_AT(findings, i);
        number += finding_has_row(finding);
        if (finding_has_row(finding) && finding->callers)
            add_shares(builder, finding, number, highest, placed);
    }
    return placed;
}

static void put_shares(const struct call_tree *tree, GPtrArray *tables, const GArray *shares)
{
    struct table *table = tables_add(tables, "shares", "finding", "node", "bytes", "estimated");
    for (guint i = 0; i < shares->len; i++) {
        const struct placed_share *placed = &g_array_index(shares, struct placed_share, i);
        table_put_numbers(table, placed->finding, call_tree_heir(tree, placed->node),
                          placed->share.bytes, placed->share.is_estimated);
    }
}

static void put_frames(const struct builder *builder)
{
    const GArray *listed = builder->analysis->listed_stacks;
    g_autofree uint32_t *nodes = g_new(uint32_t, listed->len + 1);
    for (guint i = 0; i < listed->len; i++) {
        const struct listed_stack *row = &g_array_index(listed, struct listed_stack, i);
        nodes[i] = add_stack(builder, row->ledger, row->stack);
    }
    GPtrArray *tables = builder->analysis->tables;
    struct table *table = tables_add(tables, "frames", TREE_COLUMNS, "peak", "live", "allocated",
                                     "lost", "resident", "samples", "unmeasured");
    call_tree_prune(builder->tree, table, FIGURE_HIGHEST);
    table = tables_add(tables, "stacks", "node");
    for (guint i = 0; i < listed->len; i++)
        table_put_if(table, nodes[i] && call_tree_heir(builder->tree, nodes[i]) == nodes[i],
                     nodes[i]);
}

static void put_histories(void *history, struct analysis *analysis)
{
    page_history_put(history, analysis->replay, analysis->nodes,
                     tables_add(analysis->tables, "history", "node", "time", "bytes"));
    g_autofree uint32_t *lines = g_new0(uint32_t, analysis->replay->sites->len);
    for (guint i = 0; i < analysis->findings->len; i++) {
        const struct source_line *line =
            line_of_finding(analysis, FINDING_AT(analysis->findings, i));
        if (line)
            FOR_EACH_SITE (id, analysis->lines, line)
                lines[id] = line->first_site;
    }
    page_history_put(history, analysis->replay, lines,
                     tables_add(analysis->tables, "line history", "line", "time", "bytes"));
}

/* Also fills in the analysis's `nodes`. */
static void put_tree(void *history, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    OWNED(call_tree) *tree = call_tree_new();
    g_autofree uint32_t *roots = g_new0(uint32_t, replay->ledgers->len);
    for (guint id = 1; id < replay->ledgers->len; id++)
        if (page_has(analysis, replay_ledger(replay, id)))
            roots[id] = call_tree_add_root(tree, "all", id);
    g_autoptr(GArray) frames = SLOTS_NEW(struct printed_frame);
    g_autofree uint32_t *stack_ledgers = g_new0(uint32_t, replay->catalog.stacks->len);
    g_autofree uint32_t *stack_nodes = g_new(uint32_t, replay->catalog.stacks->len);
    const struct builder builder = {analysis, tree, roots, stack_ledgers, stack_nodes, frames};

    g_autofree uint64_t *highest = page_history_close(history, replay);
    uint32_t *nodes = ANALYSIS_KEEP(analysis, add_sites(&builder, highest), g_free);
    add_losses(&builder);
    g_autoptr(GArray) shares = add_findings(&builder, highest);
    put_frames(&builder);
    put_shares(tree, analysis->tables, shares);
    for (guint id = 1; id < replay->sites->len; id++)
        nodes[id] = call_tree_heir(tree, nodes[id]);
    analysis->nodes = nodes;
}

static void tabulate(void *state, struct analysis *analysis)
{
    put_tree(state, analysis);
    put_histories(state, analysis);
}

const struct analyzer page_frames_analyzer = {.for_page = true,
                                              .start = page_history_start,
                                              .changed = page_history_changed,
                                              .takes_levels = true,
                                              .batches = &PAGE_HISTORY_BATCHES,
                                              .tabulate = tabulate};
