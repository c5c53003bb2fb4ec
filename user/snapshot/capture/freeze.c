#include "snapshot/capture/freeze.h"

#include "base/memory_budget.h"
#include "base/units.h"
#include "snapshot/capture/copy_safety.h"
#include "snapshot/capture/live_memory.h"

/* Reading this takes about as long as a fork of a gigabyte. */
#define MAX_SAVED (16 * MIB)

struct freeze_plan freeze_plan_for(const struct tracee *tracee)
{
    struct freeze_plan plan = {.max_saved = MIN(MAX_SAVED, memory_budget_read().room / 4)};
    copy_check_process(tracee, &plan.reserve, &plan.obstacle);
    return plan;
}

/* Files that are mapped for reading stay as they are, but for the part that the loader relocates.
 */
static bool may_hold_pointers(const GArray *regions, guint index)
{
    const struct region *region = &g_array_index(regions, struct region, index), *next = region + 1;
    if (!region->inode)
        return !g_str_has_prefix(region->path, "[v");
    return region->writable || (index + 1 < regions->len && next->inode == region->inode &&
                                next->writable && region->accessible && !region->executable);
}

static bool save_all(struct address_space *space, uint64_t most)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct address_span));
    uint64_t size = 0;
    for (guint i = 0; size <= most && i < space->regions->len; i++)
        if (may_hold_pointers(space->regions, i))
            size += live_memory_find_touched(
                space, &g_array_index(space->regions, struct region, i), spans);
    if (size <= most)
        live_memory_save(space, spans, true);
    return size <= most;
}

static bool copy_process(struct address_space *space, const struct tracee *tracee,
                         const GArray *threads, const struct freeze_plan *plan, GError **error)
{
    g_autoptr(GArray) uncopied = g_array_new(FALSE, FALSE, sizeof(struct address_span));
    if (!copy_check_regions(tracee->anchor, space->regions, uncopied, error))
        return false;
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct address_span));
    uint64_t size = 0;
    FOR_EACH_IN (const struct address_span, span, uncopied)
        size += live_memory_find_touched(
            space, &(struct region){.start = span->start, .end = span->end, .path = ""}, spans);
    if (size > plan->max_saved)
        return failure(error, "much of its memory would be left out of a fork");

    /* The copy sees later writes to shared memory, where a pointer is rare. */
    guint private_count = spans->len;
    FOR_EACH_IN (const struct region, region, space->regions)
        if (region->shared && region->writable)
            size += live_memory_find_touched(space, region, spans);
    if (size > plan->max_saved)
        g_array_set_size(spans, private_count);
    live_memory_save(space, spans, false);

    struct frozen_copy *copy = frozen_copy_new(tracee, threads, plan->reserve, error);
    if (!copy)
        return false;
    live_memory_use_copy(space, copy);
    if (size > plan->max_saved && !space->doubt)
        space->doubt = g_strdup("its shared memory was read while it ran on");
    return true;
}

bool freeze_memory(struct address_space *space, const struct tracee *tracee, const GArray *threads,
                   const struct freeze_plan *plan, GError **error)
{
    if (save_all(space, plan->max_saved))
        return true;
    if (plan->obstacle)
        return failure(error, "%s", plan->obstacle->message);
    return copy_process(space, tracee, threads, plan, error);
}
