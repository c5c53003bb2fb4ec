/* Which parts of the threads' stacks and thread-local storage can hold a live pointer. */
#pragma once

#include "snapshot/model/references.h"

/* Says what some memory is. Where two overlap, the one that starts first counts. */
struct claim {
    struct root root;
    bool is_dead;
};

/* Appends a struct claim for each part that is known, and to `roots` the threads' registers. */
void threads_claim(struct address_space *space, GArray *claims, GArray *roots);
