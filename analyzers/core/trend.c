/*
 * The rule looks at the floor of the live bytes: at each point, the least that is held from then
 * on. Temporary blocks leave the floor alone, and whatever is kept raises it.
 */
#include "analyzers/core/trend.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

/* A rise counts once it adds this share to what is held in the end. */
#define MIN_RISE 0.02
#define MIN_SAMPLES_TO_GROW 5
#define MIN_SAMPLES_TO_LEVEL_OFF 20
#define MIN_TURNOVER 0.02
#define SIGMAS 3

/* Shares of the span. Before SETTLED it may warm up; the pace after HALF is held against that. */
#define SETTLED 0.1
#define HALF 0.5
#define LATE 0.9

/* Growth is more than a program's last phase: it lasts for half of its work, or for long. */
#define MIN_SHARE_OF_WORK 0.5
#define LONG_SECONDS 10
/* Being descheduled or stopped by the tracer can last this long, so a shorter span has no shape. */
#define JITTER_SECONDS 0.1
/* What is built and released within this time is the data of a short job. */
#define MIN_CLEANED_SECONDS 1
/* A buffer that has just doubled is half empty, and the kernel's counts are rough. */
#define MIN_RESIDENT_SHARE 0.25

const char *const VERDICT_NAMES[] = {
    [VERDICT_GROWING] = "growing",       [VERDICT_LEVELLED_OFF] = "levelled off",
    [VERDICT_ONE_OFF] = "one-off",       [VERDICT_TOO_FEW_SAMPLES] = "too few samples",
    [VERDICT_NOT_RESIDENT] = "RSS flat", [VERDICT_RELEASED] = "released",
};

/* A cache fills like a leak at first, so it must hold its pace better. */
struct leniency {
    double min_pace;  /* late, as a share of the earlier pace */
    double max_stall; /* at the end, as a share of the span */
};

static const struct leniency FOR_CACHE = {0.7, 0.08}, FOR_OTHERS = {0.3, 0.15};

/* The points that are judged: from the last before the first rise, to the final clean-up. */
struct span {
    const struct trend *trend;
    const double *floor;
    unsigned from, to;
    double seconds;
    bool turns_over;
    struct course course;        /* of the floor */
    unsigned after_longest_wait; /* the last point before the rise that ended it; or 0 */
};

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

static double time_of(const struct trend_context *context, unsigned point)
{
    return point < context->end ? point * context->tick_seconds : context->seconds;
}

static unsigned point_at(const struct span *span, double share)
{
    return span->from + (unsigned)lround(share * (span->to - span->from));
}

static double rise(const struct span *span, const double *values, double from, double to)
{
    return values[point_at(span, to)] - values[point_at(span, from)];
}

static double pace(const struct span *span, double from, double to)
{
    const struct trend_context *context = span->trend->context;
    double seconds = time_of(context, point_at(span, to)) - time_of(context, point_at(span, from));
    return seconds > 0 ? rise(span, span->floor, from, to) / seconds : 0;
}

static void find_floor(const double *values, unsigned last, double *floor)
{
    floor[last] = values[last];
    for (unsigned point = last; point-- > 0;)
        floor[point] = MIN(values[point], floor[point + 1]);
}

/* Where the sites held most during the clean-up, as near as can be to where the ledger did. */
static unsigned last_point(const struct trend *trend)
{
    const struct trend_context *context = trend->context;
    unsigned first = context->quiet, last = first;
    for (unsigned point = first; point <= context->end; point++) {
        if (trend->bytes[point] > trend->bytes[first])
            first = point;
        if (trend->bytes[point] == trend->bytes[first])
            last = point;
    }
    return CLAMP(context->top, first, last);
}

static struct span make_span(const struct trend *trend, const double *floor, unsigned from,
                             unsigned to)
{
    const struct trend_context *context = trend->context;
    struct span span = {trend,
                        floor,
                        from,
                        to,
                        time_of(context, to) - time_of(context, from),
                        .course.last = {time_of(context, from), floor[from]}};
    span.turns_over = rise(&span, trend->evicted, HALF, 1) > MIN_TURNOVER * floor[to];
    double least = MIN_RISE * (floor[to] - floor[point_at(&span, SETTLED)]);
    for (unsigned point = from + 1; point <= to; point++) {
        double held = span.course.last.bytes, longest = span.course.longest_wait;
        course_add(&span.course,
                   (struct level){time_of(context, point),
                                  floor[point] - held >= least ? floor[point] : held});
        if (span.course.longest_wait > longest)
            span.after_longest_wait = point - 1;
    }
    return span;
}

