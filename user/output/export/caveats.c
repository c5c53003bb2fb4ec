#include "output/export/caveats.h"

#include <inttypes.h>

#include "analyzers/usage/small_blocks.h"
#include "base/log.h"
#include "base/units.h"

void caveats_add_extent(GPtrArray *caveats, const struct catalog *catalog, struct window window,
                        uint64_t session_end)
{
    if (window.from || window.to < session_end)
        g_ptr_array_add(
            caveats,
            g_strdup_printf("This covers the recording from %.6f s to %.6f s%s.",
                            (double)window.from / NS_PER_SECOND,
                            (double)MIN(window.to, session_end) / NS_PER_SECOND,
                            window.from ? ", without the blocks that were allocated before" : ""));
    const struct checkpoint_record *checkpoint = &catalog->checkpoint;
    if (window.from || !checkpoint->end_time)
        return;
    g_ptr_array_add(
        caveats, g_strdup_printf("The events before %.3f s are gone, under --keep. Totals and the "
                                 "blocks that were then live stand for them, with coarse times.",
                                 (double)checkpoint->end_time / NS_PER_SECOND));
    if (checkpoint->lost_events)
        g_ptr_array_add(caveats, g_strdup_printf("Events lost before then: %" PRIu64 ".",
                                                 checkpoint->lost_events));
}

GPtrArray *caveats_list(const struct replay *replay, unsigned layers, bool is_estimated)
{
    const struct catalog *catalog = &replay->catalog;
    GPtrArray *caveats = g_ptr_array_new_with_free_func(g_free);
    if (!replay_is_complete(replay))
        g_ptr_array_add(caveats, g_strdup("The session is incomplete, and so are these figures."));
    if (catalog->lost_events)
        g_ptr_array_add(caveats,
                        g_strdup_printf("Events lost: %" PRIu64 ".", catalog->lost_events));
    for (guint i = 0; i < catalog->notes->len; i++)
        if (catalog_note(catalog, i)->kind != NOTE_REMARK)
            g_ptr_array_add(caveats, g_strdup(catalog_note(catalog, i)->text));
    caveats_add_extent(caveats, catalog, replay->window, replay->time);
    if (catalog_info(catalog, INFO_ATTACHED_PID) || catalog->has_paused)
        g_ptr_array_add(caveats, g_strdup("Only what was allocated while recording is counted."));
    uint64_t threshold = catalog_info_number(catalog, INFO_THRESHOLD);
    if (is_estimated)
        g_ptr_array_add(caveats, g_strdup_printf("Heap blocks under %s are estimated from samples.",
                                                 SIZE_TEXT(threshold)));
    else if ((layers & 1U << LAYER_HEAP) && small_blocks_are_missing(catalog))
        g_ptr_array_add(caveats, g_strdup_printf("Heap blocks under %s were not recorded.",
                                                 SIZE_TEXT(threshold)));
    return caveats;
}

void caveats_log(const GPtrArray *caveats)
{
    for (guint i = 0; i < caveats->len; i++)
        log_info("%s", (const char *)caveats->pdata[i]);
}
