#include "collect/engine/uprobe/moved_code.h"

#include <signal.h>
#include <string.h>

#include "collect/engine/uprobe/plan.h"

static bool is_anonymous(const GArray *regions, uint64_t address)
{
    const struct region *region = region_at(regions, address);
    return region && (!region->inode || strstr(region->path, "(deleted)"));
}

/* Returns whether any of the range's probes is in the copy. */
static bool remove_breakpoints(const struct tracee *tracee, const struct code_range *range,
                               const struct plan *plan, struct moved_code move)
{
    g_autoptr(GArray) regions = tracee_regions(tracee);
    bool any = false;
    for (guint i = 0; i < plan->points->len; i++) {
        uint64_t address = g_array_index(plan->points, struct point, i).address;
        uint64_t offset = address + range->bias - move.to;
        size_t available;
        const uint8_t *original = elf_file_bytes(range->module->file, address, &available);
        uint8_t present[BREAKPOINT_BYTES];
        if (offset >= move.size || available < sizeof present ||
            (move.from == move.to && !is_anonymous(regions, move.to + offset)))
            continue;
        any = true;
        if (tracee_read(tracee, move.from + offset, present, sizeof present) &&
            is_breakpoint(present))
            tracee_write(tracee, move.from + offset, original, sizeof present);
    }
    return any;
}

void moved_code_repair(const struct tracee *tracee, struct process_slot *process,
                       const struct module_table *plans, struct notes *notes)
{
    uint64_t size = __atomic_exchange_n(&process->moved.size, 0, __ATOMIC_SEQ_CST);
    if (!size)
        return;
    struct moved_code move = {process->moved.from, process->moved.to, size};
    for (guint i = 0; i < tracee->code->len; i++) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        const struct plan *plan = module_table_find(plans, range->module);
        if (plan && remove_breakpoints(tracee, range, plan, move))
            notes_add(notes, NOTE_GAP, tracee->id,
                      "%s put a copy of its code in the place of %s, where uprobes cannot follow, "
                      "so those functions are no longer traced. Use --engine ptrace for them.",
                      tracee->name, elf_file_path(range->module->file));
    }
    kill(tracee->pid, SIGCONT);
}
