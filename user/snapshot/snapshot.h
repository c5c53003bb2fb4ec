/*
 * Examines an address space: finds its blocks, follows the pointers between them, and says what is
 * lost, what holds the rest, and what is resident. It needs no ptrace, so any thread may run it.
 */
#pragma once

#include "session/record.h"
#include "snapshot/graph/paths.h"

struct snapshot_request {
    uint32_t image;
    enum snapshot_trigger trigger;
    uint64_t time;                    /* of the session */
    struct recorded_blocks *recorded; /* which is put in order; or NULL */
    uint64_t memory_limit;            /* how much more memtrace may take; 0 for no limit */
};

struct snapshot;

/* `space`, `files` and `recorded` must outlast it. It fails for want of memory, or with the code
 * ESRCH if `space` has gone meanwhile. */
struct snapshot *snapshot_take(struct address_space *space, struct module_files *files,
                               const struct snapshot_request *request, GError **error);
void snapshot_free(struct snapshot *snapshot);
DEFINE_OWNED(snapshot, snapshot_free)

/*
 * struct record, to be written in this order with the writer's own time: notes on damage, a
 * RECORD_HEAP_SNAPSHOT and its results. With a reference, the array and its texts outlast it.
 */
GArray *snapshot_records(const struct snapshot *snapshot);

struct found_block {
    uint64_t address, size;
    enum reachability state;
    const char *type;                      /* or NULL */
    const struct recorded_block *recorded; /* or NULL */
    uint64_t indirect_bytes;               /* that are lost with it, if it is lost directly */
};

/* False if no block holds `address`. */
bool snapshot_find_block(const struct snapshot *snapshot, uint64_t address,
                         struct found_block *block);
/* The `most` largest blocks that are lost directly (struct found_block), counting what they hold.
 */
GArray *snapshot_lost_blocks(const struct snapshot *snapshot, unsigned most);

/* struct block_path, for at most `most` of the pointers to a block, the best first. */
GArray *snapshot_paths_to(struct snapshot *snapshot, uint64_t address, unsigned most);
