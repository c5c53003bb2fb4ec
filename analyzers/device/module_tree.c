#include "analyzers/device/module_tree.h"

#include <string.h>

#include "analyzers/device/tensors.h"

#define MAX_DEPTH 64 /* deeper modules count as their ancestor */
#define NO_MODULE "[no module]"

struct building {
    struct analysis *analysis;
    uint32_t image;
    GArray *tree;
    GHashTable *indexes; /* by whole path */
};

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
    struct module_node node = {tensors_shown_path(building->analysis, building->image, path),
                               dot ? dot + 1 : path, .parent = parent};
    g_array_append_val(building->tree, node);
    g_hash_table_insert(building->indexes, path, GUINT_TO_POINTER(index));
    struct module_node *above = MODULE_AT(building->tree, parent);
    if (above->last_child)
        MODULE_AT(building->tree, above->last_child)->next_sibling = index;
    else
        above->first_child = index;
    return above->last_child = index;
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

GArray *module_tree_new(struct analysis *analysis, const struct ledger *ledger)
{
    const GArray *tensors = tensors_of(analysis, ledger, TENSORS_AT_PEAK);
    if (!tensors)
        return NULL;
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) tree = g_array_set_size(SLOTS_NEW(struct module_node), 1);
    struct building building = {analysis, ledger->image, tree, indexes};
    for (guint i = 0; i < tensors->len; i++)
        if (TENSOR_AT(tensors, i)->role && TENSOR_AT(tensors, i)->module_path)
            add_tensor(&building, TENSOR_AT(tensors, i), TENSOR_AT(tensors, i)->module_path);
    if (tree->len == 1)
        return NULL;
    for (guint i = 0; i < tensors->len; i++)
        if (TENSOR_AT(tensors, i)->role && !TENSOR_AT(tensors, i)->module_path)
            add_tensor(&building, TENSOR_AT(tensors, i), NO_MODULE);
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
