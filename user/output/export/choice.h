/* The part of a session that the user wants exported, and what to measure in it. */
#pragma once

#include "base/error.h"
#include "replay/replay.h"

#define EVERY_PROCESS "all"

/* The first four are in the order of Go's heap profile. */
enum measure {
    MEASURE_ALLOCATIONS,
    MEASURE_ALLOCATED,
    MEASURE_LIVE_COUNT,
    MEASURE_LIVE,
    MEASURE_PEAK_COUNT,
    MEASURE_PEAK,
    MEASURE_SMALL,
    MEASURE_COUNT,
};

struct measure_names {
    const char *option, *pprof_type, *pprof_unit, *meaning;
};

extern const struct measure_names MEASURES[MEASURE_COUNT];

/* As typed; NULL where the option was not given. */
struct choice_options {
    char *layer, *device, *pid, *process, *measure;
};

struct choice {
    unsigned layers;              /* a mask of 1 << layer */
    const char *device, *process; /* NULL for any */
    uint32_t pid;                 /* 0 for any */
    bool sums_processes;
    bool is_layer_fixed; /* by the format, so no other is offered */
    enum measure measure;
};

/* `choice` points into `options`. */
bool choice_parse(const struct choice_options *options, struct choice *choice, GError **error);
bool choice_has_image(const struct choice *choice, const struct image *image);
bool choice_has_ledger(const struct choice *choice, const struct replay *replay,
                       const struct ledger *ledger);
/* The main one among the chosen ledgers. If there is none, the error lists those there are. */
const struct ledger *choice_main_ledger(const struct choice *choice, const struct replay *replay,
                                        GError **error);

/* "heap of NAME (pid N)". Free it. */
char *ledger_full_title(const struct replay *replay, const struct ledger *ledger);
/* The full titles of the best few ledgers of `layers` but `except`, which may be NULL. Free it. */
char *ledgers_list(const struct replay *replay, unsigned layers, const struct ledger *except);
