/* SMALL BLOCKS (ESTIMATED): what the live samples stand for. `detail` counts the samples. */
#include "analyzers/core/stack_section.h"

static void measure(const struct analysis *analysis, G_GNUC_UNUSED void *state, uint32_t id,
                    struct stack_row *row)
{
    const struct site *site = replay_site(analysis->replay, id);
    if (site_is_sampled(site) && !analysis->suppressions[id]) {
        row->amount = site_live_estimate(site);
        row->detail = site->live.count;
    }
}

static void put_samples(G_GNUC_UNUSED const struct analysis *analysis, struct table *table,
                        const struct stack_row *row)
{
    table_put_number(table, row->detail);
}

static void finish(void *state, struct analysis *analysis)
{
    stack_section_sum(analysis,
                      (struct stack_section){SECTION_SMALL_BLOCKS,
                                             "SMALL BLOCKS (ESTIMATED)",
                                             {"SAMPLES"},
                                             .put_further = put_samples},
                      measure, state);
}

const struct analyzer small_blocks_analyzer = {.finish = finish};
