/*
 * `blocks`: the lifetimes of pool and device blocks. Where they are too many, those of one stack
 * that lived at nearly the same time are merged, so that a leak keeps its shape. Then the least go.
 */
#include "analyzers/device/owner_kind.h"
#include "analyzers/page/page.h"
#include "base/address_map.h"

#define MAX_OF_A_LEDGER 3000
#define MAX_IN_ALL 12000
/* Into how many intervals the run is divided, to tell which times are nearly the same. */
#define MAX_INTERVALS 256
#define MIN_INTERVALS 16

struct life {
    uint64_t start, end, bytes;
    uint64_t latest_use, idle_from, idle_to;
    uint64_t count;
    uint32_t site, owner;
    bool is_over;
};

struct lives {
    struct address_map *live;
    GArray *over;
    uint64_t width;    /* of an interval; a life that is shorter is brief */
    double least_area; /* what a brief life must exceed to have a chance */
    uint64_t count;
};

struct blocks {
    GArray *ledgers; /* struct lives */
    bool has_accesses;
};

static void clear_lives(void *slot)
{
    struct lives *lives = slot;
    g_clear_pointer(&lives->live, address_map_free);
    g_clear_pointer(&lives->over, g_array_unref);
}

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(
        analysis,
        (struct blocks){analysis_slots(analysis, sizeof(struct lives), clear_lives), false});
}

static double area(const struct life *life)
{
    return (double)life->bytes * ((double)(life->end - life->start) + 1);
}

static bool is_brief(const struct life *life, uint64_t width)
{
    return life->end - life->start < width;
}

/* Lives that are equal here and not brief overlap, as they all span the end of one interval. */
static int compare_intervals(const void *left, const void *right, void *width)
{
    const struct life *a = left, *b = right;
    uint64_t unit = *(uint64_t *)width;
    return COMPARE(is_brief(a, unit), is_brief(b, unit)) ?: COMPARE(a->site, b->site) ?:
           COMPARE(a->start / unit, b->start / unit) ?: COMPARE(a->end / unit, b->end / unit) ?:
           COMPARE(a->owner, b->owner) ?: COMPARE(a->is_over, b->is_over);
}

static int largest_first(const void *left, const void *right, void *width)
{
    const struct life *a = left, *b = right;
    return COMPARE(is_brief(a, *(uint64_t *)width), is_brief(b, *(uint64_t *)width)) ?:
           COMPARE(area(b), area(a)) ?: COMPARE(a->start, b->start) ?: COMPARE(a->site, b->site);
}

static int earliest_first(const void *left, const void *right)
{
    return COMPARE(((const struct life *)left)->start, ((const struct life *)right)->start);
}

/* The times become means, weighted by bytes. */
static void merge_life(struct life *into, const struct life *life)
{
    double share = (double)life->bytes / (double)MAX(into->bytes + life->bytes, 1);
    into->start += (int64_t)(share * (double)(int64_t)(life->start - into->start));
    into->end += (int64_t)(share * (double)(int64_t)(life->end - into->end));
    into->idle_from = CLAMP(MAX(into->idle_from, life->idle_from), into->start, into->end);
    into->idle_to = CLAMP(MIN(into->idle_to, life->idle_to), into->idle_from, into->end);
    into->bytes += life->bytes;
    into->count += life->count;
}

/* Returns how many are left that are not brief. */
static guint merge_alike(GArray *lives, uint64_t width)
{
    g_array_sort_with_data(lives, compare_intervals, &width);
    struct life *all = (struct life *)lives->data;
    guint kept = 0, lasting = 0;
    for (guint i = 0; i < lives->len; i++) {
        bool lasts = !is_brief(&all[i], width);
        if (kept && lasts && !compare_intervals(&all[kept - 1], &all[i], &width)) {
            merge_life(&all[kept - 1], &all[i]);
        } else {
            all[kept++] = all[i];
            lasting += lasts;
        }
    }
    g_array_set_size(lives, kept);
    return lasting;
}

/* Lasting lives and brief ones may each have half of the places. */
static void thin(struct lives *lives, const struct replay *replay, guint most)
{
    GArray *all = lives->over;
    uint64_t duration = excess(replay->time, replay->window.from);
    lives->width = duration / MAX_INTERVALS + 1;
    for (unsigned intervals = MAX_INTERVALS; all->len > most && intervals >= MIN_INTERVALS;
         intervals /= 4)
        if (merge_alike(all, duration / intervals + 1) <= most / 2)
            break;
    if (all->len <= most)
        return;
    g_array_sort_with_data(all, largest_first, &lives->width);
    guint lasting = 0;
    while (lasting < all->len && !is_brief(SLOT(all, struct life, lasting), lives->width))
        lasting++;
    guint kept = MIN(lasting, most - MIN(all->len - lasting, most / 2));
    g_array_remove_range(all, kept, lasting - kept);
    if (all->len > most)
        lives->least_area = area(SLOT(all, struct life, most));
    g_array_set_size(all, MIN(all->len, most));
}