static int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* How far the bytes usually rise above their floor. */
static double fluctuation(const struct span *span)
{
    tick_values excess;
    unsigned count = 0;
    for (unsigned point = point_at(span, SETTLED); point <= span->to; point++)
        excess[count++] = span->trend->bytes[point] - span->floor[point];
    qsort(excess, count, sizeof *excess, compare_doubles);
    return excess[count * 9 / 10];
}

static bool rises_in_every_tenth(const struct span *span)
{
    for (int tenth = 0; tenth < 10; tenth++)
        if (rise(span, span->floor, tenth / 10.0, (tenth + 1) / 10.0) <= 0)
            return false;
    return true;
}

static bool exceeds_noise(const struct span *span)
{
    const struct trend *trend = span->trend;
    double late = rise(span, span->floor, HALF, 1);
    if (!span->turns_over)
        return late > 2 * fluctuation(span) ||
               (rises_in_every_tenth(span) &&
                pace(span, SETTLED, HALF) > pace(span, HALF, LATE) / 2);
    double block = fmax(trend->volume / trend->allocations, trend->sample_bytes);
    double replaced = fmin(rise(span, trend->evicted, HALF, 1), span->floor[span->to]) / block;
    return late > 2 * fluctuation(span) && late > chance_drift(block, 2 * replaced);
}

/* The process's own rise per second between two times. */
static double resident_pace(const struct span *span, double from, double to)
{
    const struct trend_context *context = span->trend->context;
    unsigned first = MIN((unsigned)(from / context->tick_seconds), span->to);
    unsigned last = MIN((unsigned)(to / context->tick_seconds), span->to);
    return last > first ? (context->resident[last] - context->resident[first]) / (to - from) : 0;
}

/*
 * A buffer that doubles when it is full waits twice as long each time. If RSS showed it filling
 * before it last doubled, RSS must show that now too.
 */
static bool buffer_is_filling(const struct span *span)
{
    const struct course *course = &span->course;
    double gap = course->last.time - course->before_last.time,
           end = course->last.time + course->last_wait;
    if (course->last_wait > 2.5 * gap)
        return false;
    if (!span->trend->context->has_resident)
        return true;
    double expected = MIN_RESIDENT_SHARE * course->last.bytes / 4 / gap;
    double before =
        resident_pace(span, course->last.time - 0.8 * gap, course->last.time - 0.2 * gap);
    return before < expected ||
           resident_pace(span, end - FOR_OTHERS.max_stall * span->seconds, end) >= expected;
}

static bool is_still_rising(const struct span *span)
{
    const struct course *course = &span->course;
    const struct leniency *leniency = span->turns_over ? &FOR_CACHE : &FOR_OTHERS;
    if (course->last_wait <= fmax(leniency->max_stall * span->seconds, JITTER_SECONDS))
        return true;
    bool doubles = span->trend->replaced >= course->last.bytes / 4 &&
                   course->last.bytes >= 1.4 * course->before_last.bytes &&
                   course->last.time - course->before_last.time >= course->longest_wait;
    return doubles ? buffer_is_filling(span) : course->last_wait <= course_allowed_wait(course);
}

static bool holds_its_pace(const struct span *span)
{
    const struct leniency *leniency = span->turns_over ? &FOR_CACHE : &FOR_OTHERS;
    double early = pace(span, SETTLED, HALF), late = pace(span, HALF, 1);
    return span->seconds < 3 * JITTER_SECONDS || (early > 0 && late >= leniency->min_pace * early);
}

/* The ticks before the span count only if the program was busy in them. */
static bool lasts_long_enough(const struct span *span)
{
    const struct trend_context *context = span->trend->context;
    double ticks = span->to - span->from, earlier = 0;
    double busy = rise(span, context->allocated, 0, 1) / ticks / 100;
    for (unsigned point = context->start_up_end; point < span->from; point++)
        earlier += context->allocated[point + 1] - context->allocated[point] > busy;
    return span->seconds >= LONG_SECONDS ||
           (ticks >= MIN_SHARE_OF_WORK * (earlier + ticks) && ticks >= span->to / 20.0);
}

static bool keeps_growing(const struct span *span)
{
    return span->course.rises >= TREND_MIN_RISES && holds_its_pace(span) && is_still_rising(span) &&
           lasts_long_enough(span) && exceeds_noise(span);
}

