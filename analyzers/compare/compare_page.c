/*
 * The page's own tables of a comparison. `frames` has a call tree for each layer and device, with
 * both sides' figures, and `shares` has the node of each finding.
 */
#include "analyzers/compare/compare_parts.h"
#include "analyzers/compare/stack_match.h"
#include "analyzers/page/call_tree.h"
#include "analyzers/page/page_findings.h"
#include "session/layers.h"

static const enum stack_measure MEASURES[] = {STACK_AT_PEAK, STACK_LIVE, STACK_ALLOCATED};

struct builder {
    const struct comparison *comparison;
    struct call_tree *tree;
    GStringChunk *strings;
    GHashTable *texts; /* from a side's own pointer to the one that both share */
    GHashTable *roots; /* by name */
    GArray *frames;
};

static uint32_t find_root(struct builder *builder, enum layer layer, const char *device)
{
    g_autofree char *text = g_str_equal(device, HOST_DEVICE)
                                ? g_strdup(layer_name(layer))
                                : g_strconcat(layer_name(layer), " ", device, NULL);
    char *name = g_string_chunk_insert_const(builder->strings, text);
    if (!g_hash_table_contains(builder->roots, name))
        g_hash_table_insert(builder->roots, name,
                            GUINT_TO_POINTER(call_tree_add_root(
                                builder->tree, name, g_hash_table_size(builder->roots) + 1)));
    return GPOINTER_TO_UINT(g_hash_table_lookup(builder->roots, name));
}

static const char *shared_text(struct builder *builder, const char *text)
{
    char *shared = g_hash_table_lookup(builder->texts, text);
    if (!shared) {
        shared = g_string_chunk_insert_const(builder->strings, text);
        g_hash_table_insert(builder->texts, (char *)text, shared);
    }
    return shared;
}

static uint32_t add_stack(struct builder *builder, const struct presence *stack, const char *device)
{
    call_stacks_list(builder->comparison->sides[stack->side].stacks, stack->layer, stack->stack,
                     builder->frames);
    for (guint i = 0; i < builder->frames->len; i++) {
        struct printed_frame *frame = FRAME_AT(builder->frames, i);
        frame->name = shared_text(builder, frame->name);
        frame->file = shared_text(builder, frame->file);
    }
    return call_tree_add(builder->tree, find_root(builder, stack->layer, device), builder->frames);
}

static void add_matched(struct builder *builder, const struct matched_stack *stack)
{
    enum side shown = matched_side(stack);
    const struct replay *replay = builder->comparison->sides[shown].replay;
    const struct site *site = replay_site(replay, stack->site[shown]);
    const struct ledger *ledger = replay_ledger(replay, site->ledger);
    struct presence presence = {.layer = ledger->layer, .stack = site->stack, .side = shown};
    uint64_t *own = call_tree_figures(builder->tree, add_stack(builder, &presence, ledger->device));
    /* Sampling noise must not colour the graph, so an unchanged stack has OTHER's bytes twice. */
    for (size_t i = 0; i < G_N_ELEMENTS(MEASURES); i++) {
        enum stack_measure measure = MEASURES[i];
        EACH_SIDE (side)
            own[i * SIDE_COUNT + side] +=
                stack->amounts[stack->has_changed[measure] ? side : SIDE_OTHER][measure]
                    .amount.bytes;
    }
}

static void put_findings(const struct comparison *comparison, const struct call_tree *tree,
                         const uint32_t *nodes, GPtrArray *tables)
{
    struct table *findings = page_findings_add(tables);
    struct table *shares = tables_add(tables, "shares", "finding", "node", "base", "other");
    for (guint i = 0; i < comparison->findings->len; i++) {
        const struct finding *finding = FINDING_AT(comparison->findings, i);
        const struct finding_subject *subject =
            SLOT(comparison->subjects, struct finding_subject, i);
        const struct stack_change *change = subject->change;
        struct page_finding shown = {
            .number = subject->label ? i + 1 : 0,
            .label = finding->kind == FINDING_INCOMPLETE ? "Warning" : subject->label,
            .bytes = subject->bytes,
            .is_estimated = subject->is_estimated,
            .is_change = true,
            .ledger = change ? call_tree_group(tree, nodes[i]) : 0,
            .holder = subject->holder,
        };
        page_finding_put(findings, finding, &shown);
        if (!nodes[i])
            continue;
        table_put_numbers(shares, i + 1, call_tree_heir(tree, nodes[i]));
        table_put_if(shares, change, change ? change->base.amount.bytes : 0);
        table_put_if(shares, change, change ? change->other.amount.bytes : 0);
    }
}

static void put_facts(const struct comparison *comparison, GPtrArray *tables)
{
    const char *const *labels = comparison->options.labels;
    g_autofree char *title =
        g_strdup_printf("From %s to %s", labels[SIDE_BASE], labels[SIDE_OTHER]);
    struct table *page =
        tables_append(tables, "page", TABLE_FIELDS, TEXTS("title", "base", "other"));
    table_put_texts(page, title, labels[SIDE_BASE], labels[SIDE_OTHER]);
}

void compare_page(const struct comparison *comparison, GPtrArray *tables)
{
    OWNED(call_tree) *tree = call_tree_new();
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1 << 16);
    g_autoptr(GHashTable) texts = g_hash_table_new(NULL, NULL),
                          roots = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) frames = SLOTS_NEW(struct printed_frame);
    struct builder builder = {comparison, tree, strings, texts, roots, frames};
    for (guint i = 0; comparison->stacks && i < comparison->stacks->len; i++)
        add_matched(&builder, SLOT(comparison->stacks, struct matched_stack, i));
    g_autofree uint32_t *nodes = g_new0(uint32_t, comparison->findings->len + 1);
    for (guint i = 0; i < comparison->findings->len; i++) {
        const struct finding_subject *subject =
            SLOT(comparison->subjects, struct finding_subject, i);
        if (subject->stack)
            nodes[i] = add_stack(&builder, subject->stack,
                                 subject->change ? subject->change->total->device : HOST_DEVICE);
        call_tree_pin(tree, nodes[i], 1);
    }

    struct table *table =
        tables_add(tables, "frames", TREE_COLUMNS, "base peak", "other peak", "base live",
                   "other live", "base allocated", "other allocated");
    call_tree_prune(tree, table, G_N_ELEMENTS(MEASURES) * SIDE_COUNT);
    put_findings(comparison, tree, nodes, tables);
    put_facts(comparison, tables);
}
