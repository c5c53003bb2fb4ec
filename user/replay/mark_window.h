/* The part of a session between two marks. */
#pragma once

#include "base/error.h"
#include "replay/replay.h"

/*
 * Many records share a mark's microsecond, so the marks' places among those are kept too. Places in
 * the whole session would not do, as its oldest records may go between two passes.
 */
struct mark_window {
    struct window times;
    uint64_t first_record, last_record; /* counted from 1 */
};

#define WINDOW_OF_TIMES(window) ((struct mark_window){window, 0, UINT64_MAX})

/* Of a record in a pass over a session. Starts zeroed. */
struct record_place {
    uint64_t time, number;
};

static inline void record_place_advance(struct record_place *place, uint64_t time)
{
    *place = (struct record_place){time, time == place->time ? place->number + 1 : 1};
}

/*
 * Advances `place` to a record of that time, and returns the time to replay it with. If it is
 * outside the window by its place alone, that is a time just outside.
 */
static inline uint64_t mark_window_time(const struct mark_window *window,
                                        struct record_place *place, uint64_t time)
{
    record_place_advance(place, time);
    if (time == window->times.from && place->number < window->first_record && time)
        return time - 1;
    return time + (time == window->times.to && place->number > window->last_record);
}

/*
 * Moves the start of `window` to the first mark or start of a range whose text is `from`, and its
 * end to the next mark or end of a range whose text is `to`. Either text may be NULL. The name
 * that the program gave to a snapshot counts as a mark.
 */
bool mark_window_find(struct mark_window *window, const char *session, const char *from,
                      const char *to, GError **error);

/* Fails if an end of the window lies among the events that `checkpoint` has taken the place of. */
bool window_check_kept(struct window window, const struct checkpoint_record *checkpoint,
                       GError **error);
/* For the end of an error about what was not found: nothing if all events are kept. Free it. */
char *window_describe_kept(uint64_t first_kept);
