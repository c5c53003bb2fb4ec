#include "replay/batch.h"

#include "replay/sites.h"

/* A shorter row is not worth the calls of the observers. */
#define MIN_CHANGES 4
#define MAX_CHANGES 4096

struct batch_space {
    struct batch_site sites[MAX_CHANGES];
    struct batch_change changes[MAX_CHANGES];
};

/* What is left of the records. */
struct input {
    const struct packed_record *next, *end;
    const struct record *other;
};

/* A batch while it is filled. Levels are the ledger's live bytes less those at the start. */
struct sums {
    struct batch_space *space;
    size_t site_count, change_count;
    int64_t level, least, most;
    uint64_t top_time;
    uint32_t tops; /* how often `most` has risen */
    struct amount allocated;
    uint64_t microseconds;
};

static bool begins_row(const struct input *input)
{
    if (input->end - input->next < MIN_CHANGES || input->next->kind == PACKED_OTHER)
        return false;
    for (size_t i = 1; i < MIN_CHANGES; i++)
        if (input->next[i].ledger != input->next->ledger)
            return false;
    return true;
}

static uint64_t find_deadline(const struct replay *replay, const struct ledger *ledger)
{
    if (ledger->layer != LAYER_HEAP || ledger->closed || replay->time < replay->window.from ||
        replay_is_in_checkpoint(replay))
        return 0;
    uint64_t deadline = replay->window.to;
    const GArray *observers = replay->change_observers[LAYER_HEAP];
    for (guint i = 0; deadline && i < observers->len; i++) {
        const struct observer *observer = &g_array_index(observers, struct observer, i);
        if (!observer->batches)
            return 0;
        if (observer->batches->deadline) {
            uint64_t own = observer->batches->deadline(observer->state, replay, ledger);
            deadline = MIN(deadline, own);
        }
    }
    return deadline;
}

/* Before the site changes. If there has been a new top since its last change, it still has that. */
static inline void list_site(struct sums *sums, struct site *site, uint32_t id)
{
    if (!site->batch_place) {
        sums->space->sites[sums->site_count] =
            (struct batch_site){id, sums->tops, site->live, site->live};
        site->batch_place = ++sums->site_count;
        return;
    }
    struct batch_site *listed = &sums->space->sites[site->batch_place - 1];
    if (listed->tops != sums->tops) {
        listed->tops = sums->tops;
        listed->at_top = site->live;
    }
}

/* These two change nothing, and return false, for an event that needs more. */
static inline bool allocate(struct replay *replay, struct block_table *blocks, struct sums *sums,
                            const struct packed_record *record)
{
    uint64_t address = record->address, size = record->size;
    if (is_measured_for_residency(LAYER_HEAP, 0, size) || block_table_find(blocks, address))
        return false;
    uint32_t id = site_find(replay, record->ledger, record->stack, 0);
    *block_table_add(blocks, address) =
        (struct block){size, size, record->time, replay->next_serial++, false, id, record->thread};
    struct site *site = &g_array_index(replay->sites, struct site, id);
    list_site(sums, site, id);
    amount_add(&site->live, (struct amount){1, size});
    amount_add(&site->allocated, (struct amount){1, size});
    amount_add(&sums->allocated, (struct amount){1, size});
    sums->microseconds += record->microseconds;
    sums->level += (int64_t)size;
    if (sums->level > sums->most) {
        sums->most = sums->level;
        sums->top_time = record->time;
        sums->tops++;
    }
    sums->space->changes[sums->change_count++] =
        (struct batch_change){address, size, 0, id, record->thread, true};
    return true;
}

static inline bool release(struct replay *replay, struct block_table *blocks, struct sums *sums,
                           const struct packed_record *record)
{
    uint32_t *link = block_table_link(blocks, record->address);
    const struct block *block = block_table_at(blocks, link);
    if (!block || block->site == NO_SITE || is_measured_for_residency(LAYER_HEAP, 0, block->size))
        return false;
    struct site *site = &g_array_index(replay->sites, struct site, block->site);
    if (site->flags)
        return false;
    list_site(sums, site, block->site);
    site->live.count--;
    site->live.bytes -= block->size;
    sums->level -= (int64_t)block->size;
    sums->least = MIN(sums->least, sums->level);
    sums->space->changes[sums->change_count++] =
        (struct batch_change){record->address, block->size,   record->time - block->time,
                              block->site,     block->thread, false};
    block_table_remove(blocks, link);
    return true;
}