static bool grew_until_idle(const struct span *span)
{
    const double *allocated = span->trend->context->allocated;
    unsigned busy = span->to;
    while (busy > span->from &&
           allocated[span->to] - allocated[busy - 1] < rise(span, allocated, 0, 1) / 100)
        busy--;
    struct span work = make_span(span->trend, span->floor, span->from, busy);
    return busy < span->to && work.seconds >= MIN_CLEANED_SECONDS && keeps_growing(&work);
}

static bool process_grows_too(const struct span *span)
{
    const struct trend *trend = span->trend;
    if (!trend->context->needs_resident || !trend->context->has_resident ||
        span->seconds < 5 * JITTER_SECONDS)
        return true;
    tick_values floor;
    find_floor(trend->context->resident, span->to, floor);
    double share = MIN_RESIDENT_SHARE * trend->touched_share;
    return rise(span, floor, HALF, 1) > share * rise(span, span->floor, HALF, 1) &&
           rise(span, floor, SETTLED, LATE) > share * rise(span, span->floor, SETTLED, LATE);
}

static enum verdict judge_level(const struct span *span)
{
    const struct trend *trend = span->trend;
    double held = span->floor[span->to];
    const struct course *course = &span->course;
    bool rises_rarely = course->rises > 1 && course->rises < TREND_MIN_RISES && !span->turns_over &&
                        course->last.time - course->first.time > span->seconds / 3 &&
                        course->last.bytes - course->before_last.bytes >= held / 5 &&
                        course->last_wait > 0 && lasts_long_enough(span) && is_still_rising(span);
    if (held < MIN_SAMPLES_TO_LEVEL_OFF * trend->sample_bytes || rises_rarely)
        return process_grows_too(span) ? VERDICT_TOO_FEW_SAMPLES : VERDICT_NOT_RESIDENT;
    double building = course->last.time - course->first.time;
    bool is_brief = building <= time_of(trend->context, span->to) / 10;
    return is_brief && !span->turns_over && trend->allocations < 2 * trend->blocks
               ? VERDICT_ONE_OFF
               : VERDICT_LEVELLED_OFF;
}

/* From one rise to another, so that it does not depend on where between two rises the span ends. */
static double growth_rate(const struct span *span)
{
    const double *floor = span->floor;
    unsigned first = MAX(point_at(span, SETTLED), 1), last = span->to;
    while (first < last && floor[first] == floor[first - 1])
        first++;
    while (first < last && floor[last] == floor[last - 1])
        last--;
    double seconds = time_of(span->trend->context, last) - time_of(span->trend->context, first);
    return seconds > span->seconds / 4 ? (floor[last] - floor[first]) / seconds : pace(span, 0, 1);
}

static uint64_t whole(double number)
{
    return (uint64_t)CLAMP(number + 0.5, 0, 1e18);
}

struct judgement trend_judge(const struct trend *trend)
{
    tick_values floor;
    unsigned from = 0, to = last_point(trend);
    find_floor(trend->bytes, to, floor);
    if (floor[to] <= 0)
        return (struct judgement){.verdict = VERDICT_RELEASED};
    while (from + 1 < to && floor[from + 1] <= 0)
        from++;

    struct span whole_span = make_span(trend, floor, from, to), span = whole_span;
    bool grows = keeps_growing(&span);
    /* What was set up at the start may begin to grow only later. */
    if (!grows && span.after_longest_wait) {
        span = make_span(trend, floor, span.after_longest_wait, to);
        grows = keeps_growing(&span);
    }
    struct judgement judgement = {
        .bytes = whole(floor[to]),
        .is_cleaned =
            trend->bytes[trend->context->end]<floor[to] / 2, .turns_over = span.turns_over,
                                              .has_buffer = trend->replaced> 0};
    double rate = growth_rate(&span);
    double gain = fmin(floor[to] - floor[span.from], 1.25 * rate * span.seconds);
    if (!grows || (judgement.is_cleaned && span.seconds < MIN_CLEANED_SECONDS))
        judgement.verdict = judge_level(&whole_span);
    else if (gain < MIN_SAMPLES_TO_GROW * trend->sample_bytes)
        judgement.verdict = VERDICT_TOO_FEW_SAMPLES;
    else if (!process_grows_too(&span))
        judgement.verdict = VERDICT_NOT_RESIDENT;
    else
        judgement.verdict = VERDICT_GROWING;
    judgement.grew_until_idle =
        judgement.verdict == VERDICT_LEVELLED_OFF && grew_until_idle(&whole_span);
    if (judgement.verdict == VERDICT_GROWING) {
        judgement.gain = whole(gain);
        judgement.bytes_per_second = whole(rate);
        judgement.seconds = span.seconds;
    }
    return judgement;
}
