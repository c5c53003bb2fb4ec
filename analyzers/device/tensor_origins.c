/*
 * Gives each finding on a line its tensors: the operator that made most of their bytes, and the
 * module and type of most of those.
 */
#include "analyzers/device/tensors.h"
#include "session/layers.h"

#define NEARLY_ALL 0.95

/* Tensors that are alike in some way. */
struct group {
    const struct tensor *first;
    uint64_t count, bytes;
};

/* Weights and the like are told apart by role, as the operator that made them says little. */
static bool is_state(const struct tensor *tensor)
{
    return tensor->role != TENSOR_NO_ROLE && tensor->role != TENSOR_ACTIVATION;
}

static void write_source(const struct tensor *tensor, GString *key)
{
    g_string_printf(key, "%d %p", is_state(tensor) ? (int)tensor->role : 0,
                    is_state(tensor) ? NULL : (const void *)tensor->operator_name);
}

static void write_form(const struct tensor *tensor, GString *key)
{
    g_string_printf(key, "%p %p", (const void *)tensor->module_path, (const void *)tensor->type);
}

/* Leaves only the group that has the most bytes. */
static struct group keep_largest(GPtrArray *tensors,
                                 void (*write_key)(const struct tensor *, GString *))
{
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree struct group **memberships = g_new(struct group *, tensors->len);
    g_autoptr(GString) key = g_string_new(NULL);
    struct group none = {0}, *largest = &none;
    for (guint i = 0; i < tensors->len; i++) {
        const struct tensor *tensor = tensors->pdata[i];
        write_key(tensor, key);
        struct group *group = g_hash_table_lookup(groups, key->str);
        if (!group) {
            group = g_memdup2(&(struct group){.first = tensor}, sizeof *group);
            g_hash_table_insert(groups, g_strdup(key->str), group);
        }
        memberships[i] = group;
        group->count++;
        group->bytes += tensor->bytes;
        largest = group->bytes > largest->bytes ? group : largest;
    }
    guint kept = 0;
    for (guint i = 0; i < tensors->len; i++)
        if (memberships[i] == largest)
            tensors->pdata[kept++] = tensors->pdata[i];
    g_ptr_array_set_size(tensors, (int)kept);
    return *largest;
}

/* Of the finding's line; for waste, of its stack. */
static GPtrArray *tensors_behind(struct analysis *analysis, const struct finding *finding,
                                 const struct ledger *ledger, enum tensor_moment moment,
                                 uint64_t *bytes)
{
    GPtrArray *chosen = g_ptr_array_new();
    const GArray *all = tensors_of(analysis, ledger, moment);
    uint64_t line = call_stacks_line_in(analysis->stacks, finding->ledger->layer, finding->stack);
    uint32_t leader = 0;
    for (guint i = 0; all && finding->kind == FINDING_WASTE && !leader && i < all->len; i++)
        if (replay_site(analysis->replay, TENSOR_AT(all, i)->site)->stack == finding->stack)
            leader = call_stacks_leader(analysis->stacks, TENSOR_AT(all, i)->site);
    *bytes = 0;
    for (guint i = 0; all && line && i < all->len; i++) {
        struct tensor *tensor = TENSOR_AT(all, i);
        if (leader ? call_stacks_leader(analysis->stacks, tensor->site) == leader
                   : call_stacks_line(analysis->stacks, tensor->site) == line) {
            g_ptr_array_add(chosen, tensor);
            *bytes += tensor->bytes;
        }
    }
    return chosen;
}

static const char *noun_of(const struct tensor *tensor)
{
    static const char *const STATES[] = {[TENSOR_WEIGHT] = "weight",
                                         [TENSOR_GRADIENT] = "gradient",
                                         [TENSOR_OPTIMIZER_STATE] = "optimizer tensor",
                                         [TENSOR_BUFFER] = "buffer"};
    return is_state(tensor) ? STATES[tensor->role] : tensor->type ? "tensor" : "temporary block";
}

static void describe(struct analysis *analysis, struct finding *finding, GPtrArray *tensors,
                     uint64_t bytes)
{
    struct group source = keep_largest(tensors, write_source);
    struct group form = keep_largest(tensors, write_form);
    const struct tensor *tensor = form.first;
    struct finding_tensors *about = &finding->tensors;
    if (tensor->module_path)
        about->module_path =
            tensors_shown_path(analysis, finding->ledger->image, tensor->module_path);
    about->operator_name = tensor->operator_name;
    about->type = tensor->type;

    GString *text = g_string_new(NULL);
    if ((double)source.bytes < NEARLY_ALL * (double)bytes)
        g_string_printf(text, "%.0f%% is ", MAX(1, 100.0 * (double)source.bytes / (double)bytes));
    g_string_append_printf(text, "%s %s%s", COUNT_TEXT(source.count), noun_of(tensor),
                           plural(source.count));
    if (tensor->operator_name && !is_state(tensor))
        g_string_append_printf(text, " from %s", tensor->operator_name);
    bool is_example = form.count < source.count;
    if (tensor->type)
        g_string_append_printf(text, "%s %s", is_example ? ", such as" : ":", tensor->type);
    else if (is_example && tensor->module_path)
        g_string_append(text, ", such as one");
    if (tensor->module_path)
        g_string_append_printf(text, " in %s", about->module_path);
    about->phrase = ANALYSIS_KEEP(analysis, g_string_free(text, FALSE), g_free);
}

/* PyTorch's pool on the host takes its blocks from the heap. */
static const struct ledger *ledger_with_tensors(const struct analysis *analysis,
                                                const struct ledger *ledger)
{
    if (ledger->layer != LAYER_HEAP)
        return ledger;
    const struct ledger *pool = NULL;
    do
        pool = next_ledger(analysis->replay, ledger->image, LAYER_POOL, pool);
    while (pool && !g_str_equal(pool->device, HOST_DEVICE));
    return pool;
}

/* Returns whether tensors account for enough of the finding at that moment. */
static bool try_moment(struct analysis *analysis, struct finding *finding,
                       enum tensor_moment moment)
{
    const struct ledger *ledger = ledger_with_tensors(analysis, finding->ledger);
    if (!ledger || !tensors_of(analysis, ledger, moment))
        return false;
    uint64_t bytes;
    g_autoptr(GPtrArray) tensors = tensors_behind(analysis, finding, ledger, moment, &bytes);
    if (!bytes || bytes < finding->bytes / 2)
        return false;
    describe(analysis, finding, tensors, MAX(bytes, finding->bytes));
    return true;
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    for (guint i = 0; i < analysis->findings->len; i++) {
        struct finding *finding = FINDING_AT(analysis->findings, i);
        bool is_leak = finding_claims_leak(finding->kind);
        if (!finding->ledger || !finding->callers)
            continue;
        /* What leaked may have been freed just before the end. */
        if ((is_leak || finding->kind == FINDING_LEFT) &&
            try_moment(analysis, finding, TENSORS_AT_END))
            continue;
        if (is_leak || finding->kind == FINDING_PEAK || finding->kind == FINDING_WASTE)
            try_moment(analysis, finding, TENSORS_AT_PEAK);
    }
}

const struct analyzer tensor_origins_analyzer = {.finish = finish};
