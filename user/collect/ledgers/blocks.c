#include "collect/ledgers/blocks.h"

#include "base/address_set.h"
#include "collect/ledgers/arenas.h"
#include "collect/ledgers/block_log.h"
#include "snapshot/model/heap.h"

/* A call that has begun, and will have released a block if it succeeds. */
struct pending_release {
    uint32_t thread, stack;
    uint64_t address;
};

struct block_ledger {
    struct record_sink *record_sink;
    uint32_t id;
    uint32_t *filter;
    struct address_set *live;
    GArray *pending_releases;
    struct arenas *arenas; /* NULL until the program uses any */
    bool keeps_log;
    struct block_log log;
    size_t unkept; /* the pass has yet to see the log's entries below this */
    uint64_t sample_count;
    bool has_weighted_sample; /* one that stands for others too */
};

struct block_ledger *block_ledger_new(struct record_sink *sink, uint32_t id, uint32_t *filter)
{
    struct block_ledger *ledger = g_new(struct block_ledger, 1);
    *ledger = (struct block_ledger){
        .record_sink = sink,
        .id = id,
        .live = address_set_new(),
        .pending_releases = g_array_new(FALSE, FALSE, sizeof(struct pending_release)),
    };
    ledger->filter = filter;
    return ledger;
}

void block_ledger_keep_details(struct block_ledger *ledger)
{
    ledger->keeps_log = true;
}

static void count_out(void *pointer, uint64_t address)
{
    const struct block_ledger *ledger = pointer;
    if (ledger->filter)
        __atomic_fetch_sub(&ledger->filter[filter_cell(address)], filter_unit(address),
                           __ATOMIC_RELAXED);
}

void block_ledger_free(struct block_ledger *ledger)
{
    if (ledger->filter)
        address_set_foreach(ledger->live, count_out, ledger);
    address_set_free(ledger->live);
    block_log_clear(&ledger->log);
    g_array_unref(ledger->pending_releases);
    g_clear_pointer(&ledger->arenas, arenas_free);
    g_free(ledger);
}

/* Withdraws the pending release of a thread, or that for an address; 0 matches none. */
static bool take_pending_release(struct block_ledger *ledger, uint32_t thread, uint64_t address,
                                 struct pending_release *pending_release)
{
    for (guint i = 0; i < ledger->pending_releases->len; i++) {
        *pending_release = g_array_index(ledger->pending_releases, struct pending_release, i);
        if (pending_release->thread == thread || pending_release->address == address) {
            g_array_remove_index_fast(ledger->pending_releases, i);
            return true;
        }
    }
    return false;
}

static void write_release(struct block_ledger *ledger, const struct pending_release *kept)
{
    record_sink_release(
        ledger->record_sink,
        &(struct release_record){ledger->id, kept->thread, kept->address, 0, kept->stack});
}

static void release(struct block_ledger *ledger, const struct pending_release *kept)
{
    struct pending_release pending_release;
    uint64_t address = kept->address;
    if (!address_set_remove(ledger->live, address))
        return;
    block_log_remove(&ledger->log, address);
    /* musl's realloc calls free. */
    take_pending_release(ledger, 0, address, &pending_release);
    count_out(ledger, address);
    if (G_UNLIKELY(ledger->arenas))
        arenas_remove_block(ledger->arenas, address);
    write_release(ledger, kept);
}

static void claim(struct block_ledger *ledger, uint64_t address)
{
    struct pending_release pending_release;
    if (address_set_add(ledger->live, address))
        return;
    count_out(ledger, address);
    /* A call that has yet to return has given this address up. If none has, an event was lost. */
    if (take_pending_release(ledger, 0, address, &pending_release))
        write_release(ledger, &pending_release);
}

static G_NO_INLINE void change_arena(struct block_ledger *ledger, const struct call *call)
{
    if (!ledger->arenas)
        ledger->arenas = arenas_new();
    g_autoptr(GArray) released = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    arenas_change(ledger->arenas, call, released);
    for (guint i = 0; i < released->len; i++)
        release(ledger, &(struct pending_release){call->thread, call->stack,
                                                  g_array_index(released, uint64_t, i)});
}

static uint64_t find_arena(struct block_ledger *ledger, const struct call *call)
{
    if (G_LIKELY(!(call->probe->traits & TRAIT_IN_ARENA)))
        return 0;
    if (!ledger->arenas && call->values[VALUE_ARENA])
        ledger->arenas = arenas_new();
    return ledger->arenas ? arenas_choose(ledger->arenas, call) : 0;
}

