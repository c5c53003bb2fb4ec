#include "replay/replay.h"

#include <math.h>

#include "base/address_map.h"
#include "base/numbers.h"
#include "base/range_map.h"
#include "base/units.h"
#include "replay/checkpoint.h"
#include "replay/coverage.h"
#include "replay/python_package.h"
#include "replay/sites.h"

#define MAX_LOSS_DELAY (10 * NS_PER_SECOND)

/* A live block, or a part of one, as it comes or goes. */
struct piece {
    const struct block *block;
    uint64_t address, bytes;
    int count; /* the change in live blocks: cutting out the middle of a mapping adds one */
    uint64_t shared_object, shared_offset;
};

static void free_blocks(struct ledger *ledger)
{
    g_clear_pointer(&ledger->blocks, block_table_free);
    g_clear_pointer(&ledger->ranges, range_map_free);
}

static void free_total(void *pointer)
{
    struct total *total = pointer;
    coverage_free(total->live_shared);
    coverage_free(total->running_shared);
    g_free(total);
}

struct replay *replay_new(struct window window)
{
    struct replay *replay = g_new(struct replay, 1);
    *replay = (struct replay){
        .steps = steps_new(),
        .window = window,
        .snapshot_window = window,
        .ledgers = g_ptr_array_new_with_free_func(g_free),
        .totals = g_ptr_array_new_with_free_func(free_total),
        .sites = slots_reaching(SLOTS_NEW(struct site), NO_SITE),
        .observers = SLOTS_NEW(struct observer),
        .first_ledgers = SLOTS_NEW(struct ledger *),
        .latest_sites = SLOTS_NEW(uint32_t),
        .site_ids = address_map_new(sizeof(uint32_t[ALL_BLOCK_FLAGS + 1])),
        .levels = address_map_new(sizeof(struct level_record)),
    };
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        replay->change_observers[layer] = SLOTS_NEW(struct observer);
    catalog_init(&replay->catalog);
    g_ptr_array_add(replay->ledgers, NULL);
    return replay;
}

void replay_free(struct replay *replay)
{
    for (guint id = 1; id < replay->ledgers->len; id++)
        free_blocks(replay->ledgers->pdata[id]);
    g_ptr_array_unref(replay->ledgers);
    g_ptr_array_unref(replay->totals);
    g_array_unref(replay->sites);
    g_array_unref(replay->observers);
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        g_array_unref(replay->change_observers[layer]);
    g_array_unref(replay->first_ledgers);
    g_array_unref(replay->latest_sites);
    address_map_free(replay->site_ids);
    address_map_free(replay->levels);
    g_free(replay->batch_space);
    steps_free(replay->steps);
    catalog_clear(&replay->catalog);
    g_free(replay);
}

void replay_observe(struct replay *replay, struct observer observer)
{
    replay_observe_layers(replay, observer, ALL_LAYERS);
}

void replay_observe_layers(struct replay *replay, struct observer observer, unsigned layers)
{
    if (observer.record || observer.step_ended)
        g_array_append_val(replay->observers, observer);
    for (enum layer layer = 0; observer.changed && layer < LAYER_COUNT; layer++)
        if (layers & 1U << layer)
            g_array_append_val(replay->change_observers[layer], observer);
}

static struct total *find_total(struct replay *replay, enum layer layer, const char *device)
{
    for (guint i = 0; i < replay->totals->len; i++) {
        struct total *total = replay->totals->pdata[i];
        if (total->layer == layer && total->device == device)
            return total;
    }
    struct total *total = g_new(struct total, 1);
    *total = (struct total){layer, device, .live_shared = coverage_new(),
                            .running_shared = coverage_new()};
    g_ptr_array_add(replay->totals, total);
    return total;
}

static void add_ledger(struct replay *replay, const struct ledger_record *record)
{
    const char *device = g_string_chunk_insert_const(replay->catalog.strings, record->device);
    struct ledger **first = SLOT(replay->first_ledgers, struct ledger *, record->image);
    struct ledger *ledger = g_new(struct ledger, 1);
    *ledger = (struct ledger){
        .id = record->id,
        .image = record->image,
        .layer = record->layer,
        .device = device,
        .total = find_total(replay, record->layer, device),
        .next_of_image = *first,
        .closed = catalog_image(&replay->catalog, record->image)->shutdown_time != UINT64_MAX,
    };
    uint64_t interval = catalog_info_number(&replay->catalog, INFO_SAMPLE_INTERVAL);
    if (ledger->layer == LAYER_HEAP && interval > 1 &&
        catalog_info_number(&replay->catalog, INFO_THRESHOLD) > 1)
        ledger->usage.widest_interval = ledger->total->usage.widest_interval = interval;
    if (ledger->layer == LAYER_MAPPING)
        ledger->ranges = range_map_new(sizeof(struct mapping));
    else
        ledger->blocks = block_table_new();
    *first = ledger;
    g_ptr_array_add(replay->ledgers, ledger);
}

