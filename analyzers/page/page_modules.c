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

/* The modules above `bytes` are kept, and the first `ties` of that size. */
struct cut {
    uint64_t bytes;
    guint ties;
};

/* A module comes after its parent and is no larger, so those that are kept still form trees. */
static struct cut find_cut(const struct analysis *analysis)
{
    g_autoptr(GArray) sizes = SLOTS_NEW(uint64_t);
    for (guint id = 1; id < analysis->module_trees->len; id++) {
        const GArray *tree = tree_of(analysis, id);
        for (guint i = 1; tree && i < tree->len; i++)
            g_array_append_val(sizes, MODULE_AT(tree, i)->total);
    }
    g_array_sort(sizes, largest_first);
    struct cut cut = {0};
    for (guint i = 0; i < MIN(sizes->len, MAX_IN_ALL); i++) {
        uint64_t bytes = g_array_index(sizes, uint64_t, i);
        cut = (struct cut){bytes, bytes == cut.bytes ? cut.ties + 1 : 1};
    }
    return cut;
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    if (!analysis->module_trees)
        return;
    struct table *table =
        tables_add(analysis->tables, "modules", "ledger", "module", "parent", "name", "weight",
                   "gradient", "optimizer", "buffer", "activation");
    struct cut cut = find_cut(analysis);
    for (guint id = 1; id < analysis->module_trees->len; id++) {
        const GArray *tree = tree_of(analysis, id);
        for (guint i = 1; tree && i < tree->len; i++) {
            const struct module_node *node = MODULE_AT(tree, i);
            if (node->total < cut.bytes || (node->total == cut.bytes && !cut.ties)) {
                table->omitted++;
                continue;
            }
            cut.ties -= node->total == cut.bytes;
            table_put_numbers(table, id, i, node->parent);
            table_put_text(table, node->name);
            for (int role = TENSOR_WEIGHT; role < TENSOR_ROLES; role++)
                table_put_number(table, node->bytes[role]);
        }
    }
}

const struct analyzer page_modules_analyzer = {.for_page = true, .tabulate = tabulate};
