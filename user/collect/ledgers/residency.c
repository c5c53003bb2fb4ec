#include "collect/ledgers/residency.h"

#include "base/range_map.h"

#define BLOCKS_PER_TURN 128
/* A change of less than 1 part in this many waits for the last scan. */
#define MIN_CHANGE 64

struct watched_block {
    uint64_t time;
    uint64_t size, resident; /* as last written; the size is 0 until then */
};

struct watched_ledger {
    struct residency_log *log;
    uint32_t id;
    enum layer layer;
    struct range_map *blocks;
    /* While it works through a scan. */
    struct page_scan *scan;
    uint64_t scan_time, position;
    bool is_last_scan;
};

static void drop_scan(struct watched_ledger *ledger)
{
    if (ledger->scan)
        g_queue_remove(&ledger->log->scanned, ledger);
    g_clear_pointer(&ledger->scan, page_scan_unref);
}

/* A heap block goes as a whole. Only a lost release makes a new one overlap it. */
static void cut(struct watched_ledger *ledger, uint64_t start, uint64_t end)
{
    const struct range *range;
    while (ledger->layer == LAYER_HEAP && (range = range_map_next(ledger->blocks, start)) &&
           range->start < end) {
        --*residency_log_cell(ledger->log, range->start);
        range_map_cut(ledger->blocks, range->start, range->end, NULL, NULL);
    }
    range_map_cut(ledger->blocks, start, end, NULL, NULL);
}

static void free_ledger(void *pointer)
{
    struct watched_ledger *ledger = pointer;
    drop_scan(ledger);
    cut(ledger, 0, UINT64_MAX);
    range_map_free(ledger->blocks);
    g_free(ledger);
}

void residency_log_clear(struct residency_log *log)
{
    g_clear_pointer(&log->ledgers, g_hash_table_unref);
}

static struct watched_ledger *find_ledger(const struct residency_log *log, uint32_t id)
{
    return log->ledgers ? g_hash_table_lookup(log->ledgers, GUINT_TO_POINTER(id)) : NULL;
}

void residency_log_add(struct residency_log *log, enum layer layer, uint64_t time,
                       const struct allocation_record *block)
{
    uint64_t end = block->address + block->size;
    if (end <= block->address)
        return;
    if (!log->ledgers)
        log->ledgers = g_hash_table_new_full(NULL, NULL, NULL, free_ledger);
    struct watched_ledger *ledger = find_ledger(log, block->ledger);
    if (!ledger) {
        ledger = g_new(struct watched_ledger, 1);
        *ledger = (struct watched_ledger){log, block->ledger, layer,
                                          .blocks = range_map_new(sizeof(struct watched_block))};
        g_hash_table_insert(log->ledgers, GUINT_TO_POINTER(block->ledger), ledger);
    }
    cut(ledger, block->address, end);
    ((struct watched_block *)range_map_add(ledger->blocks, block->address, end))->time = time;
    if (layer == LAYER_HEAP)
        ++*residency_log_cell(log, block->address);
}

void residency_log_remove(struct residency_log *log, const struct release_record *release)
{
    struct watched_ledger *ledger = find_ledger(log, release->ledger);
    const struct range *range = ledger ? range_map_next(ledger->blocks, release->address) : NULL;
    if (range && (release->size || range->start == release->address))
        cut(ledger, release->address, release->address + MAX(release->size, 1));
}

void residency_log_end_ledger(struct residency_log *log, uint32_t ledger)
{
    if (log->ledgers)
        g_hash_table_remove(log->ledgers, GUINT_TO_POINTER(ledger));
}

void residency_log_offer(struct residency_log *log, uint32_t id, struct page_scan *scan,
                         uint64_t start_time, bool is_last)
{
    struct watched_ledger *ledger = find_ledger(log, id);
    if (!ledger || (ledger->scan && !is_last))
        return;
    drop_scan(ledger);
    ledger->scan = page_scan_ref(scan);
    ledger->scan_time = start_time;
    ledger->position = 0;
    ledger->is_last_scan = is_last;
    /* It goes first, so that one with very many blocks holds up no other. */
    g_queue_push_head(&log->scanned, ledger);
}

/* Returns whether there is news of it. */
static bool measure(const struct watched_ledger *ledger, const struct range *range)
{
    struct watched_block *block = range->value;
    uint64_t size = range->end - range->start, resident;
    if (block->time > ledger->scan_time ||
        !page_scan_count(ledger->scan, range->start, range->end, &resident))
        return false;
    uint64_t tolerance = ledger->is_last_scan || resident == size ? 0 : resident / MIN_CHANGE;
    if (block->size == size && magnitude(resident - block->resident) <= tolerance)
        return false;
    block->size = size;
    block->resident = resident;
    return true;
}

void residency_log_write(struct residency_log *log, struct session_writer *writer, uint64_t time)
{
    unsigned count = 0;
    for (struct watched_ledger *ledger; (ledger = g_queue_peek_head(&log->scanned));) {
        if (!ledger->is_last_scan && count++ == BLOCKS_PER_TURN)
            return;
        const struct range *range = range_map_next(ledger->blocks, ledger->position);
        if (!range) {
            drop_scan(ledger);
            continue;
        }
        ledger->position = range->end;
        const struct watched_block *block = range->value;
        if (measure(ledger, range))
            session_writer_append(writer,
                                  &(struct record){RECORD_RESIDENCY, time,
                                                   .residency = {ledger->id, range->start,
                                                                 block->size, block->resident}});
    }
}
