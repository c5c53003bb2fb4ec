#include "analyzers/core/analyzer.h"

#include "analyzers/core/describe.h"
#include "base/address_map.h"
#include "session/layers.h"

void *analysis_keep(struct analysis *analysis, void *object, GDestroyNotify release)
{
    /* An empty GBytes serves as the pair of an object and its destructor. */
    g_ptr_array_add(analysis->kept, g_bytes_new_with_free_func(NULL, 0, release, object));
    return object;
}

GArray *analysis_slots(struct analysis *analysis, size_t size, GDestroyNotify clear)
{
    GArray *slots = g_array_new(FALSE, TRUE, size);
    g_array_set_clear_func(slots, clear);
    return ANALYSIS_KEEP(analysis, slots, g_array_unref);
}

struct address_map *analysis_map(struct analysis *analysis, size_t value_size)
{
    return ANALYSIS_KEEP(analysis, address_map_new(value_size), address_map_free);
}

struct finding analysis_finding(struct analysis *analysis, enum finding_kind kind,
                                const struct ledger *ledger, uint32_t stack, uint64_t bytes)
{
    struct finding finding = {kind, .ledger = ledger, .stack = stack, .bytes = bytes};
    if (ledger) {
        call_stacks_print_in(analysis->stacks, ledger->layer, stack, &finding.place);
        finding.place.function = analysis_printf(analysis, "%s", finding.place.function);
        finding.callers = describe_callers(analysis, ledger, stack);
    }
    return finding;
}

const struct ledger *next_ledger(const struct replay *replay, uint32_t image, enum layer layer,
                                 const struct ledger *ledger)
{
    ledger = ledger ? ledger->next_of_image : replay_first_ledger(replay, image);
    while (ledger && ledger->layer != layer)
        ledger = ledger->next_of_image;
    return ledger;
}

void analysis_put_process(const struct analysis *analysis, struct table *table, uint32_t image)
{
    table_put_text(table, catalog_image(&analysis->replay->catalog, image)->name);
    table_put_number(table, catalog_image(&analysis->replay->catalog, image)->pid);
}

void analysis_put_ledger(const struct analysis *analysis, struct table *table,
                         const struct ledger *ledger)
{
    analysis_put_process(analysis, table, ledger->image);
    table_put_texts(table, layer_name(ledger->layer), ledger->device);
}
