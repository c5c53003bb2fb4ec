/* The same bytes appear at several levels, so each level is a ledger of its own. */
#pragma once

/* Stored in sessions: never renumber. */
enum layer {
    LAYER_HEAP,
    LAYER_MAPPING,
    LAYER_POOL,
    LAYER_DEVICE,
    LAYER_DRIVER,
    LAYER_COUNT,
};

#define ALL_LAYERS ((1U << LAYER_COUNT) - 1)