static void finish(struct block_ledger *ledger, const struct call *call)
{
    struct allocation_record block = {
        .ledger = ledger->id,
        .thread = call->thread,
        .stack = call->stack,
        .size = call->values[VALUE_SIZE],
    };
    struct pending_release pending_release;
    bool pending = take_pending_release(ledger, call->thread, 0, &pending_release);
    if (call->flags & EVENT_FAILED) {
        if (call->probe->row.action != ACTION_RELEASE && !call->is_paused)
            record_sink_allocation(ledger->record_sink, RECORD_FAILURE, &block);
        if (pending && (call->probe->traits & TRAIT_ALWAYS_RELEASES))
            release(ledger, &pending_release);
        return;
    }
    uint64_t arena = find_arena(ledger, call);
    if (pending && pending_release.address == call->values[VALUE_OLD_ADDRESS])
        release(ledger, &pending_release);

    block.address = call->values[VALUE_ADDRESS];
    if (!(call->flags & EVENT_WANTED) || !block.address)
        return;
    block.duration = call->values[VALUE_DURATION];
    if (call->flags & EVENT_SAMPLED) {
        block.flags = BLOCK_SAMPLED;
        block.weight = MAX(call->values[VALUE_WEIGHT], block.size);
        ledger->sample_count++;
        ledger->has_weighted_sample |= block.weight > block.size;
    }
    claim(ledger, block.address);
    if (G_UNLIKELY(ledger->arenas))
        arenas_add_block(ledger->arenas, call->is_paused ? 0 : arena, block.address);
    if (G_UNLIKELY(call->is_paused)) {
        address_set_remove(ledger->live, block.address);
        count_out(ledger, block.address);
        return;
    }
    if (ledger->keeps_log)
        block_log_add(
            &ledger->log, ledger->live,
            (struct logged_block){block.address, block.size, block.stack,
                                  block.weight > block.size ? MIN(block.weight, UINT32_MAX) : 0});
    record_sink_host_block(ledger->record_sink, LAYER_HEAP, &block);
}

void block_ledger_apply(struct block_ledger *ledger, const struct call *call)
{
    struct pending_release pending_release = {call->thread, call->stack,
                                              call->values[VALUE_OLD_ADDRESS]},
                           stale;
    if (G_UNLIKELY(call->probe->traits & TRAIT_CHANGES_ARENA)) {
        change_arena(ledger, call);
    } else if (call->flags & EVENT_RETURN) {
        finish(ledger, call);
    } else if (call->probe->row.status == STATUS_UNSEEN) {
        release(ledger, &pending_release);
    } else if (pending_release.address &&
               address_set_contains(ledger->live, pending_release.address)) {
        take_pending_release(ledger, call->thread, 0, &stale);
        g_array_append_val(ledger->pending_releases, pending_release);
    }
}

bool block_ledger_is_empty(const struct block_ledger *ledger)
{
    return !ledger->log.live_count;
}

bool block_ledger_has_every_block(const struct block_ledger *ledger,
                                  const struct capture_settings *settings)
{
    return !settings->threshold ||
           (ledger->sample_count < settings->sample_budget && !ledger->has_weighted_sample);
}

/* The allocator may have taken it back already. */
static bool is_being_released(const struct block_ledger *ledger, uint64_t address)
{
    FOR_EACH_IN (const struct pending_release, pending_release, ledger->pending_releases)
        if (pending_release->address == address)
            return true;
    return false;
}

void block_ledger_list(struct block_ledger *ledger, GArray *blocks)
{
    block_log_compact(&ledger->log, ledger->live);
    for (size_t i = 0; i < ledger->log.length; i++) {
        const struct logged_block *logged = &ledger->log.blocks[i];
        struct recorded_block block = {
            logged->address, logged->size,  logged->weight ?: logged->size,
            ledger->id,      logged->stack, .layer = LAYER_HEAP};
        if (!is_being_released(ledger, logged->address))
            g_array_append_val(blocks, block);
    }
}

void block_ledger_keep_ids(struct block_ledger *ledger)
{
    FOR_EACH_IN (const struct pending_release, pending_release, ledger->pending_releases)
        id_table_keep(&ledger->record_sink->stack_ids, pending_release->stack);
    ledger->unkept = ledger->log.length;
}

/* Downward, so that a compaction between two calls hides no entry. */
size_t block_ledger_keep_more(struct block_ledger *ledger, size_t most)
{
    size_t end = MIN(ledger->unkept, ledger->log.length), count = MIN(end, most);
    ledger->unkept = end - count;
    for (size_t i = ledger->unkept; i < end; i++)
        id_table_keep(&ledger->record_sink->stack_ids, ledger->log.blocks[i].stack);
    return count;
}
