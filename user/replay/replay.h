/*
 * The ledgers, fed record by record from any source that keeps the rules of session/record.h.
 * Memory follows live blocks and distinct stacks, never the number of events.
 * Everything here is for others to read only.
 */
#pragma once

#include "base/cleanup.h"
#include "replay/block_table.h"
#include "replay/catalog.h"
#include "session/steps.h"

/* Only what is allocated from `from` to `to`, both included, is counted. */
struct window {
    uint64_t from, to;
};

#define WHOLE_SESSION ((struct window){0, UINT64_MAX})

struct amount {
    uint64_t count, bytes;
};

static inline void amount_add(struct amount *sum, struct amount part)
{
    sum->count += part.count;
    sum->bytes += part.bytes;
}

/* Exact figures: sampled blocks are in none of them. */
struct figures {
    struct amount allocated, live;
    uint64_t releases, failures, allocation_time, peak_bytes;
};

/*
 * The totals that users are shown: blocks under the threshold count as what their samples stand
 * for. Outside the heap layer they equal the exact figures.
 */
struct usage {
    uint64_t live_bytes, peak_bytes, allocated_bytes;
    double live_blocks, allocated_blocks;
    double live_variance, peak_variance; /* that sampling gives the bytes */
    uint64_t widest_interval; /* at which small blocks were sampled; 0 if all were taken */
};

static inline bool usage_is_estimated(const struct usage *usage)
{
    return usage->widest_interval;
}

/* For the replay alone. Returns whether it is a new one. */
static inline bool usage_note_peak(struct usage *usage, uint64_t bytes, double variance)
{
    if (bytes <= usage->peak_bytes)
        return false;
    usage->peak_bytes = bytes;
    usage->peak_variance = variance;
    return true;
}

/* How far the true bytes may lie from an estimate with that variance: three standard errors. */
uint64_t usage_margin(const struct usage *usage, double variance);

/* One layer and device over all processes, with shared memory counted once. */
struct total {
    enum layer layer;
    const char *device;
    struct figures figures;
    struct usage usage;
    /* Live in the processes that have not ended: exact blocks, and what samples stand for. */
    uint64_t running_bytes, running_small_bytes;
    double running_variance;
    struct coverage *live_shared, *running_shared;
};

struct ledger {
    uint32_t id, image;
    enum layer layer;
    const char *device;
    struct figures figures;
    struct usage usage;
    uint64_t estimated_bytes;    /* what the live sampled blocks stand for */
    uint64_t heap_backing_bytes; /* the live mappings that hold the heap */
    uint64_t reserved_bytes;     /* what a pool has taken for itself */
    uint64_t level_bytes;        /* of exact blocks that only a checkpoint's levels stand for */
    struct total *total;
    struct ledger *next_of_image;
    bool closed;
    /* Live blocks while the image runs: `ranges` in the mapping layer, else `blocks`.
     * The value of a range begins with a struct block. */
    struct block_table *blocks;
    struct range_map *ranges;
};

/* The blocks of one ledger that have the same stack and flags. */
struct site {
    uint32_t ledger, stack;
    uint16_t flags;       /* enum block_flag */
    uint16_t batch_place; /* for the replay alone */
    float sample_bytes; /* the most that one of its samples stood for; 0 if each only for itself */
    /* If sampled, these count the samples and the bytes that they stand for. */
    struct amount allocated, live;
    /* The blocks that the live samples stand for, and that all of them did. */
    double estimated_blocks, estimated_allocations;
};

enum change_cause {
    CHANGE_ALLOCATED,
    CHANGE_RELEASED,
    CHANGE_MISSED,    /* its address was allocated again, so its release was lost */
    CHANGE_DISCARDED, /* by exec */
};

/* A change to what is live, told after the ledger and the site have been updated. */
struct change {
    enum change_cause cause;
    uint64_t time, address;
    uint64_t bytes; /* by weight; less than the block's when part of a mapping goes */
    const struct block *block;
    const struct ledger *ledger;
    const struct site *site;
    struct amount site_before; /* what was live there */
    bool new_peak;             /* the ledger's usage has never been so high */
    bool is_shared;            /* a mapping of shared memory */
};

struct replay;
struct batch_observer;

/*
 * Any function may be NULL. They see only what happens in the window. For a heap snapshot and its
 * results, that goes by the snapshot's own time.
 */
struct observer {
    void (*changed)(void *state, const struct replay *replay, const struct change *change);
    /* Every record but allocations, releases and the parts of stacks, after it has been applied. */
    void (*record)(void *state, const struct replay *replay, const struct record *record);
    void *state;
    /* For each running image that was in `step`, before `record` is told of the mark. */
    void (*step_ended)(void *state, const struct replay *replay, uint32_t image, uint32_t step);
    const struct batch_observer *batches; /* a faster form of `changed`: see batch.h */
    /* `changed` is also told of a checkpoint's levels, as changes with no address. */
    bool takes_levels;
    bool ignores_window; /* for `record` and `step_ended` */
};

