/* The part of a session between two marks. */
#pragma once

#include "base/error.h"
#include "replay/replay.h"

/* Many records share a mark's microsecond, so the marks' own places are kept too. */
struct mark_window {
    struct window times;
    uint64_t first_record, last_record; /* counted from 0 */
};

#define WINDOW_OF_TIMES(window) ((struct mark_window){window, 0, UINT64_MAX})

/* A record that is outside the window by its place alone gets a time just outside it. */
static inline uint64_t mark_window_time(const struct mark_window *window, uint64_t time,
                                        uint64_t place)
{
    if (place < window->first_record && time == window->times.from && time)
        return time - 1;
    return time + (place > window->last_record && time == window->times.to);
}

/*
 * Moves the start of `window` to the first mark or start of a range whose text is `from`, and its
 * end to the next mark or end of a range whose text is `to`. Either text may be NULL. The name
 * that the program gave to a snapshot counts as a mark.
 */
bool mark_window_find(struct mark_window *window, const char *session, const char *from,
                      const char *to, GError **error);
