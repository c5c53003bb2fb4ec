/*
 * The finding on when a leak will reach its cgroup's limit. It needs both a leak and a steady rise
 * of the cgroup's use, so that neither a start-up nor another process's growth gets one.
 */
#include <math.h>

#include "analyzers/core/describe.h"
#include "analyzers/usage/memory_limits.h"
#include "session/layers.h"

#define HOUR 3600.0
#define DAY (24 * HOUR)
#define MAX_FORECAST (30 * DAY)
#define MIN_WINDOWS 6

/* The lowest point from that window on, which temporary memory leaves alone. */
static struct series_point floor_from(const struct series *series, unsigned first)
{
    struct series_point least = series_window(series, first)->least;
    for (unsigned i = first; i < series_length(series); i++)
        if (series_window(series, i)->least.bytes < least.bytes)
            least = series_window(series, i)->least;
    return least;
}

static double slope(struct series_point from, struct series_point to)
{
    return to.time > from.time ? (double)excess(to.bytes, from.bytes) * NS_PER_SECOND /
                                     (double)(to.time - from.time)
                               : 0;
}

/* In bytes a second, over the last two thirds; 0 unless it rose in both. */
static double steady_rate(const struct series *used)
{
    unsigned count = series_length(used);
    if (count < MIN_WINDOWS)
        return 0;
    struct series_point first = floor_from(used, count / 3),
                        middle = floor_from(used, count * 2 / 3),
                        last = floor_from(used, count - 1);
    double rate = slope(first, last);
    return fmin(slope(first, middle), slope(middle, last)) >= rate / 4 ? rate : 0;
}

static const char *describe_wait(struct analysis *analysis, double seconds)
{
    if (seconds < 1.5)
        return "a second";
    return seconds < 120        ? analysis_printf(analysis, "%.0f seconds", seconds)
           : seconds < 2 * HOUR ? analysis_printf(analysis, "%.0f minutes", seconds / 60)
           : seconds < 2 * DAY  ? analysis_printf(analysis, "%.0f hours", seconds / HOUR)
                                : analysis_printf(analysis, "%.0f days", seconds / DAY);
}

struct forecast {
    uint32_t image; /* or 0 */
    double rate, seconds;
    uint64_t room;
};

static struct forecast forecast_leak(const struct analysis *analysis, const struct finding *leak)
{
    if (!finding_claims_leak(leak->kind) || !leak->bytes_per_second || !leak->ledger ||
        !g_str_equal(leak->ledger->device, HOST_DEVICE))
        return (struct forecast){0};
    const struct limit_history *history = limit_history(analysis, leak->ledger->image);
    const struct process_memory_record *last = &history->last.memory;
    double rate = steady_rate(&history->used);
    uint64_t room = excess(last->limit, last->cgroup_used);
    if (history->verdict || rate <= 0 || (double)room > rate * MAX_FORECAST)
        return (struct forecast){0};
    return (struct forecast){leak->ledger->image, rate, (double)room / rate, room};
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    struct forecast soonest = {0};
    for (guint i = 0; i < analysis->findings->len; i++) {
        struct forecast forecast = forecast_leak(analysis, FINDING_AT(analysis->findings, i));
        if (!forecast.image)
            continue;
        limit_history(analysis, forecast.image)->seconds_to_limit =
            MAX(round_bytes(forecast.seconds), 1);
        if (!soonest.image || forecast.seconds < soonest.seconds)
            soonest = forecast;
    }
    if (!soonest.image)
        return;
    const struct limit_history *history = limit_history(analysis, soonest.image);
    const struct process_memory_record *last = &history->last.memory;
    bool runs_on = !history->end.id || history->end.end_reason == IMAGE_LEFT;
    struct finding finding = {FINDING_NEARS_LIMIT, .image = soonest.image, .bytes = soonest.room,
                              .bytes_per_second = round_bytes(soonest.rate)};
    findings_add(analysis->findings, finding,
                 "At +%s/s, the cgroup of %s %s its limit of %s in about %s more. It uses %s.",
                 SIZE_TEXT(finding.bytes_per_second),
                 catalog_image(&analysis->replay->catalog, soonest.image)->name,
                 runs_on ? "will reach" : "would have reached",
                 describe_limit(analysis, last->limit, last->limit_swap),
                 describe_wait(analysis, soonest.seconds), SIZE_TEXT(last->cgroup_used));
}

const struct analyzer limit_forecast_analyzer = {.finish = finish};
