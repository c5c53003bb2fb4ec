/* The failed request that most likely ended the program. Its finding has TOPIC_FAILURE. */
#pragma once

#include <stdint.h>

enum failure_role {
    ROLE_REQUEST,
    ROLE_LARGEST, /* of the blocks that were live then */
    ROLE_NEWEST,
    ROLE_COUNT,
};

extern const char *const FAILURE_ROLE_NAMES[ROLE_COUNT];

struct last_failure {
    const char *headline;
    uint64_t bytes[ROLE_COUNT];
    const char *places[ROLE_COUNT]; /* in one line; NULL if there is no such block */
};
