/*
 * Follows each site's blocks from one step's end to the next. A process's first step warms it up,
 * and what is allocated then is left out.
 */
#pragma once

#include "analyzers/leaks/outliving.h"
#include "analyzers/leaks/step_trend.h"

struct survivors {
    struct amount amount; /* that was still live when the following step ended */
    struct followed_block first;
    uint32_t first_step; /* 0 if no block has survived */
    bool first_was_freed;
    /* Of sampled blocks only survivors count, as the rest would drown them in noise. */
    struct step_trend trend;
};

struct step_survivors;

/* For the members of an analyzer. */
void *step_survivors_start(struct analysis *analysis);
void step_survivors_changed(void *state, const struct replay *replay, const struct change *change);
void step_survivors_record(void *state, const struct replay *replay, const struct record *record);
void step_survivors_step_ended(void *state, const struct replay *replay, uint32_t image,
                               uint32_t step);

/* Once the replay is over. NULL if the site held nothing at any step's end. */
const struct survivors *step_survivors_of(struct step_survivors *all, const struct replay *replay,
                                          uint32_t site);
/* How many step ends after its first were followed in any one process. */
uint32_t step_survivors_most_ends(const struct step_survivors *all);
