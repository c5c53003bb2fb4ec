/* `frames`: a call tree for each ledger on the page. `history`: its nodes' live bytes over time. */
#include "analyzers/page/call_tree.h"
#include "analyzers/page/page_history.h"
#include "analyzers/usage/at_peak.h"

enum figure {
    FIGURE_PEAK,
    FIGURE_LIVE,
    FIGURE_ALLOCATED,
    FIGURE_COUNT,
    FIGURE_SAMPLES, /* if there is any, the figures above are estimates */
    FIGURE_HIGHEST, /* not shown: it keeps what grew in some stretch of the run */
};

static void add_figures(const struct analysis *analysis, uint32_t id, uint64_t *own)
{
    const struct site *site = replay_site(analysis->replay, id);
    own[FIGURE_PEAK] += at_peak_amount(analysis->peaks, analysis->replay, id).bytes;
    own[FIGURE_LIVE] += site->live.bytes;
    own[FIGURE_ALLOCATED] += site->allocated.bytes;
    own[FIGURE_COUNT] += site_allocated_estimate(site).count;
    if (site_is_estimated(analysis->replay, site))
        own[FIGURE_SAMPLES] += site->allocated.count;
}

/* Stacks share their outer frames, so each stack's latest node is remembered, with its ledger. */
struct known_stacks {
    uint32_t *ledgers;
    struct tree_node **nodes;
    GArray *frames; /* scratch space */
};

static struct tree_node *add_stack(const struct analysis *analysis, struct call_tree *tree,
                                   struct tree_node *root, const struct site *site,
                                   struct known_stacks *known)
{
    uint32_t outer = call_stacks_list_until(
        analysis->stacks, replay_ledger(analysis->replay, site->ledger)->layer, site->stack,
        known->ledgers, site->ledger, known->frames);
    struct tree_node *node = outer ? known->nodes[outer] : root;
    for (guint i = known->frames->len; i-- > 0;) {
        const struct printed_frame *frame = FRAME_AT(known->frames, i);
        known->nodes[frame->stack] = node = call_tree_add_frame(tree, node, frame);
        known->ledgers[frame->stack] = site->ledger;
    }
    return node;
}

/* By site, its node; NULL where its ledger is not on the page. Free it. */
static struct tree_node **add_sites(const struct analysis *analysis, struct call_tree *tree,
                                    const uint64_t *highest)
{
    const struct replay *replay = analysis->replay;
    g_autofree struct tree_node **roots = g_new0(struct tree_node *, replay->ledgers->len);
    for (guint id = 1; id < replay->ledgers->len; id++)
        if (analysis->on_page[id])
            roots[id] = call_tree_add_root(tree, "all", id);
    struct tree_node **nodes = g_new0(struct tree_node *, replay->sites->len);
    g_autoptr(GArray) frames = SLOTS_NEW(struct printed_frame);
    g_autofree uint32_t *stack_ledgers = g_new0(uint32_t, replay->catalog.stacks->len);
    g_autofree struct tree_node **stack_nodes =
        g_new(struct tree_node *, replay->catalog.stacks->len);
    struct known_stacks known = {stack_ledgers, stack_nodes, frames};
    for (guint id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        if (!roots[site->ledger])
            continue;
        nodes[id] = add_stack(analysis, tree, roots[site->ledger], site, &known);
        add_figures(analysis, id, nodes[id]->own);
        nodes[id]->own[FIGURE_HIGHEST] += highest[id];
    }
    return nodes;
}

/* The stack of a finding is shown however small its share: a leak may be of a few bytes a step. */
static void pin_findings(const struct analysis *analysis, struct tree_node **nodes)
{
    for (guint i = 0; i < analysis->findings->len; i++) {
        const struct finding *finding = FINDING_AT(analysis->findings, i);
        if (finding->topic != TOPIC_ANALYSIS || !finding->ledger)
            continue;
        for (guint id = 1; id < analysis->replay->sites->len; id++) {
            const struct site *site = replay_site(analysis->replay, id);
            if (site->ledger == finding->ledger->id && site->stack == finding->stack)
                tree_node_pin(nodes[id]);
        }
    }
}

static void tabulate(void *state, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    OWNED(call_tree) *tree = call_tree_new(TREE_BY_NAME_AND_SOURCE);
    g_autofree uint64_t *highest = page_history_close(state, replay);
    g_autofree struct tree_node **nodes = add_sites(analysis, tree, highest);
    pin_findings(analysis, nodes);

    struct table *table =
        tables_add(analysis->tables, "frames", "node", "parent", "ledger", "name", "source", "role",
                   "peak", "live", "allocated", "count", "samples");
    g_autoptr(GPtrArray) kept = call_tree_prune(tree, &table->omitted);
    for (guint i = 0; i < kept->len; i++) {
        const struct tree_node *node = kept->pdata[i];
        tree_node_put_ids(node, table);
        table_put_number(table, node->group);
        tree_node_put(node, table, FIGURE_HIGHEST);
    }
    analysis->nodes = ANALYSIS_KEEP(analysis, g_new0(uint32_t, replay->sites->len), g_free);
    for (guint id = 1; id < replay->sites->len; id++)
        analysis->nodes[id] = nodes[id] ? nodes[id]->heir->id : 0;
    page_history_add_table(state, analysis);
}

const struct analyzer page_frames_analyzer = {.for_page = true,
                                              .start = page_history_start,
                                              .changed = page_history_changed,
                                              .tabulate = tabulate};
