#include "analyzers/core/trend.h"

#include <glib.h>
#include <math.h>

#define WINDOWS 10
/* Start-up is over by SETTLED. The pace from there to LATE is what the rest is held against. */
#define SETTLED 2
#define HALF 5
#define LATE 7

#define MIN_RISES 3
#define MIN_SAMPLES 5
/* With fewer blocks than this, releasing old ones is a buffer being reallocated. */
#define MIN_CACHE_BLOCKS 3
#define MIN_TURNOVER 0.02
#define SIGMAS 3

/* Seen from an attach, a full cache fills like a leak at first, so it must hold its pace better. */
struct leniency {
    double least_pace;    /* late, as a share of the earlier pace */
    double longest_stall; /* at the end, as a share of the whole time */
};

static const struct leniency FOR_CACHE = {0.7, 0.08}, FOR_OTHERS = {0.15, 0.15};

static double time_of(const struct trend *trend, unsigned point)
{
    return point < trend->ticks ? point * trend->tick_seconds : trend->seconds;
}

/* The point nearest to the end of a window; windows count from 1. */
static unsigned point_of(const struct trend *trend, unsigned window)
{
    if (window == WINDOWS)
        return trend->ticks;
    unsigned nearest = lround(trend->seconds * window / WINDOWS / trend->tick_seconds);
    return MIN(nearest, trend->ticks - 1);
}

static double bytes_after(const struct trend *trend, unsigned window)
{
    return trend->bytes[point_of(trend, window)];
}

static double pace(const struct trend *trend, unsigned from, unsigned to)
{
    double seconds = time_of(trend, point_of(trend, to)) - time_of(trend, point_of(trend, from));
    return seconds > 0 ? (bytes_after(trend, to) - bytes_after(trend, from)) / seconds : 0;
}

/* Windows that end above the three before, so that a spike at start-up hides nothing for long. */
static unsigned count_rises(const struct trend *trend)
{
    unsigned rises = 0;
    for (unsigned window = 1; window <= WINDOWS; window++) {
        double high = 0;
        for (unsigned back = 1; back <= 3 && back < window; back++)
            high = fmax(high, bytes_after(trend, window - back));
        rises += bytes_after(trend, window) > high;
    }
    return rises;
}

struct course {
    double deepest_fall;
    double longest_wait, last_wait; /* for a new high */
};

static struct course follow(const struct trend *trend)
{
    struct course course = {0};
    unsigned first = point_of(trend, SETTLED), highest = first;
    for (unsigned point = first + 1; point <= trend->ticks; point++) {
        double fall = trend->bytes[highest] - trend->bytes[point];
        course.deepest_fall = fmax(course.deepest_fall, fall);
        if (fall >= 0)
            continue;
        if (trend->bytes[highest] > 0)
            course.longest_wait =
                fmax(course.longest_wait, time_of(trend, point) - time_of(trend, highest));
        highest = point;
    }
    course.last_wait = trend->seconds - time_of(trend, highest);
    return course;
}

/* How far the bytes can drift in half the time only because blocks are replaced by others. */
static double drift(const struct trend *trend)
{
    double end = bytes_after(trend, WINDOWS), block = end / trend->blocks;
    double compared = (bytes_after(trend, HALF) + end) / block;
    return SIGMAS * block * sqrt(fmin(compared, 2 * trend->old_blocks));
}

static bool keeps_growing(const struct trend *trend, bool turns_over)
{
    const struct leniency *leniency = turns_over ? &FOR_CACHE : &FOR_OTHERS;
    struct course course = follow(trend);
    double rise = bytes_after(trend, WINDOWS) - bytes_after(trend, HALF);
    double late_pace = pace(trend, LATE, WINDOWS);
    /* A leak that comes in bursts may be between two of them. */
    double allowed_wait = fmax(1.5 * course.longest_wait, leniency->longest_stall * trend->seconds);

    if (trend->samples == trend->blocks && trend->samples < MIN_SAMPLES)
        return false;
    /* Chance does not rise in every window without ever falling; reallocated buffers do. */
    bool steady = !trend->samples && course.deepest_fall == 0 && count_rises(trend) == WINDOWS;
    if (rise <= 2 * course.deepest_fall || (turns_over && !steady && rise <= drift(trend)))
        return false;
    return late_pace > 0 && late_pace >= leniency->least_pace * pace(trend, SETTLED, LATE) &&
           course.last_wait <= allowed_wait;
}

static double growth_rate(const struct trend *trend)
{
    unsigned from = SETTLED;
    while (from < LATE && bytes_after(trend, from + 1) == 0 && !trend->samples)
        from++;
    return fmax(pace(trend, from, WINDOWS), 0) ?: pace(trend, LATE, WINDOWS);
}

struct judgement trend_judge(const struct trend *trend)
{
    bool many = trend->samples || trend->blocks >= MIN_CACHE_BLOCKS;
    bool turns_over = many && trend->old_bytes > MIN_TURNOVER * bytes_after(trend, WINDOWS);
    bool rose_often = count_rises(trend) >= MIN_RISES;
    if (rose_often && keeps_growing(trend, turns_over))
        return (struct judgement){VERDICT_GROWING, growth_rate(trend), turns_over};
    bool kept = !turns_over && trend->allocations < 2 * trend->blocks;
    return (struct judgement){!rose_often && kept ? VERDICT_ONE_OFF : VERDICT_LEVELLED_OFF, 0,
                              turns_over};
}
