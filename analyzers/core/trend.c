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
    double min_pace;  /* late, as a share of the earlier pace */
    double max_stall; /* at the end, as a share of the whole time */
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

void course_add(struct course *course, struct level level)
{
    course->deepest_fall = fmax(course->deepest_fall, course->last.bytes - level.bytes);
    if (level.bytes > course->last.bytes) {
        if (course->rises++) {
            course->longest_wait = fmax(course->longest_wait, level.time - course->last.time);
            course->largest_rise = fmax(course->largest_rise, level.bytes - course->last.bytes);
        } else {
            course->first = level;
        }
        course->before_last = course->last;
        course->last = level;
    }
    course->last_wait = level.time - course->last.time;
}

double chance_drift(double block_size, double replaced)
{
    return SIGMAS * block_size * sqrt(replaced);
}

static struct course follow(const struct trend *trend)
{
    unsigned point = point_of(trend, SETTLED);
    struct level settled = {time_of(trend, point), trend->bytes[point]};
    struct course course = {.last = settled};
    while (++point <= trend->ticks)
        course_add(&course, (struct level){time_of(trend, point), trend->bytes[point]});
    /* Start-up is left out already, so the wait for the first rise counts too. */
    if (course.rises && settled.bytes > 0)
        course.longest_wait = fmax(course.longest_wait, course.first.time - settled.time);
    return course;
}

/* How far the bytes can drift in half the time only because blocks are replaced by others. */
static double drift(const struct trend *trend)
{
    double end = bytes_after(trend, WINDOWS), block = end / trend->blocks;
    double compared = (bytes_after(trend, HALF) + end) / block;
    return chance_drift(block, fmin(compared, 2 * trend->old_blocks));
}

static bool keeps_growing(const struct trend *trend, bool turns_over)
{
    const struct leniency *leniency = turns_over ? &FOR_CACHE : &FOR_OTHERS;
    struct course course = follow(trend);
    double rise = bytes_after(trend, WINDOWS) - bytes_after(trend, HALF);
    double late_pace = pace(trend, LATE, WINDOWS);
    double allowed_wait = fmax(course_allowed_wait(&course), leniency->max_stall * trend->seconds);

    if (trend->samples == trend->blocks && trend->samples < MIN_SAMPLES)
        return false;
    /* Chance does not rise in every window without ever falling; reallocated buffers do. */
    bool steady = !trend->samples && course.deepest_fall == 0 && count_rises(trend) == WINDOWS;
    if (!course_exceeds_noise(&course, rise) || (turns_over && !steady && rise <= drift(trend)))
        return false;
    return late_pace > 0 && late_pace >= leniency->min_pace * pace(trend, SETTLED, LATE) &&
           course.last_wait <= allowed_wait;
}

static uint64_t growth_rate(const struct trend *trend)
{
    unsigned from = SETTLED;
    while (from < LATE && bytes_after(trend, from + 1) == 0 && !trend->samples)
        from++;
    double rate = fmax(pace(trend, from, WINDOWS), 0) ?: pace(trend, LATE, WINDOWS);
    return (uint64_t)MIN(rate + 0.5, 1e18);
}

struct judgement trend_judge(const struct trend *trend)
{
    bool many = trend->samples || trend->blocks >= MIN_CACHE_BLOCKS;
    bool turns_over = many && trend->old_bytes > MIN_TURNOVER * bytes_after(trend, WINDOWS);
    bool rose_often = count_rises(trend) >= MIN_RISES;
    if (rose_often && keeps_growing(trend, turns_over))
        return (struct judgement){VERDICT_GROWING, growth_rate(trend), bytes_after(trend, WINDOWS),
                                  bytes_after(trend, WINDOWS), turns_over};
    bool kept = !turns_over && trend->allocations < 2 * trend->blocks;
    return (struct judgement){!rose_often && kept ? VERDICT_ONE_OFF : VERDICT_LEVELLED_OFF,
                              .turns_over = turns_over};
}
