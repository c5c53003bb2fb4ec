#include "analyzers/leaks/step_trend.h"

#include <glib.h>
#include <math.h>

#include "analyzers/core/trend.h"

#define MIN_RISES (STEP_TREND_MIN_ENDS - 1)
/* A buffer that is replaced by larger ones: less is a list of numbers, or batches of any size. */
#define MIN_BUFFER_RISES 5
#define MIN_BUFFER_RATE 256
/* Beyond those of the first and the largest rise: a new epoch, say, brings a burst of them. */
#define MIN_STEADY_SAMPLES 6
/* Chance leaves out this many samples in a row less than once in a hundred times. */
#define MAX_MISSED_SAMPLES 5
#define MIN_LATE_SHARE 0.2

static unsigned span_count(const struct step_trend *trend)
{
    return trend->ends ? ((trend->ends - 1) >> trend->shift) + 1 : 0;
}

static void double_spans(struct step_trend *trend)
{
    for (size_t span = 0; span < STEP_TREND_SPANS; span++)
        trend->highs[span] = span < STEP_TREND_SPANS / 2
                                 ? MAX(trend->highs[2 * span], trend->highs[2 * span + 1])
                                 : 0;
    trend->shift++;
}

void step_trend_extend(struct step_trend *trend, uint32_t ends, struct holding holding)
{
    if (ends <= trend->ends)
        return;
    while ((ends - 1) >> trend->shift >= STEP_TREND_SPANS)
        double_spans(trend);
    for (unsigned span = trend->ends >> trend->shift; span <= (ends - 1) >> trend->shift; span++)
        trend->highs[span] = MAX(trend->highs[span], holding.bytes);
    trend->ends = ends;
    trend->last = holding;
}

void step_trend_add(struct step_trend *sum, const struct step_trend *part)
{
    for (unsigned span = 0; span < STEP_TREND_SPANS; span++)
        sum->highs[span] += part->highs[span];
    sum->ends = part->ends;
    sum->shift = part->shift;
    sum->last.bytes += part->last.bytes;
    sum->last.blocks += part->last.blocks;
    sum->last.released += part->last.released;
}

static struct level span_end(const struct step_trend *trend, unsigned span)
{
    return (struct level){(double)MIN((uint64_t)(span + 1) << trend->shift, trend->ends),
                          (double)trend->highs[span]};
}

/* The new highs after the first span. */
static struct course follow(const struct step_trend *trend)
{
    struct course course = {.last = span_end(trend, 0)};
    for (unsigned span = 1; span < span_count(trend); span++)
        course_add(&course, span_end(trend, span));
    return course;
}

/* The first rise is not counted, as it often includes what is set up once. */
static double gain(const struct course *course)
{
    return course->last.bytes - course->first.bytes;
}

/* The part of the gain that came in the later half of the steps since the first rise. */
static double late_gain(const struct step_trend *trend, const struct course *course)
{
    double high = 0, middle = (course->first.time + trend->ends) / 2;
    for (unsigned span = 0; span < span_count(trend) && span_end(trend, span).time <= middle;
         span++)
        high = fmax(high, span_end(trend, span).bytes);
    return course->last.bytes - high;
}

/* Neither a warm-up with one late rise, nor the chance highs of something that fluctuates. */
static bool keeps_rising(const struct course *course)
{
    double steps = course->last.time - course->first.time;
    return course->rises >= MIN_RISES && course_exceeds_noise(course, gain(course)) &&
           course->before_last.time >= course->first.time + steps / 3;
}

static uint64_t whole_rate(double bytes, double steps)
{
    return (uint64_t)CLAMP(bytes / steps + 0.5, 1, 1e18);
}

uint64_t step_trend_exact_growth(const struct step_trend *trend)
{
    struct course course = follow(trend);
    if (!keeps_rising(&course))
        return 0;
    double steps = course.last.time - course.first.time;
    /* A leak of every tenth step may be between two of them. */
    if (course.last_wait > fmin(course_allowed_wait(&course), 3 * steps / (course.rises - 1)))
        return 0;
    uint64_t rate = whole_rate(gain(&course), steps);
    bool piles_up = trend->last.blocks >= course.rises;
    return piles_up || (course.rises >= MIN_BUFFER_RISES && rate >= MIN_BUFFER_RATE) ? rate : 0;
}

uint64_t step_trend_sampled_growth(const struct step_trend *trend, struct least_growth least)
{
    struct course course = follow(trend);
    if (!trend->last.blocks || !keeps_rising(&course))
        return 0;
    double sample =
        fmax((double)trend->last.bytes / (double)trend->last.blocks, trend->sample_bytes);
    if (gain(&course) - course.largest_rise < fmax(MIN_STEADY_SAMPLES * sample, (double)least.gain))
        return 0;
    double pace = gain(&course) / (course.last.time - course.first.time);
    double drift = chance_drift(sample, (double)MIN(trend->last.released, 2 * trend->last.blocks));
    bool has_stopped = course.last_wait > course_allowed_wait(&course) &&
                       pace * course.last_wait > MAX_MISSED_SAMPLES * sample;
    if (has_stopped || late_gain(trend, &course) <= fmax(drift, MIN_LATE_SHARE * gain(&course)))
        return 0;
    uint64_t rate = whole_rate(gain(&course), trend->ends - course.first.time);
    return rate >= least.rate ? rate : 0;
}

uint64_t step_trend_share_of_growth(const struct step_trend *trend)
{
    struct course course = follow(trend);
    if (course.rises < 2 || trend->last.released || !late_gain(trend, &course))
        return 0;
    return whole_rate((double)trend->last.bytes, trend->ends - 1);
}
