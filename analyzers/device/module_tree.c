#include "analyzers/device/module_tree.h"

#include <string.h>

#include "analyzers/device/tensors.h"

#define MAX_DEPTH 64 /* deeper modules count as their ancestor */
#define NO_MODULE "[no module]"

struct building {
    struct analysis *analysis;
    GArray *tree;
    GHashTable *indexes; /* by whole path */
};

static void link_child(GArray *tree, uint32_t index)
{
    struct module_node *parent = MODULE_AT(tree, MODULE_AT(tree, index)->parent);
    if (parent->last_child)
        MODULE_AT(tree, parent->last_child)->next_sibling = index;
    else
        parent->first_child = index;
    parent->last_child = index;
    MODULE_AT(tree, index)->next_sibling = 0;
}

/* Of the first `length` bytes of `whole`. */
static uint32_t find_child(struct building *building, uint32_t parent, const char *whole,
                           size_t length)
{
    g_autofree char *key = g_strndup(whole, length);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(building->indexes, key));
    if (index)
        return index;
    index = building->tree->len;
    char *path = ANALYSIS_KEEP(building->analysis, g_steal_pointer(&key), g_free);
    const char *dot = strrchr(path, '.');
    struct module_node node = {path, dot ? dot + 1 : path, .parent = parent};
    g_array_append_val(building->tree, node);
    g_hash_table_insert(building->indexes, path, GUINT_TO_POINTER(index));
    return index;
}

static void add_to(struct module_node *node, const struct tensor *tensor)
{
    node->bytes[tensor->role] += tensor->bytes;
    node->total += tensor->bytes;
}

static void add_tensor(struct building *building, const struct tensor *tensor, const char *path)
{
    add_to(MODULE_AT(building->tree, 0), tensor);
    uint32_t index = 0;
    for (size_t depth = 0, length = 0; depth < MAX_DEPTH; depth++) {
        length += strcspn(path + length, ".");
        index = find_child(building, index, path, length);
        add_to(MODULE_AT(building->tree, index), tensor);
        if (!path[length++])
            break;
    }
}

/* Numbers come first, in their order. The sort is stable for the others. */
static int compare_names(const void *left, const void *right, void *tree)
{
    const char *a = MODULE_AT((GArray *)tree, *(const uint32_t *)left)->name;
    const char *b = MODULE_AT((GArray *)tree, *(const uint32_t *)right)->name;
    return COMPARE(g_ascii_isdigit(*a) ? g_ascii_strtoull(a, NULL, 10) : UINT64_MAX,
                   g_ascii_isdigit(*b) ? g_ascii_strtoull(b, NULL, 10) : UINT64_MAX);
}

/* A member of a Sequential that has no weights is met after those that have. */
static void order_children(GArray *tree)
{
    g_autoptr(GArray) order = SLOTS_NEW(uint32_t);
    for (uint32_t i = 0; i < tree->len; i++) {
        MODULE_AT(tree, i)->first_child = MODULE_AT(tree, i)->last_child = 0;
        if (i)
            g_array_append_val(order, i);
    }
    g_array_sort_with_data(order, compare_names, tree);
    for (guint i = 0; i < order->len; i++)
        link_child(tree, g_array_index(order, uint32_t, i));
}

GArray *module_tree_new(struct analysis *analysis, const struct ledger *ledger)
{
    const GArray *tensors = tensors_of(analysis, ledger, TENSORS_AT_PEAK);
    if (!tensors)
        return NULL;
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) tree = g_array_set_size(SLOTS_NEW(struct module_node), 1);
    struct building building = {analysis, tree, indexes};
    for (guint i = 0; i < tensors->len; i++)
        if (TENSOR_AT(tensors, i)->role && TENSOR_AT(tensors, i)->module_path)
            add_tensor(&building, TENSOR_AT(tensors, i), TENSOR_AT(tensors, i)->module_path);
    if (tree->len == 1)
        return NULL;
    for (guint i = 0; i < tensors->len; i++)
        if (TENSOR_AT(tensors, i)->role && !TENSOR_AT(tensors, i)->module_path)
            add_tensor(&building, TENSOR_AT(tensors, i), NO_MODULE);
    order_children(tree);
    return g_steal_pointer(&tree);
}

uint32_t module_tree_next(const GArray *tree, uint32_t index)
{
    if (MODULE_AT(tree, index)->first_child)
        return MODULE_AT(tree, index)->first_child;
    while (index && !MODULE_AT(tree, index)->next_sibling)
        index = MODULE_AT(tree, index)->parent;
    return MODULE_AT(tree, index)->next_sibling;
}
