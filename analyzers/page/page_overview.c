/* `page` and `findings`: what the page opens with. */
#include "analyzers/core/describe.h"
#include "analyzers/page/page.h"

/* The largest in the main layer, or else the first; 0 in a session that has none. */
static uint32_t first_ledger_shown(const struct analysis *analysis)
{
    uint32_t best = 0;
    uint64_t most = 0;
    for (guint id = 1; id < analysis->replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(analysis->replay, id);
        uint64_t bytes = ledger->layer == analysis->main_layer ? ledger->usage.peak_bytes : 0;
        if (analysis->on_page[id] && (!best || bytes > most)) {
            best = id;
            most = bytes;
        }
    }
    return best;
}

void page_add_overview(struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    uint32_t ledger = first_ledger_shown(analysis);
    struct table *page =
        tables_append(analysis->tables, "page", TABLE_FIELDS,
                      TEXTS("title", "from", "to", "window", "tick", "main ledger"));
    table_put_text(page, describe_session(analysis));
    table_put_numbers(page, replay->window.from, replay->window.from + page_duration(replay),
                      page_width(replay, PAGE_MAX_WINDOWS), page_width(replay, PAGE_MAX_TICKS));
    table_put_if(page, ledger, ledger);
    findings_tabulate_for_page(analysis->findings, analysis->tables);
}
