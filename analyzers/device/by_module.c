/* BY MODULE: weights, gradients, optimizer state and activations at the peak, by nn.Module. */
#include "analyzers/device/module_tree.h"

#define MAX_MODULES_IN_FINDING 4

static void clear_tree(void *tree)
{
    g_clear_pointer((GArray **)tree, g_array_unref);
}

static int largest_first(const void *left, const void *right)
{
    const struct module_node *const *a = left, *const *b = right;
    return COMPARE((*b)->total, (*a)->total) ?: COMPARE(*a, *b);
}

static bool is_worth_naming(const GArray *tree, uint64_t bytes)
{
    return bytes >= MODULE_AT(tree, 0)->total / 100;
}

/* The largest gives way to its submodules while it has 60% of all, and they have most of it. */
static GPtrArray *choose_parts(const GArray *tree)
{
    GPtrArray *parts = g_ptr_array_new();
    g_ptr_array_add(parts, MODULE_AT(tree, 0));
    for (;;) {
        const struct module_node *largest = parts->pdata[0];
        uint64_t below = 0, largest_child = 0;
        for (uint32_t i = largest->first_child; i; i = MODULE_AT(tree, i)->next_sibling) {
            below += MODULE_AT(tree, i)->total;
            largest_child = MAX(largest_child, MODULE_AT(tree, i)->total);
        }
        bool is_model_list = largest == MODULE_AT(tree, 0);
        if (!is_model_list &&
            (below <= largest->total / 2 || !is_worth_naming(tree, largest_child) ||
             largest->total < MODULE_AT(tree, 0)->total / 5 * 3))
            return parts;
        g_ptr_array_remove_index_fast(parts, 0);
        for (uint32_t i = largest->first_child; i; i = MODULE_AT(tree, i)->next_sibling)
            g_ptr_array_add(parts, MODULE_AT(tree, i));
        g_ptr_array_sort(parts, largest_first);
    }
}

static void add_finding(struct analysis *analysis, const struct ledger *ledger, const GArray *tree)
{
    g_autoptr(GPtrArray) parts = choose_parts(tree);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < MIN(parts->len, MAX_MODULES_IN_FINDING); i++) {
        const struct module_node *part = parts->pdata[i];
        if (i && !is_worth_naming(tree, part->total))
            break;
        g_string_append_printf(text, "%s %s %s", i ? "," : ":", SIZE_TEXT(part->total), part->path);
    }
    analysis_add_remark(analysis, "Largest modules at the peak on %s%s. BY MODULE has the tree.",
                        ledger->device, text->str);
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    analysis->module_trees = analysis_slots(analysis, sizeof(GArray *), clear_tree);
    const struct ledger *notable = NULL;
    for (guint id = 1; id < analysis->replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(analysis->replay, id);
        GArray *tree = *SLOT(analysis->module_trees, GArray *, id) =
            module_tree_new(analysis, ledger);
        if (tree && (!notable || ledger->figures.peak_bytes > notable->figures.peak_bytes))
            notable = ledger;
    }
    if (notable)
        add_finding(analysis, notable, *SLOT(analysis->module_trees, GArray *, notable->id));
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    struct table *table = NULL;
    for (guint id = 1; id < analysis->module_trees->len; id++) {
        const struct ledger *ledger = replay_ledger(analysis->replay, id);
        const GArray *tree = *SLOT(analysis->module_trees, GArray *, id);
        if (tree && !table)
            table = tables_add(analysis->tables, "BY MODULE", "MODULE PATH", "PID", "DEVICE",
                               "WEIGHT BYTES", "GRADIENT BYTES", "OPTIMIZER BYTES",
                               "ACTIVATION BYTES", "BUFFER BYTES");
        for (uint32_t i = 0; tree && (i = module_tree_next(tree, i));) {
            table_put_text(table, MODULE_AT(tree, i)->path);
            table_put_number(table, catalog_image(&analysis->replay->catalog, ledger->image)->pid);
            table_put_text(table, ledger->device);
            const uint64_t *bytes = MODULE_AT(tree, i)->bytes;
            table_put_numbers(table, bytes[TENSOR_WEIGHT], bytes[TENSOR_GRADIENT],
                              bytes[TENSOR_OPTIMIZER_STATE], bytes[TENSOR_ACTIVATION],
                              bytes[TENSOR_BUFFER]);
        }
    }
}

const struct analyzer by_module_analyzer = {
    .kind = ANALYSIS_DECOMPOSE, .finish = finish, .tabulate = tabulate};
