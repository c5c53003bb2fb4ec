/* TOP ALLOCATORS: everything allocated. */
#include "analyzers/core/stack_section.h"

static void measure(const struct analysis *analysis, G_GNUC_UNUSED void *state, uint32_t id,
                    struct stack_row *row)
{
    const struct site *site = replay_site(analysis->replay, id);
    if (!site_is_sampled(site))
        row->amount = site->allocated;
}

static void finish(void *state, struct analysis *analysis)
{
    stack_section_sum(analysis,
                      (struct stack_section){SECTION_TOP_ALLOCATORS, .title = "TOP ALLOCATORS"},
                      measure, state);
}

const struct analyzer top_allocators_analyzer = {.finish = finish};
