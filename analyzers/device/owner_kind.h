/* Who named a block's owner. A label replaces one of the same or a later kind. */
#pragma once

enum owner_kind {
    BY_USER,
    BY_WEIGHT,
    BY_GRADIENT,
    BY_OPTIMIZER_STATE,
    BY_BUFFER,
    BY_ACTIVATION,
    BY_OPERATOR, /* the one that allocated a tensor that has no other owner */
    BY_LIBRARY,
    BY_OVERHEAD,
};

enum owner_kind owner_kind_of(const char *label);
