/* `blocks`: the lifetimes of the pool and device blocks that cover the most bytes and time. */
#include "analyzers/device/owner_kind.h"
#include "analyzers/page/page.h"
#include "base/address_map.h"

#define MAX_OF_A_LEDGER 3000
#define MAX_IN_ALL 12000

struct life {
    uint64_t start, end, bytes;
    uint64_t latest_use, idle_from, idle_to;
    uint32_t site, owner;
    bool is_over;
};

struct lives {
    struct address_map *live;
    GArray *over;
    double least_area; /* what a life must exceed to have a chance */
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

static int largest_first(const void *left, const void *right)
{
    const struct life *a = left, *b = right;
    return COMPARE(area(b), area(a)) ?: COMPARE(a->start, b->start) ?: COMPARE(a->site, b->site);
}

static int earliest_first(const void *left, const void *right)
{
    return COMPARE(((const struct life *)left)->start, ((const struct life *)right)->start);
}

static void keep_largest(GArray *lives, guint most)
{
    g_array_sort(lives, largest_first);
    g_array_set_size(lives, MIN(lives->len, most));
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

static void changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    struct lives *lives = SLOT(((struct blocks *)state)->ledgers, struct lives, change->ledger->id);
    uint64_t time = change->time;
    struct life life = {time, time, change->bytes, time, time, time, .site = change->block->site};
    if (!lives->live)
        *lives = (struct lives){address_map_new(sizeof life), SLOTS_NEW(struct life), -1, 0};
    if (change->cause == CHANGE_ALLOCATED) {
        bool added;
        *(struct life *)address_map_insert(lives->live, change->address, &added) = life;
        lives->count++;
        return;
    }
    address_map_take(lives->live, change->address, &life);
    end_life(&life, time);
    life.is_over = true;
    if (area(&life) <= lives->least_area)
        return;
    g_array_append_val(lives->over, life);
    if (lives->over->len == 2 * MAX_OF_A_LEDGER) {
        keep_largest(lives->over, MAX_OF_A_LEDGER);
        lives->least_area = area(SLOT(lives->over, struct life, MAX_OF_A_LEDGER - 1));
    }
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

/* Those still live may have half of the places, or a leak of small blocks would not show. */
static void choose_lives(struct lives *lives, uint64_t end, guint most)
{
    g_autoptr(GArray) left = SLOTS_NEW(struct life);
    size_t position = 0;
    uint64_t address;
    for (struct life *life; (life = address_map_next(lives->live, &position, &address));) {
        end_life(life, end);
        g_array_append_vals(left, life, 1);
    }
    keep_largest(left, most - MIN(lives->over->len, most / 2));
    keep_largest(lives->over, most - left->len);
    g_array_append_vals(lives->over, left->data, left->len);
    g_array_sort(lives->over, earliest_first);
}

static void put_life(const struct blocks *blocks, const struct analysis *analysis,
                     struct table *table, const struct life *life)
{
    const struct replay *replay = analysis->replay;
    table_put_numbers(table, replay_site(replay, life->site)->ledger, analysis->nodes[life->site],
                      life->start);
    table_put_if(table, life->is_over, life->end);
    table_put_number(table, life->bytes);
    table_put_if(table, blocks->has_accesses, life->idle_from);
    table_put_if(table, blocks->has_accesses, life->idle_to);
    table_put_text(table, life->owner ? catalog_text(&replay->catalog, life->owner) : NULL);
}

static void tabulate(void *state, struct analysis *analysis)
{
    struct blocks *blocks = state;
    const struct replay *replay = analysis->replay;
    struct table *table = tables_add(analysis->tables, "blocks", "ledger", "node", "start", "end",
                                     "bytes", "idle from", "idle to", "owner");
    guint sharers = 0;
    for (guint id = 1; id < blocks->ledgers->len; id++)
        sharers += analysis->on_page[id] && SLOT(blocks->ledgers, struct lives, id)->live;
    for (guint id = 1; id < blocks->ledgers->len; id++) {
        struct lives *lives = SLOT(blocks->ledgers, struct lives, id);
        table->omitted += lives->count;
        if (!analysis->on_page[id] || !lives->live)
            continue;
        choose_lives(lives, replay_image_end(replay, replay_ledger(replay, id)->image),
                     MIN(MAX_OF_A_LEDGER, MAX_IN_ALL / MAX(sharers, 1)));
        for (guint i = 0; i < lives->over->len; i++)
            put_life(blocks, analysis, table, SLOT(lives->over, struct life, i));
        table->omitted -= lives->over->len;
    }
}

const struct analyzer page_blocks_analyzer = {.for_page = true,
                                              .layers = POOL_AND_DEVICE,
                                              .start = start,
                                              .changed = changed,
                                              .record = note_record,
                                              .tabulate = tabulate};
