#include "analyzers/usage/touched_blocks.h"

#include "base/address_map.h"
#include "base/numbers.h"
#include "base/range_map.h"
#include "base/units.h"
#include "replay/batch.h"

/* The kernel's counts of RSS lag, and memtrace's own share of them is an estimate. */
#define RSS_TOLERANCE (MIB / 2)

struct touched_blocks {
    struct address_map *sites; /* few sites have a measured block */
    GArray *ledgers, *images;
};

/* Shares, so that they hold for each piece of a mapping that is cut. */
struct touched_block {
    uint32_t site;
    uint32_t measured_before; /* the number of the reading after its latest measurement; or 0 */
    double share, most_share;
};

/* Awaits the next reading. */
struct released_block {
    uint32_t site;
    bool is_settled; /* its measurement had stopped changing */
    uint64_t size, touched;
    uint64_t others; /* what the image's other blocks held */
};

const struct touched_site *touched_site(const struct touched_blocks *blocks, uint32_t site)
{
    static const struct touched_site none = {0};
    return address_map_find(blocks->sites, site) ?: &none;
}

static struct touched_site *change_site(struct touched_blocks *blocks, uint32_t site)
{
    bool added;
    struct touched_site *touched = address_map_insert(blocks->sites, site, &added);
    if (added)
        *touched = (struct touched_site){0};
    return touched;
}

struct touched_ledger *touched_ledger(const struct touched_blocks *blocks, uint32_t ledger)
{
    return SLOT(blocks->ledgers, struct touched_ledger, ledger);
}

struct touched_image *touched_image(const struct touched_blocks *blocks, uint32_t image)
{
    return SLOT(blocks->images, struct touched_image, image);
}

struct touched_totals touched_totals(const struct touched_blocks *blocks,
                                     const struct replay *replay, uint32_t image)
{
    struct touched_totals totals = {0};
    for (const struct ledger *ledger = replay_first_ledger(replay, image); ledger;
         ledger = ledger->next_of_image) {
        const double *untouched = touched_ledger(blocks, ledger->id)->untouched;
        uint64_t own = excess(ledger->usage.live_bytes - ledger->heap_backing_bytes,
                              round_bytes(untouched[0]));
        if (ledger->layer == LAYER_HEAP) {
            totals.heap_blocks += own;
        } else if (ledger->layer == LAYER_MAPPING) {
            totals.heap_backing += excess(ledger->heap_backing_bytes, round_bytes(untouched[1]));
            totals.other_mappings += own;
        }
    }
    return totals;
}

/* Adds a block to the sums of what is live and measured, or with a `sign` of -1 takes it out. */
static void count(struct touched_blocks *blocks, const struct replay *replay,
                  const struct range *range, int sign)
{
    const struct touched_block *block = range->value;
    if (!block->measured_before)
        return;
    const struct site *site = replay_site(replay, block->site);
    struct touched_site *touched = change_site(blocks, block->site);
    double size = sign * (double)(range->end - range->start);
    touched->measured += sign * (range->end - range->start);
    touched->resident += size * block->share;
    touched->most_resident += size * block->most_share;
    touched_ledger(blocks, site->ledger)->untouched[!!(site->flags & BLOCK_BACKS_HEAP)] +=
        size * (1 - block->share);
}

struct removal {
    struct touched_blocks *blocks;
    const struct replay *replay;
    const struct ledger *ledger;
};

static void remove_piece(const struct range *piece, void *context)
{
    const struct removal *removal = context;
    const struct touched_block *block = piece->value;
    count(removal->blocks, removal->replay, piece, -1);
    struct touched_image *image = touched_image(removal->blocks, removal->ledger->image);
    if (!image->readings)
        return;
    struct touched_totals totals =
        touched_totals(removal->blocks, removal->replay, removal->ledger->image);
    uint64_t size = piece->end - piece->start;
    struct released_block released = {
        block->site, block->measured_before && block->measured_before < image->readings, size,
        round_bytes((double)size * block->most_share), totals.heap_blocks + totals.other_mappings};
    if (!image->released)
        image->released = SLOTS_NEW(struct released_block);
    g_array_append_val(image->released, released);
}

