/* What each process's latest snapshot found no pointer to, less what is suppressed. */
#pragma once

#include "analyzers/snapshot/heap_snapshots.h"

struct loss {
    const struct heap_snapshot *snapshot;
    const struct held_record *held;
    /* The directly lost blocks that explain it: its own, unless it is lost with others. */
    const struct ledger *ledger; /* NULL if they were not recorded */
    uint32_t stack;
};

struct losses {
    GArray *all; /* struct loss, image by image; the uncertain ones too */
    /* Bytes that are certainly lost. Unrecorded ones count for the heap. */
    uint64_t *ledgers;
    /* The live bytes of a pool or device whose blocks the snapshot mostly lacks, as for handles. */
    uint64_t *unfollowed;
    uint64_t suppressed_bytes; /* by the user */
};

/* Takes the place of a ledger in the cells of a row. */
#define UNRECORDED_HEAP(snapshot) \
    ((struct ledger){.image = (snapshot)->head.image, .layer = LAYER_HEAP, .device = HOST_DEVICE})

#define LOSS_AT(losses, index) (&g_array_index((losses)->all, struct loss, index))

static inline bool loss_is_certain(const struct loss *loss)
{
    return loss->snapshot->head.certainty == LOSS_CERTAIN;
}

/* The one that its own blocks count for. It is NULL if their process has no heap ledger. */
const struct ledger *loss_own_ledger(const struct analysis *analysis, const struct loss *loss);
/* Whether it is what one of the system's own programs left to its exit, as many do on purpose. */
bool loss_is_at_system_exit(const struct analysis *analysis, const struct loss *loss);

/* Snapshots follow the pointers to blocks, and not those to mappings or a driver's objects. */
static inline bool layer_can_be_lost(enum layer layer)
{
    return layer != LAYER_MAPPING && layer != LAYER_DRIVER;
}

/* False if no snapshot can tell for that ledger. */
bool ledger_lost_bytes(const struct analysis *analysis, const struct ledger *ledger,
                       uint64_t *bytes);