static inline void count_allocation(struct ledger *ledger, const struct piece *piece)
{
    struct figures *own = &ledger->figures, *all = &ledger->total->figures;
    struct total *total = ledger->total;
    own->allocated.count++;
    own->allocated.bytes += piece->bytes;
    own->live.bytes += piece->bytes;
    own->peak_bytes = MAX(own->peak_bytes, own->live.bytes);

    uint64_t fresh =
        coverage_add(total->live_shared, piece->shared_object, piece->shared_offset, piece->bytes);
    all->allocated.count++;
    all->allocated.bytes += fresh;
    all->live.bytes += fresh;
    total->running_bytes += coverage_add(total->running_shared, piece->shared_object,
                                         piece->shared_offset, piece->bytes);
    all->peak_bytes = MAX(all->peak_bytes, total->running_bytes);
}

static inline void stop_running(struct total *total, const struct piece *piece)
{
    total->running_bytes -= coverage_remove(total->running_shared, piece->shared_object,
                                            piece->shared_offset, piece->bytes);
}

static inline void count_removal(struct ledger *ledger, const struct piece *piece, bool released)
{
    struct total *total = ledger->total;
    ledger->figures.releases += released;
    ledger->figures.live.bytes -= piece->bytes;
    total->figures.releases += released;
    total->figures.live.bytes -= coverage_remove(total->live_shared, piece->shared_object,
                                                 piece->shared_offset, piece->bytes);
    stop_running(total, piece);
}

static inline void add_to_usage(struct usage *usage, uint64_t bytes, double blocks, bool allocated)
{
    usage->live_bytes += bytes;
    usage->live_blocks += blocks;
    if (allocated) {
        usage->allocated_bytes += bytes;
        usage->allocated_blocks += blocks;
    }
}

static void count_uncertainty(struct ledger *ledger, const struct block *block, int count)
{
    struct total *total = ledger->total;
    double variance = count * (double)block->weight * (double)(block->weight - block->size);
    ledger->usage.live_variance += variance;
    total->usage.live_variance += variance;
    total->running_variance += variance;
    ledger->usage.widest_interval = MAX(ledger->usage.widest_interval, block->weight);
    total->usage.widest_interval = MAX(total->usage.widest_interval, block->weight);
}

/* Inlined, so that each caller keeps only the branches of its own cause. */
G_ALWAYS_INLINE static inline void apply(struct replay *replay, struct ledger *ledger,
                                         enum change_cause cause, const struct piece *piece)
{
    const struct block *block = piece->block;
    if (block->site == NO_SITE)
        return;
    struct site *site = &g_array_index(replay->sites, struct site, block->site);
    struct change change = {
        cause,  replay->time, piece->address, piece->bytes, block,
        ledger, site,         site->live,     false,        piece->shared_object != 0};
    bool allocated = cause == CHANGE_ALLOCATED;
    uint64_t difference = allocated ? piece->bytes : -piece->bytes;
    struct total *total = ledger->total;
    uint64_t total_before = total->figures.live.bytes;
    double blocks = piece->count;

    replay->missed_releases += cause == CHANGE_MISSED;
    site->live.count += piece->count;
    site->live.bytes += difference;
    if (allocated) {
        site->allocated.count++;
        site->allocated.bytes += piece->bytes;
    }
    if (site->flags & BLOCK_BACKS_HEAP)
        ledger->heap_backing_bytes += difference;
    if (site_is_sampled(site)) {
        if (block->weight > block->size) {
            blocks *= (double)block->weight / (double)MAX(block->size, 1);
            count_uncertainty(ledger, block, piece->count);
            site->sample_bytes = MAX(site->sample_bytes, (float)block->weight);
        }
        ledger->estimated_bytes += difference;
        total->running_small_bytes += difference;
        site->estimated_blocks += blocks;
        site->estimated_allocations += allocated ? blocks : 0;
    } else {
        ledger->figures.live.count += piece->count;
        total->figures.live.count += piece->count;
        if (allocated)
            count_allocation(ledger, piece);
        else
            count_removal(ledger, piece, cause == CHANGE_RELEASED);
    }