static G_NO_INLINE void change_block(struct touched_blocks *blocks, const struct replay *replay,
                                     const struct change *change)
{
    uint64_t end = change->address + change->bytes;
    if (end <= change->address)
        return;
    struct touched_ledger *ledger = touched_ledger(blocks, change->ledger->id);
    if (!ledger->blocks)
        ledger->blocks = range_map_new(sizeof(struct touched_block));
    struct range_map *ranges = ledger->blocks;
    range_map_cut(ranges, change->address, end, remove_piece,
                  &(struct removal){blocks, replay, change->ledger});
    if (change->cause == CHANGE_ALLOCATED)
        ((struct touched_block *)range_map_add(ranges, change->address, end))->site =
            change->block->site;
}

static void changed(void *state, const struct replay *replay, const struct change *change)
{
    if (is_measured_for_residency(change->ledger->layer, change->site->flags, change->bytes))
        change_block(state, replay, change);
}

static void note_measurement(struct touched_blocks *blocks, const struct replay *replay,
                             const struct residency_record *measurement)
{
    const struct ledger *ledger = replay_ledger(replay, measurement->ledger);
    const struct range_map *ranges = touched_ledger(blocks, ledger->id)->blocks;
    const struct range *range = ranges ? range_map_next(ranges, measurement->address) : NULL;
    if (!range || range->start != measurement->address ||
        range->end - range->start != measurement->size)
        return;
    struct touched_block *block = range->value;
    struct touched_image *image = touched_image(blocks, ledger->image);
    /* After an interpreter's shutdown has begun, a measurement is only better than none. */
    if (ledger->closed && block->measured_before)
        return;
    double share = MIN((double)measurement->resident / (double)measurement->size, 1);
    if (!(replay_site(replay, block->site)->flags & BLOCK_BACKS_HEAP))
        image->measured_rise += MAX(share - block->share, 0) * (double)measurement->size;
    count(blocks, replay, range, -1);
    *block = (struct touched_block){block->site, image->readings + 1, share,
                                    MAX(share, block->most_share)};
    count(blocks, replay, range, 1);
}

static uint64_t without_files(const struct process_memory_record *memory)
{
    return excess(memory->rss, memory->file) + memory->swap;
}

/*
 * A block that was measured at rest keeps its figure, and gets only what nothing else explains of a
 * new peak of RSS, which is `rise`. Any other may have taken all that the rest left under
 * `ceiling`.
 */
static void judge_released(struct touched_blocks *blocks, const struct replay *replay,
                           struct touched_image *image, uint64_t floor, uint64_t ceiling,
                           uint64_t rise)
{
    g_autoptr(GArray) all = g_steal_pointer(&image->released);
    uint64_t most_unsettled = 0;
    for (guint i = 0; all && i < all->len; i++) {
        const struct released_block *block = &g_array_index(all, struct released_block, i);
        if (!block->is_settled && !(replay_site(replay, block->site)->flags & BLOCK_BACKS_HEAP))
            most_unsettled = MAX(most_unsettled, block->size - block->touched);
    }
    for (guint i = 0; all && i < all->len; i++) {
        const struct released_block *block = &g_array_index(all, struct released_block, i);
        uint64_t bound = block->is_settled
                             ? block->touched + excess(rise, most_unsettled + RSS_TOLERANCE)
                             : excess(ceiling, MIN(floor, block->others));
        uint64_t touched = CLAMP(bound, block->touched, block->size);
        struct touched_site *site = change_site(blocks, block->site);
        site->released += block->size;
        site->released_touched += touched;
        site->released_unmeasured += touched - block->touched;
    }
}

/* Sums over the image's heap and mappings. */
static struct usage host_usage(const struct replay *replay, uint32_t image)
{
    struct usage usage = {0};
    for (const struct ledger *ledger = replay_first_ledger(replay, image); ledger;
         ledger = ledger->next_of_image) {
        if (ledger->layer == LAYER_HEAP)
            usage.peak_bytes += ledger->usage.peak_bytes;
        if (ledger->layer == LAYER_HEAP || ledger->layer == LAYER_MAPPING)
            usage.allocated_bytes += ledger->usage.allocated_bytes;
    }
    return usage;
}

