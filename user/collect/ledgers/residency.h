/*
 * Writes how much of each live mapping and large heap block is resident. It is told of the blocks
 * that the session takes, and looks them up in the scans that the controlling thread makes.
 */
#pragma once

#include "base/numbers.h"
#include "process/page_scan.h"
#include "session/writer.h"

#define RESIDENCY_FILTER_CELLS 4096

/* Starts zeroed. */
struct residency_log {
    GHashTable *ledgers; /* by id: only those with such blocks */
    GQueue scanned;      /* those of them that have a scan to work through */
    /* Counts the large heap blocks by address, so that other releases need no look-up. */
    uint32_t filter[RESIDENCY_FILTER_CELLS];
};

void residency_log_clear(struct residency_log *log);

/* `time` is the session's, here and below. */
void residency_log_add(struct residency_log *log, enum layer layer, uint64_t time,
                       const struct allocation_record *block);
void residency_log_remove(struct residency_log *log, const struct release_record *release);
void residency_log_end_ledger(struct residency_log *log, uint32_t ledger);

static inline uint32_t *residency_log_cell(struct residency_log *log, uint64_t address)
{
    return &log->filter[hash_more(0, address) % RESIDENCY_FILTER_CELLS];
}

/*
 * Gives a ledger a scan that began at `start_time`. One that is still busy with another ignores it,
 * unless it `is_last`, which residency_log_write() then works through at once.
 */
void residency_log_offer(struct residency_log *log, uint32_t id, struct page_scan *scan,
                         uint64_t start_time, bool is_last);
/* Writes the news on about a hundred blocks, so that draining never waits for more. */
void residency_log_write(struct residency_log *log, struct session_writer *writer, uint64_t time);