struct replay {
    struct catalog catalog;
    struct steps *steps;
    struct window window;
    uint64_t time;             /* of the latest record */
    uint32_t releasing_thread; /* of the release that `changed` is told of */
    uint32_t releasing_stack;  /* the same; 0 unless the replay is live */
    uint32_t summed_site;      /* of the RECORD_SITE_TOTALS that `record` is told of */
    bool ended;                /* RECORD_END was seen */
    bool is_running;           /* it is still being recorded, which counts as `ended` */
    GPtrArray *ledgers;        /* by id; entry 0 is NULL */
    GPtrArray *totals;
    GArray *sites; /* by id; entry 0 is blank */
    uint64_t unmatched_releases, missed_releases;
    uint64_t next_serial;

    struct window snapshot_window; /* for a heap snapshot's own time; at first `window` */
    bool snapshot_in_window;       /* the latest one's is */
    GArray *observers;
    GArray *change_observers[LAYER_COUNT]; /* those of them that have `changed` */
    GArray *first_ledgers;                 /* by image */
    GArray *latest_sites;                  /* by stack: saves most look-ups in `site_ids` */
    struct address_map *site_ids;
    struct address_map *levels; /* the latest struct level_record, by site */
    struct batch_space *batch_space;
};

struct replay *replay_new(struct window window);
void replay_free(struct replay *replay);
DEFINE_OWNED(replay, replay_free)

void replay_observe(struct replay *replay, struct observer observer);
/* Its `changed` is called only for `layers`, a mask: most events are the heap's. */
void replay_observe_layers(struct replay *replay, struct observer observer, unsigned layers);
void replay_feed(struct replay *replay, const struct record *record);

/* Whether no event is known to be missing. */
bool replay_is_complete(const struct replay *replay);
/* Whether no release may be missing, but for those after an early end. Peaks are then real. */
bool replay_saw_every_release(const struct replay *replay);
/* Whether blocks were counted from the start, so that the live ones are all there are. */
bool replay_saw_every_block(const struct replay *replay);
/* Where the window ends: for the session, and for one of its images. */
uint64_t replay_end(const struct replay *replay);
uint64_t replay_image_end(const struct replay *replay, uint32_t image);
/* An image's ledgers follow one another by `next_of_image`. NULL if it has none. */
const struct ledger *replay_first_ledger(const struct replay *replay, uint32_t image);

/* Its exact live bytes, less those of which a checkpoint has no blocks. */
static inline uint64_t ledger_listed_bytes(const struct ledger *ledger)
{
    return ledger->figures.live.bytes - ledger->level_bytes;
}

/* The live block at `address`, outside the mapping layer; or NULL. */
const struct block *ledger_block(const struct ledger *ledger, uint64_t address);

static inline const struct ledger *replay_ledger(const struct replay *replay, uint32_t id)
{
    return replay->ledgers->pdata[id];
}

/* NULL if it lies in no live block. */
static inline const struct block *replay_touched_block(const struct replay *replay,
                                                       const struct mem_access_record *mem_access)
{
    return mem_access->ledger
               ? ledger_block(replay_ledger(replay, mem_access->ledger), mem_access->block)
               : NULL;
}

static inline const struct site *replay_site(const struct replay *replay, uint32_t id)
{
    return &g_array_index(replay->sites, struct site, id);
}

/* Until then, a ledger's live bytes were true only at each of its RECORD_TOTALS. */
static inline bool replay_is_in_checkpoint(const struct replay *replay)
{
    return replay->time < replay->catalog.checkpoint.end_time;
}

/* The ledger of which `record` ends a checkpoint's moment; or NULL. */
static inline const struct ledger *replay_settled_ledger(const struct replay *replay,
                                                         const struct record *record)
{
    return record->kind == RECORD_TOTALS ? replay_ledger(replay, record->totals.ledger) : NULL;
}

/* The step that the image is in now. */
static inline uint32_t replay_step(const struct replay *replay, uint32_t image)
{
    return steps_current(replay->steps, image);
}

static inline bool site_is_sampled(const struct site *site)
{
    return site->flags & BLOCK_SAMPLED;
}

/* The blocks and bytes that a site's live blocks stand for, whether sampled or not. */
struct amount site_live_estimate(const struct site *site);
/* The same for all that it allocated. */
struct amount site_allocated_estimate(const struct site *site);

/* Its blocks are under the threshold, in a ledger that did not take all of those. */
static inline bool site_is_estimated(const struct replay *replay, const struct site *site)
{
    return site_is_sampled(site) && usage_is_estimated(&replay_ledger(replay, site->ledger)->usage);
}

/* State kept by id: an array of zeroed elements that grows to whichever is asked for. */
#define SLOTS_NEW(type) g_array_new(FALSE, TRUE, sizeof(type))
#define SLOT(array, type, id) (&g_array_index(slots_reaching(array, id), type, id))

static inline GArray *slots_reaching(GArray *array, uint32_t id)
{
    return id < array->len ? array : g_array_set_size(array, id + 1);
}