    add_to_usage(&ledger->usage, difference, blocks, allocated);
    /* Shared memory that another process maps already adds nothing. */
    add_to_usage(&total->usage,
                 site_is_sampled(site) ? difference : total->figures.live.bytes - total_before,
                 blocks, allocated);
    if (allocated) {
        change.new_peak =
            usage_note_peak(&ledger->usage, ledger->usage.live_bytes, ledger->usage.live_variance);
        usage_note_peak(&total->usage, total->running_bytes + total->running_small_bytes,
                        total->running_variance);
    }
    const GArray *observers = replay->change_observers[ledger->layer];
    const struct observer *observer = (struct observer *)observers->data;
    for (guint left = observers->len; left > 0; left--, observer++)
        observer->changed(observer->state, replay, &change);
}

static struct piece block_piece(const struct block *block, uint64_t address, int count)
{
    return (struct piece){block, address, block->weight, count, 0, 0};
}

static struct piece mapping_piece(const struct mapping *mapping, uint64_t start, uint64_t end,
                                  int count)
{
    return (struct piece){&mapping->block,
                          start,
                          end - start,
                          count,
                          mapping->shared_object,
                          start + mapping->shared_bias};
}

static uint64_t range_end(uint64_t address, uint64_t size)
{
    return address + MIN(size, UINT64_MAX - address);
}

/* False if nothing there was live. */
static bool unmap(struct replay *replay, struct ledger *ledger, enum change_cause cause,
                  uint64_t start, uint64_t end)
{
    bool found = false;
    const struct range *range;
    while (start < end && (range = range_map_next(ledger->ranges, start)) && range->start < end) {
        int parts_left = (range->start < start) + (range->end > end);
        uint64_t from = MAX(start, range->start), to = MIN(end, range->end);
        struct piece piece = mapping_piece(range->value, from, to, parts_left - 1);
        apply(replay, ledger, cause, &piece);
        range_map_cut(ledger->ranges, from, to, NULL, NULL);
        found = true;
    }
    return found;
}

static void add_mapping(struct replay *replay, struct ledger *ledger, const struct block *block,
                        const struct allocation_record *allocation)
{
    uint64_t start = allocation->address, end = range_end(start, allocation->size);
    if (start == end)
        return;
    unmap(replay, ledger, CHANGE_MISSED, start, end);
    struct mapping *mapping = range_map_add(ledger->ranges, start, end);
    *mapping =
        (struct mapping){*block, allocation->shared_object, allocation->shared_offset - start};
    struct piece piece = mapping_piece(mapping, start, end, 1);
    apply(replay, ledger, CHANGE_ALLOCATED, &piece);
}

static void add_block(struct replay *replay, struct ledger *ledger, const struct block *block,
                      uint64_t address)
{
    struct block *slot = block_table_find(ledger->blocks, address);
    if (slot) {
        struct piece old = block_piece(slot, address, -1);
        apply(replay, ledger, CHANGE_MISSED, &old);
    } else {
        slot = block_table_add(ledger->blocks, address);
    }
    *slot = *block;
    struct piece piece = block_piece(block, address, 1);
    apply(replay, ledger, CHANGE_ALLOCATED, &piece);
}

static void allocate(struct replay *replay, const struct allocation_record *allocation)
{
    struct ledger *ledger = replay->ledgers->pdata[allocation->ledger];
    if (ledger->closed)
        return;
    uint32_t flags = site_flags(ledger, allocation->flags);
    bool sampled = flags & BLOCK_SAMPLED, counted = replay->time >= replay->window.from;
    struct block block = {
        .size = allocation->size,
        .weight = sampled ? allocation->weight : allocation->size,
        .time = replay->time,
        .serial = replay->next_serial++,
        .is_opaque = allocation->is_opaque,
        .site = counted ? site_find(replay, ledger->id, allocation->stack, flags) : NO_SITE,
        .thread = allocation->thread,
    };
    if (counted && !sampled) {
        ledger->figures.allocation_time += allocation->duration;
        ledger->total->figures.allocation_time += allocation->duration;
    }
    if (ledger->ranges)
        add_mapping(replay, ledger, &block, allocation);
    else
        add_block(replay, ledger, &block, allocation->address);
}

