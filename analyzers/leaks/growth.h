/* The hidden "rank" column of GROWTH. */
#pragma once

enum growth_rank {
    GROWTH_LIKE_A_LEAK,
    GROWTH_MAYBE_A_CACHE,
    GROWTH_NONE,
};
