/* `modules`: each ledger's tree of modules. Where they are too many, the smallest go. */
#include "analyzers/device/module_tree.h"
#include "analyzers/page/page.h"

#define MAX_IN_ALL 20000

/* NULL if the page shows none for it. */
static const GArray *tree_of(const struct analysis *analysis, uint32_t id)
{
    return page_has(analysis, replay_ledger(analysis->replay, id))
               ? *SLOT(analysis->module_trees, GArray *, id)
               : NULL;
}

static int largest_first(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* No module is larger than its parent, so those above a size still form trees. */
static uint64_t largest_left_out(const struct analysis *analysis)
{
    g_autoptr(GArray) sizes = SLOTS_NEW(uint64_t);
    for (guint id = 1; id < analysis->module_trees->len; id++) {
        const GArray *tree = tree_of(analysis, id);
        for (guint i = 1; tree && i < tree->len; i++)
            g_array_append_val(sizes, MODULE_AT(tree, i)->total);
    }
    g_array_sort(sizes, largest_first);
    return sizes->len > MAX_IN_ALL ? g_array_index(sizes, uint64_t, MAX_IN_ALL) : 0;
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    if (!analysis->module_trees)
        return;
    struct table *table =
        tables_add(analysis->tables, "modules", "ledger", "module", "parent", "name", "weight",
                   "gradient", "optimizer", "buffer", "activation");
    uint64_t too_small = largest_left_out(analysis);
    for (guint id = 1; id < analysis->module_trees->len; id++) {
        const GArray *tree = tree_of(analysis, id);
        for (guint i = 1; tree && i < tree->len; i++) {
            const struct module_node *node = MODULE_AT(tree, i);
            if (node->total <= too_small) {
                table->omitted++;
                continue;
            }
            table_put_numbers(table, id, i, node->parent);
            table_put_text(table, node->name);
            for (int role = TENSOR_WEIGHT; role < TENSOR_ROLES; role++)
                table_put_number(table, node->bytes[role]);
        }
    }
}

const struct analyzer page_modules_analyzer = {.for_page = true, .tabulate = tabulate};
