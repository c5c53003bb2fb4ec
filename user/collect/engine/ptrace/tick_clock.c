#include "collect/engine/ptrace/tick_clock.h"

#include <string.h>

#include "base/units.h"
#include "machine/cpu.h"

#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/available_clocksource"
#define MIN_BASE (2 * NS_PER_MS)
#define READINGS 4

bool ticks_are_synchronised(void)
{
    /* The kernel checks that, and withdraws the source if they are not. */
    g_autofree char *sources = NULL;
    return !g_file_get_contents(CLOCK_SOURCES, &sources, NULL, NULL) ||
           strstr(sources, TICK_CLOCK_SOURCE);
}

uint64_t ticks_now(void)
{
    return cpu_ordered_ticks();
}

/* The tightest of a few tries, as the thread can be preempted between the two clocks. */
static void read_both(struct tick_clock *clock)
{
    uint64_t tightest = UINT64_MAX;
    for (int i = 0; i < READINGS; i++) {
        uint64_t before = ticks_now(), time = monotonic_ns(), width = ticks_now() - before;
        if (width < tightest) {
            tightest = width;
            clock->ticks = before + width / 2;
            clock->time = time;
        }
    }
}

void tick_clock_start(struct tick_clock *clock)
{
    *clock = (struct tick_clock){0};
    read_both(clock);
    clock->older_ticks = clock->ticks;
    clock->older_time = clock->time;
}

void tick_clock_follow(struct tick_clock *clock, uint64_t horizon)
{
    if (clock->horizon == horizon)
        return;
    clock->horizon = horizon;
    read_both(clock);
    uint64_t time = clock->time - clock->older_time, ticks = clock->ticks - clock->older_ticks;
    if ((time < MIN_BASE && clock->scale) || !ticks)
        return;
    clock->scale = (int64_t)(((unsigned __int128)time << TICK_SCALE_BITS) / ticks);
    clock->older_ticks = clock->ticks;
    clock->older_time = clock->time;
}

uint64_t tick_clock_ticks_in(const struct tick_clock *clock, uint64_t nanoseconds)
{
    struct tick_clock now = *clock;
    read_both(&now);
    return MAX(nanoseconds * (now.ticks - clock->ticks) / MAX(now.time - clock->time, 1), 1);
}
