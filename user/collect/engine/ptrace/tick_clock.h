/* Turns the recorder's cpu_ticks() into CLOCK_MONOTONIC. For the recording thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TICK_SCALE_BITS 24

/* A line through two recent readings of both clocks, so it follows any slewing of the second. */
struct tick_clock {
    uint64_t ticks, time;
    uint64_t older_ticks, older_time;
    int64_t scale; /* nanoseconds a tick, shifted left */
    uint64_t horizon;
};

/* Whether the counter runs alike on every CPU. */
bool ticks_are_synchronised(void);
uint64_t ticks_now(void);

void tick_clock_start(struct tick_clock *clock);
/* Reads both clocks, once for each `horizon`, so that all of a round's times lie on one line. */
void tick_clock_follow(struct tick_clock *clock, uint64_t horizon);
/* About how many ticks that time has, from the rate since the start. Before any following. */
uint64_t tick_clock_ticks_in(const struct tick_clock *clock, uint64_t nanoseconds);

static inline int64_t tick_clock_span(const struct tick_clock *clock, int64_t ticks)
{
    return (int64_t)((__int128)ticks * clock->scale >> TICK_SCALE_BITS);
}

static inline uint64_t tick_clock_time(const struct tick_clock *clock, uint64_t ticks)
{
    return clock->time + tick_clock_span(clock, (int64_t)(ticks - clock->ticks));
}