static void note_reading(struct touched_blocks *blocks, const struct replay *replay,
                         const struct process_memory_record *now)
{
    struct touched_image *image = touched_image(blocks, now->image);
    struct process_memory_record last = image->readings ? image->last : *now;
    struct usage usage = host_usage(replay, now->image);
    uint64_t highest =
        excess(MAX(now->peak_rss, now->rss), MIN(last.file, now->file)) + MAX(last.swap, now->swap);
    uint64_t rise = now->peak_rss > last.peak_rss ? excess(now->peak_rss, last.rss) : 0;
    rise = excess(rise, excess(now->file, last.file) + excess(usage.peak_bytes, image->heap_peak) +
                            round_bytes(image->measured_rise));
    judge_released(blocks, replay, image, MIN(without_files(&last), without_files(now)),
                   highest + RSS_TOLERANCE, rise);
    *image = (struct touched_image){
        .last = *now,
        .readings = image->readings + 1,
        .capacity = MAX(image->capacity, highest + RSS_TOLERANCE),
        /* A process that was killed leaves only its high-water mark; the rest is repeated. */
        .unseen_rise = now->rss == last.rss ? excess(rise, RSS_TOLERANCE) : 0,
        .allocated_bytes = usage.allocated_bytes,
        .heap_peak = usage.peak_bytes,
    };
}

static void end_image(struct touched_blocks *blocks, const struct replay *replay, uint32_t id)
{
    struct touched_image *image = touched_image(blocks, id);
    const struct image *ended = catalog_image(&replay->catalog, id);
    bool has_ended = ended->end_time != UINT64_MAX;
    /* What was allocated after the last reading may all have been touched. */
    uint64_t allocated = host_usage(replay, id).allocated_bytes;
    if (image->readings)
        image->capacity += allocated - image->allocated_bytes;
    image->allocated_bytes = allocated;
    judge_released(blocks, replay, image, 0, image->capacity, 0);
    if (has_ended && ended->end_reason != IMAGE_KILLED && ended->end_reason != IMAGE_GONE)
        image->unseen_rise = 0;
    for (const struct ledger *ledger = replay_first_ledger(replay, id); ledger;
         ledger = ledger->next_of_image)
        g_clear_pointer(&touched_ledger(blocks, ledger->id)->blocks, range_map_free);
}

static void note_totals(struct touched_site *site, const struct site_totals_record *sums)
{
    site->released = sums->released;
    site->released_touched = sums->released_touched;
    site->released_unmeasured = sums->released_unmeasured;
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    if (record->kind == RECORD_RESIDENCY)
        note_measurement(state, replay, &record->residency);
    else if (record->kind == RECORD_PROCESS_MEMORY && record->process_memory.rss)
        note_reading(state, replay, &record->process_memory);
    else if (record->kind == RECORD_IMAGE_END)
        end_image(state, replay, record->image_end.id);
    else if (record->kind == RECORD_SITE_TOTALS && record->site_totals.released)
        note_totals(change_site(state, replay->summed_site), &record->site_totals);
}

static void clear_ledger(void *ledger)
{
    g_clear_pointer(&((struct touched_ledger *)ledger)->blocks, range_map_free);
}

static void clear_image(void *image)
{
    g_clear_pointer(&((struct touched_image *)image)->released, g_array_unref);
}

struct touched_blocks *touched_blocks_start(struct replay *replay)
{
    static const struct batch_observer ignores_batches = {0};
    struct touched_blocks *blocks = g_new(struct touched_blocks, 1);
    *blocks =
        (struct touched_blocks){address_map_new(sizeof(struct touched_site)),
                                SLOTS_NEW(struct touched_ledger), SLOTS_NEW(struct touched_image)};
    g_array_set_clear_func(blocks->ledgers, clear_ledger);
    g_array_set_clear_func(blocks->images, clear_image);
    replay_observe_layers(replay,
                          (struct observer){.changed = changed,
                                            .record = note_record,
                                            .state = blocks,
                                            .batches = &ignores_batches},
                          1U << LAYER_HEAP | 1U << LAYER_MAPPING);
    return blocks;
}

void touched_blocks_finish(struct touched_blocks *blocks, const struct replay *replay)
{
    for (guint id = 1; id < replay->catalog.images->len; id++)
        end_image(blocks, replay, id);
}

void touched_blocks_free(struct touched_blocks *blocks)
{
    address_map_free(blocks->sites);
    g_array_unref(blocks->ledgers);
    g_array_unref(blocks->images);
    g_free(blocks);
}