static bool release(struct replay *replay, const struct release_record *record)
{
    struct ledger *ledger = replay->ledgers->pdata[record->ledger];
    if (ledger->closed) /* expected only between a shutdown and the image's end */
        return catalog_image(&replay->catalog, ledger->image)->end_time == UINT64_MAX;
    replay->releasing_thread = record->thread;
    replay->releasing_stack = record->stack;
    if (ledger->ranges)
        return unmap(replay, ledger, CHANGE_RELEASED, record->address,
                     range_end(record->address, record->size));
    uint32_t *link = block_table_link(ledger->blocks, record->address);
    const struct block *block = block_table_at(ledger->blocks, link);
    if (!block)
        return false;
    block_table_remove(ledger->blocks, link);
    struct piece piece = block_piece(block, record->address, -1);
    apply(replay, ledger, CHANGE_RELEASED, &piece);
    return true;
}

/* What an ended process leaves stays live in the figures, but no longer adds to any peak. */
static void leave(struct replay *replay, struct ledger *ledger, struct piece piece, bool discarded)
{
    if (discarded)
        apply(replay, ledger, CHANGE_DISCARDED, &piece);
    else if (piece.block->site != NO_SITE &&
             !site_is_sampled(replay_site(replay, piece.block->site)))
        stop_running(ledger->total, &piece);
}

static void close_ledger(struct replay *replay, struct ledger *ledger, bool discarded)
{
    if (ledger->ranges) {
        for (const struct range *range = range_map_next(ledger->ranges, 0); range;
             range = range_map_next(ledger->ranges, range->end))
            leave(replay, ledger, mapping_piece(range->value, range->start, range->end, -1),
                  discarded);
    } else if (ledger->blocks) {
        size_t position = 0;
        uint64_t address;
        for (struct block *block; (block = block_table_next(ledger->blocks, &position, &address));)
            leave(replay, ledger, block_piece(block, address, -1), discarded);
    }
    if (!ledger->closed) {
        ledger->total->running_bytes -= ledger->level_bytes;
        ledger->total->running_small_bytes -= ledger->estimated_bytes;
        ledger->total->running_variance -= ledger->usage.live_variance;
    }
    free_blocks(ledger);
    ledger->closed = true;
}

static void close_ledgers(struct replay *replay, uint32_t image, bool discarded)
{
    for (struct ledger *ledger = *SLOT(replay->first_ledgers, struct ledger *, image); ledger;
         ledger = ledger->next_of_image)
        close_ledger(replay, ledger, discarded);
}

static void tell_step_ends(const struct replay *replay, const struct observer *observer,
                           const GArray *images)
{
    for (guint i = 0; i < images->len; i++) {
        uint32_t image = g_array_index(images, uint32_t, i);
        observer->step_ended(observer->state, replay, image, replay_step(replay, image) - 1);
    }
}

/* A loss is recorded after the events that it stands for, though not much later. */
static bool may_affect_window(const struct replay *replay, uint64_t loss_time)
{
    return loss_time >= replay->window.from &&
           excess(loss_time, MAX_LOSS_DELAY) <= replay->window.to;
}

