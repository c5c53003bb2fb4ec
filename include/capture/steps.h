/*
 * The part of capture.h that samples more finely once there are steps. It is decided here and not
 * by the collector, which may be dozens of short steps behind.
 */
#pragma once

/* A thread turns to the finer interval at the first call in which it takes the long way. */
CAPTURE_INLINE void refine_sampling(struct host *host)
{
    struct capture_thread *thread = host_thread(host);
    if (thread->samples_finely || !*host_has_steps(host) || !host_settings(host)->sample_interval)
        return;
    thread->samples_finely = true;
    thread->bytes_to_sample = 0;
}

CAPTURE_INLINE bool is_step_range(struct host *host, uint64_t text)
{
    union {
        char letters[16];
        uint64_t words[2];
    } wanted = {STEP_RANGE_TEXT}, got = {{0}};
    host_copy(host, got.letters, text, sizeof STEP_RANGE_TEXT);
    return got.words[0] == wanted.words[0] && got.words[1] == wanted.words[1];
}

CAPTURE_INLINE void notice_step(struct host *host, const struct probe_row *row,
                                const uint64_t *values)
{
    if (!(row->flags & PROBE_MAY_STEP) || *host_has_steps(host))
        return;
    uint32_t what = values[0];
    bool may_start = values[1] && (!what || what == ANNOUNCE_PUSH || what == ANNOUNCE_START);
    if (what == ANNOUNCE_STEP || (may_start && is_step_range(host, values[1])))
        *host_has_steps(host) = true;
    refine_sampling(host);
}