static void add_life(struct lives *lives, const struct replay *replay, const struct life *life)
{
    if (is_brief(life, lives->width) && area(life) <= lives->least_area)
        return;
    if (g_array_append_vals(lives->over, life, 1)->len == 2 * MAX_OF_A_LEDGER)
        thin(lives, replay, MAX_OF_A_LEDGER);
}

static void note_use(struct life *life, uint64_t time)
{
    if (time - life->latest_use > life->idle_to - life->idle_from) {
        life->idle_from = life->latest_use;
        life->idle_to = time;
    }
    life->latest_use = time;
}

static void end_life(struct life *life, uint64_t time)
{
    life->end = MAX(time, life->latest_use);
    note_use(life, life->end);
}

static void changed(void *state, const struct replay *replay, const struct change *change)
{
    struct lives *lives = SLOT(((struct blocks *)state)->ledgers, struct lives, change->ledger->id);
    uint64_t time = change->time;
    struct life life = {
        time, time, change->bytes, time, time, time, 1, .site = change->block->site};
    if (!lives->live)
        *lives =
            (struct lives){address_map_new(sizeof life), SLOTS_NEW(struct life), .least_area = -1};
    if (change->cause == CHANGE_ALLOCATED) {
        bool added;
        *(struct life *)address_map_insert(lives->live, change->address, &added) = life;
        lives->count++;
        return;
    }
    address_map_take(lives->live, change->address, &life);
    end_life(&life, time);
    life.is_over = true;
    add_life(lives, replay, &life);
}

static struct life *find_life(struct blocks *blocks, uint32_t ledger, uint64_t address)
{
    const struct lives *lives = SLOT(blocks->ledgers, struct lives, ledger);
    return lives->live ? address_map_find(lives->live, address) : NULL;
}

static enum owner_kind kind_of_owner(const struct replay *replay, uint32_t owner)
{
    return owner ? owner_kind_of(catalog_text(&replay->catalog, owner)) : BY_LIBRARY;
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    struct blocks *blocks = state;
    if (record->kind == RECORD_ACCESS) {
        struct life *life = find_life(blocks, record->access.ledger, record->access.address);
        blocks->has_accesses = true;
        if (life)
            note_use(life, record->time);
    } else if (record->kind == RECORD_OWNER) {
        struct life *life = find_life(blocks, record->owner.ledger, record->owner.address);
        if (life &&
            kind_of_owner(replay, record->owner.owner) <= kind_of_owner(replay, life->owner))
            life->owner = record->owner.owner;
    }
}

static void choose_lives(struct lives *lives, const struct replay *replay, uint64_t end, guint most)
{
    size_t position = 0;
    uint64_t address;
    for (struct life *life; (life = address_map_next(lives->live, &position, &address));) {
        end_life(life, end);
        add_life(lives, replay, life);
    }
    thin(lives, replay, most);
    g_array_sort(lives->over, earliest_first);
}

static void put_life(const struct blocks *blocks, const struct analysis *analysis,
                     struct table *table, const struct life *life)
{
    const struct replay *replay = analysis->replay;
    table_put_numbers(table, replay_site(replay, life->site)->ledger, analysis->nodes[life->site],
                      life->start);
    table_put_if(table, life->is_over, life->end);
    table_put_numbers(table, life->bytes, life->count);
    table->omitted -= life->count;
    table_put_if(table, blocks->has_accesses, life->idle_from);
    table_put_if(table, blocks->has_accesses, life->idle_to);
    table_put_text(table, life->owner ? catalog_text(&replay->catalog, life->owner) : NULL);
}

static void tabulate(void *state, struct analysis *analysis)
{
    struct blocks *blocks = state;
    const struct replay *replay = analysis->replay;
    struct table *table = tables_add(analysis->tables, "blocks", "ledger", "node", "start", "end",
                                     "bytes", "count", "idle from", "idle to", "owner");
    guint sharers = 0;
    for (guint id = 1; id < blocks->ledgers->len; id++)
        sharers += page_has(analysis, replay_ledger(replay, id)) &&
                   SLOT(blocks->ledgers, struct lives, id)->live;
    for (guint id = 1; id < blocks->ledgers->len; id++) {
        struct lives *lives = SLOT(blocks->ledgers, struct lives, id);
        table->omitted += lives->count;
        if (!page_has(analysis, replay_ledger(replay, id)) || !lives->live)
            continue;
        choose_lives(lives, replay, replay_image_end(replay, replay_ledger(replay, id)->image),
                     MIN(MAX_OF_A_LEDGER, MAX_IN_ALL / MAX(sharers, 1)));
        for (guint i = 0; i < lives->over->len; i++)
            put_life(blocks, analysis, table, SLOT(lives->over, struct life, i));
    }
}

const struct analyzer page_blocks_analyzer = {.for_page = true,
                                              .layers = POOL_AND_DEVICE,
                                              .start = start,
                                              .changed = changed,
                                              .record = note_record,
                                              .tabulate = tabulate};
