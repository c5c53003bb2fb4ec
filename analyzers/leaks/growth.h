/* The rows of SECTION_GROWTH: `detail` is an enum verdict, and `rate` is in bytes a second. */
#pragma once

/* Their `rank`. */
enum growth_rank {
    GROWTH_LIKE_A_LEAK,
    GROWTH_MAYBE_A_CACHE,
    GROWTH_NONE,
};

/* By enum verdict. */
extern const char *const GROWTH_VERDICTS[];
