#include "collect/engine/uprobe/plan.h"

#include "abi/bpf_maps.h"
#include "code/probe_points.h"

static unsigned argument_count(const struct probe_row *row)
{
    if (row->action == ACTION_SELECT)
        return REGISTER_ARGUMENTS;
    unsigned count = 0;
    for (int i = 0; i < VALUE_COUNT; i++)
        if (row->operands[i].source != SOURCE_RETURN)
            count = MAX(count, row->operands[i].source);
    return MIN(count, ENTRY_REGISTERS);
}

/* An instruction has one probe, so that its entry is always seen before its exit. */
static void add_point(struct plan *plan, const struct elf_file *file, struct point point)
{
    if (!elf_file_offset_of(file, point.address, &point.offset))
        return;
    for (guint i = 0; i < plan->points->len; i++) {
        struct point *known = &g_array_index(plan->points, struct point, i);
        if (known->address == point.address) {
            point.flags |= known->flags;
            if (known->flags & COOKIE_ENTRY)
                known->flags = point.flags;
            else
                *known = point;
            return;
        }
    }
    g_array_append_val(plan->points, point);
}

static void cross_off(const struct elf_function *function, void *names)
{
    guint index;
    if (g_ptr_array_find_with_equal_func(names, function->name, g_str_equal, &index))
        g_ptr_array_remove_index_fast(names, index);
}

/* False when a call may return some other way. */
static bool find_exits(struct elf_file *file, const struct probe_table *table,
                       const struct probe_site *site, GArray *exits)
{
    g_autoptr(GPtrArray) imports = g_ptr_array_new();
    bool complete = function_exits(file, site->address, site->size, exits, imports);
    /* The exits of those that the file defines are among the rest. */
    if (imports->len)
        elf_file_each_function(file, cross_off, imports);
    /* A jump to another probed function returns for both. */
    for (guint i = 0; i < imports->len; i++)
        complete &= g_hash_table_contains(table->by_symbol, imports->pdata[i]);
    return complete;
}

/* Returns STYLE_EXITS, having added them, or STYLE_URETPROBE. */
static enum probe_style plan_return(struct plan *plan, struct elf_file *file,
                                    const struct probe_table *table, const struct probe_site *site,
                                    bool uretprobes)
{
    const struct probe *probe = &table->probes[site->row];
    bool throws = probe->row.flags & PROBE_THROWS;
    if (uretprobes && !throws && probe->row.layer != LAYER_MAPPING)
        return STYLE_URETPROBE;
    g_autoptr(GArray) exits = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    if (!find_exits(file, table, site, exits)) {
        if (uretprobes && (!throws || (probe->traits & TRAIT_NOTHROW)))
            return STYLE_URETPROBE;
        g_ptr_array_add(plan->doubts, (char *)site->symbol);
    }
    for (guint i = 0; i < exits->len; i++) {
        uint64_t address = g_array_index(exits, uint64_t, i);
        add_point(plan, file,
                  (struct point){.address = address,
                                 .flags = COOKIE_EXIT,
                                 .checked_from = address,
                                 .symbol = site->symbol});
    }
    return STYLE_EXITS;
}

static bool is_needed(const struct probe_row *row, bool supervised)
{
    if (row->action == ACTION_SPAWN || row->action == ACTION_EXECUTE)
        return !supervised;
    return row->action != ACTION_SYSCALL && row->action != ACTION_CONTROL;
}

struct plan *plan_new(const struct module *module, const struct probe_table *table, bool supervised,
                      bool uretprobes, uint32_t skipped_row)
{
    struct plan *plan = g_new(struct plan, 1);
    *plan = (struct plan){g_array_new(FALSE, FALSE, sizeof(struct point)), g_ptr_array_new(),
                          g_ptr_array_new()};
    for (guint i = 0; i < module->sites->len; i++) {
        const struct probe_site *site = &g_array_index(module->sites, struct probe_site, i);
        const struct probe_row *row = &table->probes[site->row].row;
        if (!is_needed(row, supervised) || (skipped_row && site->row == skipped_row))
            continue;
        struct point entry = {
            .address =
                function_entry_point(module->file, site->address, site->size, argument_count(row)),
            .row = site->row,
            .flags = COOKIE_ENTRY,
            .checked_from = site->address,
            .symbol = site->symbol,
        };
        if (!entry.address) {
            g_ptr_array_add(plan->refusals, (char *)site->symbol);
            continue;
        }
        if (!point_is_emulated(module->file, entry.address))
            entry.style = STYLE_STEPPED;
        if (row->status != STATUS_UNSEEN)
            entry.style |= plan_return(plan, module->file, table, site, uretprobes);
        add_point(plan, module->file, entry);
    }
    return plan;
}

void plan_free(struct plan *plan)
{
    g_array_unref(plan->points);
    g_ptr_array_unref(plan->doubts);
    g_ptr_array_unref(plan->refusals);
    g_free(plan);
}
