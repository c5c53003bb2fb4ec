/* `page` and `findings`: what the page opens with. */
#include "analyzers/core/describe.h"
#include "analyzers/page/page.h"
#include "analyzers/page/page_findings.h"
#include "analyzers/page/page_shares.h"
#include "analyzers/snapshot/heap_snapshots.h"
#include "session/layers.h"

/* That of the first finding that has one; or NULL. */
static const struct ledger *first_ledger_shown(const struct analysis *analysis)
{
    for (guint i = 0; i < analysis->findings->len; i++)
        if (page_has(analysis, FINDING_AT(analysis->findings, i)->ledger))
            return FINDING_AT(analysis->findings, i)->ledger;
    return NULL;
}

static void add_findings(struct analysis *analysis)
{
    struct table *table = page_findings_add(analysis->tables);
    uint32_t number = 0, group = 0;
    for (guint i = 0; i < analysis->findings->len; i++) {
        const struct finding *finding = FINDING_AT(analysis->findings, i);
        const struct source_line *line = line_of_finding(analysis, finding);
        bool has_row = finding_has_row(finding);
        group += finding->group && (!i || finding->group != finding[-1].group);
        struct page_finding shown = {
            .number = has_row ? ++number : 0,
            .label = finding->kind == FINDING_INCOMPLETE ? "Incomplete"
                     : has_row                           ? finding_label(finding)
                                                         : NULL,
            .bytes = finding->bytes,
            .is_estimated = finding->is_estimated,
            .image = finding_image(finding),
            .ledger = finding->ledger ? finding->ledger->id : 0,
            .group = finding->group ? group : 0,
            .line = line ? line->first_site : 0,
            .snapshot = finding->snapshot ? finding->snapshot->id : 0,
            .holder = finding->holder,
        };
        page_finding_put(table, finding, &shown);
    }
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    const struct ledger *ledger = first_ledger_shown(analysis);
    struct table *page =
        tables_append(analysis->tables, "page", TABLE_FIELDS,
                      TEXTS("title", "from", "to", "tick", "main layer", "main ledger"));
    table_put_text(page, describe_session(analysis));
    table_put_numbers(page, replay->window.from, replay->window.from + page_duration(replay),
                      page_width(replay, PAGE_MAX_TICKS));
    table_put_text(page, layer_name(analysis->main_layer));
    table_put_if(page, ledger, ledger ? ledger->id : 0);
    add_findings(analysis);
}

const struct analyzer page_overview_analyzer = {.for_page = true, .tabulate = tabulate};