static void add_to_figures(struct figures *figures, const struct sums *sums, uint64_t top)
{
    uint64_t releases = sums->change_count - sums->allocated.count;
    amount_add(&figures->allocated, sums->allocated);
    amount_add(&figures->live, (struct amount){sums->allocated.count - releases, sums->level});
    figures->releases += releases;
    figures->allocation_time += sums->microseconds * NS_PER_US;
    if (sums->most)
        figures->peak_bytes = MAX(figures->peak_bytes, top);
}

/* Returns whether `top` is a new peak. */
static bool add_to_usage(struct usage *usage, const struct sums *sums, uint64_t top,
                         double variance)
{
    usage->live_bytes += sums->level;
    usage->live_blocks += 2 * (double)sums->allocated.count - (double)sums->change_count;
    usage->allocated_bytes += sums->allocated.bytes;
    usage->allocated_blocks += (double)sums->allocated.count;
    return sums->most && usage_note_peak(usage, top, variance);
}

static void finish(struct replay *replay, struct ledger *ledger, struct sums sums)
{
    for (size_t i = 0; i < sums.site_count; i++) {
        struct batch_site *listed = &sums.space->sites[i];
        struct site *site = &g_array_index(replay->sites, struct site, listed->id);
        list_site(&sums, site, listed->id);
        site->batch_place = 0;
    }
    struct total *total = ledger->total;
    uint64_t running_top = total->running_bytes + sums.most;
    total->running_bytes += sums.level;
    add_to_figures(&total->figures, &sums, running_top);
    add_to_figures(&ledger->figures, &sums, ledger->figures.live.bytes + sums.most);
    add_to_usage(&total->usage, &sums, running_top + total->running_small_bytes,
                 total->running_variance);
    struct change_batch batch = {
        .ledger = ledger,
        .below = sums.level - sums.least,
        .above = sums.most - sums.level,
        .top_time = sums.top_time,
        .new_peak = add_to_usage(&ledger->usage, &sums, ledger->usage.live_bytes + sums.most,
                                 ledger->usage.live_variance),
        .sites = sums.space->sites,
        .changes = sums.space->changes,
        .site_count = sums.site_count,
        .change_count = sums.change_count,
    };
    const GArray *observers = replay->change_observers[LAYER_HEAP];
    for (guint i = 0; i < observers->len; i++) {
        const struct observer *observer = &g_array_index(observers, struct observer, i);
        if (observer->batches->changed)
            observer->batches->changed(observer->state, replay, &batch);
    }
}

/* Returns whether it has taken any record. */
static bool feed_row(struct replay *replay, struct input *input)
{
    const struct packed_record *first = input->next, *record = first;
    const struct packed_record *end = first + MIN(input->end - first, MAX_CHANGES);
    uint32_t id = first->ledger;
    struct ledger *ledger = replay->ledgers->pdata[id];
    struct block_table *blocks = ledger->blocks;
    uint64_t deadline = find_deadline(replay, ledger);
    if (first->time >= deadline)
        return false;
    if (!replay->batch_space)
        replay->batch_space = g_new(struct batch_space, 1);

    struct sums sums = {.space = replay->batch_space};
    for (; record < end && record->time < deadline; record++) {
        if (record->ledger == id) {
            if (!(record->kind == PACKED_ALLOCATION ? allocate(replay, blocks, &sums, record)
                                                    : release(replay, blocks, &sums, record)))
                break;
        } else if (record->kind == PACKED_OTHER && record_defines_stack(input->other->kind)) {
            catalog_feed(&replay->catalog, input->other++);
        } else {
            break;
        }
    }
    if (record == first)
        return false;
    input->next = record;
    replay->time = record[-1].time;
    finish(replay, ledger, sums);
    return true;
}

void replay_feed_packed(struct replay *replay, const struct record_batch *records)
{
    struct input input = {records->packed, records->packed + records->count, records->others};
    while (input.next < input.end) {
        if (begins_row(&input) && feed_row(replay, &input))
            continue;
        struct record unpacked;
        bool is_other = input.next->kind == PACKED_OTHER;
        if (!is_other)
            packed_record_unpack(input.next, &unpacked);
        replay_feed(replay, is_other ? input.other++ : &unpacked);
        input.next++;
    }
}
