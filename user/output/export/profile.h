/* The stacks of one layer and device with their measures, for the formats that add stacks up. */
#pragma once

#include "output/export/export.h"
#include "replay/call_stacks.h"
#include "session/reader.h"

struct profile {
    const struct choice *choice;
    struct replay *replay;
    const struct ledger *main_ledger; /* with `sums_processes`, the largest of those summed */
    struct session_reader *reader;    /* of profile_load(), rewound for a second pass */
    char *title;
    GPtrArray *caveats;
    bool is_of_running;

    struct call_stacks *stacks;
    struct peaks *at_peak;
    GArray *frames;
    GHashTable *converted_frames;
};

/* Reads the session, and logs what was chosen. `observer` may be NULL. */
struct profile *profile_load(const struct export_request *request, const struct observer *observer,
                             GError **error);
/*
 * Of the chosen processes that have not ended; NULL if there is none. It borrows all three, and the
 * replay must stand still. `at_peak` is of PEAK_TOTAL.
 */
struct profile *profile_of_running(struct replay *replay, struct peaks *at_peak,
                                   const struct choice *choice);
void profile_free(struct profile *profile);
DEFINE_OWNED(profile, profile_free)

/* False if the site is no part of the profile. */
bool profile_measure(const struct profile *profile, uint32_t site, uint64_t values[MEASURE_COUNT]);
/* Logs the total of the chosen measure. */
void profile_log_measure(const struct profile *profile);

/* Is called once for each distinct frame. NULL leaves the frame out. */
typedef const void *frame_converter(void *context, const struct printed_frame *frame);

/* Fills `converted` from the innermost frame outward. A profile takes only one converter. */
void profile_stack(struct profile *profile, uint32_t site, frame_converter *convert, void *context,
                   GPtrArray *converted);