static void feed_other(struct replay *replay, const struct record *record, bool in_window)
{
    if (record->kind != RECORD_LOSS || may_affect_window(replay, record->time))
        catalog_feed(&replay->catalog, record);
    python_package_feed(&replay->catalog, record);
    uint32_t text = record->kind == RECORD_MARK ? record->mark.text : 0;
    const GArray *stepped = steps_feed(replay->steps, record, catalog_text(&replay->catalog, text));
    replay->ended |= record->kind == RECORD_END;
    if (record->kind == RECORD_LEDGER)
        add_ledger(replay, &record->ledger);
    if (record->kind == RECORD_IMAGE_END && record->time <= replay->window.to)
        close_ledgers(replay, record->image_end.id, record->image_end.end_reason == IMAGE_REPLACED);
    if (record->kind == RECORD_SHUTDOWN && record->time <= replay->window.to)
        close_ledgers(replay, record->shutdown.image, false);
    if (record->kind == RECORD_RESERVE && record->time <= replay->window.to) {
        struct ledger *ledger = replay->ledgers->pdata[record->reserve.ledger];
        ledger->reserved_bytes = record->reserve.bytes;
    }
    if (in_window && replay_is_in_checkpoint(replay) && !replay->window.from)
        checkpoint_feed(replay, record);
    if (record->kind == RECORD_HEAP_SNAPSHOT)
        replay->snapshot_in_window = record->heap_snapshot.time >= replay->snapshot_window.from &&
                                     record->heap_snapshot.time <= replay->snapshot_window.to;
    if (record_belongs_to_snapshot(record->kind))
        in_window = replay->snapshot_in_window;
    if (in_window && record->kind == RECORD_FAILURE) {
        struct ledger *ledger = replay->ledgers->pdata[record->allocation.ledger];
        ledger->figures.failures++;
        ledger->total->figures.failures++;
    }
    for (guint i = 0; i < replay->observers->len; i++) {
        const struct observer *observer = &g_array_index(replay->observers, struct observer, i);
        if (!in_window && !observer->ignores_window)
            continue;
        if (stepped && observer->step_ended)
            tell_step_ends(replay, observer, stepped);
        if (observer->record)
            observer->record(observer->state, replay, record);
    }
}

void replay_feed(struct replay *replay, const struct record *record)
{
    bool begun = record->time >= replay->window.from, over = record->time > replay->window.to;
    replay->time = record->time;
    if (record->kind == RECORD_ALLOCATION) {
        if (!over)
            allocate(replay, &record->allocation);
    } else if (record->kind == RECORD_RELEASE) {
        if (!over && !release(replay, &record->release))
            replay->unmatched_releases += begun;
    } else if (record_defines_stack(record->kind)) {
        catalog_feed(&replay->catalog, record);
    } else {
        feed_other(replay, record, begun && !over);
    }
}

bool replay_is_complete(const struct replay *replay)
{
    const struct catalog *catalog = &replay->catalog;
    return replay->ended && !catalog->lost_events && !replay->missed_releases &&
           !catalog_has_gap(catalog);
}

bool replay_saw_every_release(const struct replay *replay)
{
    const struct catalog *catalog = &replay->catalog;
    /* The size limit and a missing end each have one gap note. Any other may hide releases. */
    unsigned early_ends = (catalog_info(catalog, INFO_SESSION_CUT) != NULL) + !replay->ended;
    unsigned gaps = 0;
    for (guint i = 0; i < catalog->notes->len; i++)
        gaps += catalog_note(catalog, i)->kind == NOTE_GAP;
    return gaps <= early_ends && !catalog->lost_events && !replay->missed_releases;
}

bool replay_saw_every_block(const struct replay *replay)
{
    const struct catalog *catalog = &replay->catalog;
    return !replay->window.from && !catalog_info(catalog, INFO_ATTACHED_PID) &&
           !catalog->has_paused;
}

uint64_t replay_end(const struct replay *replay)
{
    return MIN(replay->time, replay->window.to);
}

uint64_t replay_image_end(const struct replay *replay, uint32_t image)
{
    uint64_t end = replay_end(replay);
    const struct image *ended = catalog_image(&replay->catalog, image);
    return MIN(end, MIN(ended->end_time, ended->shutdown_time));
}

const struct ledger *replay_first_ledger(const struct replay *replay, uint32_t image)
{
    return *SLOT(replay->first_ledgers, struct ledger *, image);
}

const struct block *ledger_block(const struct ledger *ledger, uint64_t address)
{
    return ledger->blocks ? block_table_find(ledger->blocks, address) : NULL;
}

static struct amount estimate(const struct site *site, struct amount samples, double blocks)
{
    if (!site_is_sampled(site) || !samples.count)
        return samples;
    return (struct amount){(uint64_t)CLAMP(blocks + 0.5, (double)samples.count, 1e18),
                           samples.bytes};
}

struct amount site_live_estimate(const struct site *site)
{
    return estimate(site, site->live, site->estimated_blocks);
}

struct amount site_allocated_estimate(const struct site *site)
{
    return estimate(site, site->allocated, site->estimated_allocations);
}

uint64_t usage_margin(const struct usage *usage, double variance)
{
    /* With no sample at all, up to one and a half intervals may have gone unseen. */
    double unseen = 1.5 * (double)usage->widest_interval;
    return (uint64_t)fmin(fmax(3 * sqrt(fmax(variance, 0)), unseen), 1e18);
}
