/*
 * The part of capture.h that picks among the blocks under the threshold.
 *
 * Points fall on each thread's stream of small bytes, with gaps uniform from half to one and a half
 * intervals. That keeps them out of step with a loop, needs no logarithm in BPF, and makes the
 * total vary less than exponential gaps would. A sample weighs the interval at which it was taken.
 * A block of half an interval or more is always taken, at its own size.
 *
 * Unless the user fixes the interval, it follows a budget that a process's threads share. Each
 * sample adds to a debt, which time pays off at SAMPLE_REFILL_RATE. While the debt is within the
 * budget every block is taken. Beyond it the interval doubles with each SAMPLES_PER_DOUBLING, so it
 * settles where samples are taken as fast as they are paid for. This is decided here and not by the
 * collector, which may be a million calls behind.
 */
#pragma once

#define SAMPLES_PER_DOUBLING 4096
#define FIRST_INTERVAL_BITS 5
#define MAX_INTERVAL_BITS 30
/*
 * From this interval on, samples cost less. A peak is the highest of many estimates, so their noise
 * raises it: at full cost by 6 to 9% for a Python that churns through an 8 MB heap.
 */
#define WIDE_INTERVAL 4096
#define WIDE_DISCOUNT 4
/* The least, while events are about to be lost. */
#define CONGESTED_INTERVAL_BITS 16

CAPTURE_INLINE uint64_t interval_for_debt(struct host *host, uint64_t debt)
{
    uint64_t budget = host_settings(host)->sample_budget, bits = 0;
    if (debt >= budget)
        bits = FIRST_INTERVAL_BITS + (debt - budget) / SAMPLES_PER_DOUBLING;
    if (bits < CONGESTED_INTERVAL_BITS && host_is_congested(host))
        bits = CONGESTED_INTERVAL_BITS;
    return UINT64_C(1) << (bits < MAX_INTERVAL_BITS ? bits : MAX_INTERVAL_BITS);
}

CAPTURE_INLINE uint64_t budget_interval(struct host *host)
{
    volatile uint64_t *paid_at = host_budget_paid_at(host);
    uint64_t now = host_budget_time(host), end = *paid_at;
    /* A race here can only forgive some debt. */
    if (end < now)
        *paid_at = end = now;
    uint64_t debt = (end - now) / host_settings(host)->sample_cost;
    uint64_t interval = interval_for_debt(host, debt), present = host_thread(host)->sample_interval;
    if (interval >= present)
        return interval;
    /* With hysteresis: an interval that rose after each sample and fell before the next would
     * give too little weight to all of them. */
    interval = interval_for_debt(host, debt + SAMPLES_PER_DOUBLING / 2);
    return interval < present ? interval : present;
}

/* The next point stays the same share of an interval away. Drawing it anew would be biased. */
CAPTURE_INLINE void change_interval(struct host *host, uint64_t interval)
{
    struct capture_thread *thread = host_thread(host);
    uint64_t left = thread->bytes_to_sample, old = thread->sample_interval;
    if (left && old > 1 && interval > 1)
        left = 1 + ((left - 1) * interval + host_random(host) % interval) / old;
    else
        left = 0;
    thread->bytes_to_sample = (int64_t)left;
    thread->sample_interval = interval;
    host_set_certain_size(host, interval / 2);
}

CAPTURE_INLINE bool reaches_point(struct host *host, uint64_t interval, uint64_t size)
{
    struct capture_thread *thread = host_thread(host);
    if (!thread->bytes_to_sample)
        thread->bytes_to_sample = (int64_t)(1 + host_random(host) % interval);
    thread->bytes_to_sample -= (int64_t)size;
    if (thread->bytes_to_sample > 0)
        return false;
    thread->bytes_to_sample += (int64_t)(interval / 2 + host_random(host) % (interval + 1));
    return true;
}

/* If it takes the block, sets the bytes that this stands for. */
CAPTURE_INLINE bool take_sample(struct host *host, uint64_t size, uint64_t *weight)
{
    const struct capture_settings *settings = host_settings(host);
    uint64_t interval = settings->sample_budget ? budget_interval(host) : settings->sample_interval;
    if (!interval)
        return false;
    if (interval != host_thread(host)->sample_interval)
        change_interval(host, interval);
    bool is_certain = size >= interval / 2;
    if (!is_certain && !reaches_point(host, interval, size))
        return false;
    *weight = is_certain ? size : interval;
    uint32_t cost = settings->sample_cost / (interval < WIDE_INTERVAL ? 1 : WIDE_DISCOUNT);
    if (settings->sample_budget)
        __sync_fetch_and_add(host_budget_paid_at(host), cost);
    return true;
}
