/* LIVE AT END and SUPPRESSED: what was never released. */
#include "analyzers/core/stack_section.h"

static void measure(const struct analysis *analysis, void *state, uint32_t id,
                    struct stack_row *row)
{
    const bool *wants_suppressed = state;
    const struct site *site = replay_site(analysis->replay, id);
    bool suppressed = analysis->suppressions[id] != NOT_SUPPRESSED;
    if (!site_is_sampled(site) && suppressed == *wants_suppressed)
        row->amount = site->live;
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    stack_section_sum(analysis, (struct stack_section){SECTION_LIVE_AT_END, .title = "LIVE AT END"},
                      measure, &(bool){false});
    stack_section_sum(analysis, (struct stack_section){SECTION_SUPPRESSED, .title = "SUPPRESSED"},
                      measure, &(bool){true});
}

const struct analyzer live_at_end_analyzer = {.finish = finish};
