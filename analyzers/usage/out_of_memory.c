/*
 * OUT OF MEMORY: failed requests, and the blocks that were live then. Looking at those takes a pass
 * over the ledger, so it is done only at a stack's first failure, and for a few stacks.
 */

#include "analyzers/core/stack_section.h"
#include "base/address_map.h"
#include "base/range_map.h"

#define MAX_STACKS 16
#define MAX_BLOCKS 10

enum role {
    LARGEST,
    NEWEST,
    ROLE_COUNT
};
static const char *const ROLE_NAMES[] = {"largest", "newest"};

struct witness {
    uint64_t address, size, time;
    uint32_t site; /* 0 in an empty place */
};

struct failure {
    uint32_t stack;
    uint64_t count, size, time, latest_time, live_bytes;
    struct witness witnesses[ROLE_COUNT][MAX_BLOCKS];
};

static void clear_failures(void *slot)
{
    g_clear_pointer((GArray **)slot, g_array_unref);
}

static void *start(void)
{
    GArray *by_ledger = SLOTS_NEW(GArray *);
    g_array_set_clear_func(by_ledger, clear_failures);
    return by_ledger;
}

static bool outranks(const struct witness *a, const struct witness *b, enum role role)
{
    int by_size = role == LARGEST ? COMPARE(a->size, b->size) : 0;
    return !b->site ||
           (by_size ?: COMPARE(a->time, b->time) ?: COMPARE(a->address, b->address)) > 0;
}

static void offer(struct failure *failure, const struct replay *replay, const struct block *block,
                  uint64_t address, uint64_t size)
{
    if (!block->site || site_is_sampled(replay_site(replay, block->site)))
        return;
    struct witness witness = {address, size, block->time, block->site};
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        struct witness *best = failure->witnesses[role];
        for (int place = MAX_BLOCKS; place-- > 0 && outranks(&witness, &best[place], role);) {
            if (place + 1 < MAX_BLOCKS)
                best[place + 1] = best[place];
            best[place] = witness;
        }
    }
}

static void find_witnesses(struct failure *failure, const struct replay *replay,
                           const struct ledger *ledger)
{
    size_t position = 0;
    uint64_t address;
    for (const struct block *block;
         ledger->blocks && (block = address_map_next(ledger->blocks, &position, &address));)
        offer(failure, replay, block, address, block->size);
    for (const struct range *range = ledger->ranges ? range_map_next(ledger->ranges, 0) : NULL;
         range; range = range_map_next(ledger->ranges, range->end))
        offer(failure, replay, range->value, range->start, range->end - range->start);
}

static void note_failure(void *state, const struct replay *replay, const struct record *record)
{
    if (record->kind != RECORD_FAILURE)
        return;
    const struct allocation_record *request = &record->allocation;
    GArray **slot = SLOT(state, GArray *, request->ledger);
    GArray *failures = *slot = *slot ?: SLOTS_NEW(struct failure);
    guint index = 0;
    while (index < failures->len &&
           g_array_index(failures, struct failure, index).stack != request->stack)
        index++;
    if (index == MAX_STACKS)
        return;
    struct failure *failure = SLOT(failures, struct failure, index);
    failure->latest_time = record->time;
    if (failure->count++)
        return;
    const struct ledger *ledger = replay_ledger(replay, request->ledger);
    failure->stack = request->stack;
    failure->size = request->size;
    failure->time = record->time;
    failure->live_bytes = ledger->figures.live.bytes;
    find_witnesses(failure, replay, ledger);
}

struct listing {
    const struct analysis *analysis;
    struct table *table;
    const struct ledger *ledger;
    const struct failure *failure;
    unsigned number;
};

static void put_row(const struct listing *listing, const char *role, uint32_t stack, uint64_t count,
                    const struct witness *block)
{
    struct table *table = listing->table;
    size_t callers = stack_cells_put(listing->analysis, table, listing->ledger, stack,
                                     (struct amount){count, block->size});
    table_put_number(table, listing->number);
    table_put_text(table, role);
    table_put_number(table, block->time);
    table_put_hex(table, block->site, block->address);
    table_put_number(table, listing->failure->live_bytes);
    table_put_number(table, listing->ledger->id);
    table_put_number(table, callers);
    table_put_number(table, listing->failure->latest_time);
}

static void put_failure(const struct listing *listing)
{
    const struct failure *failure = listing->failure;
    uint64_t shown = MIN(listing->analysis->cutoff ?: MAX_BLOCKS, MAX_BLOCKS);
    put_row(listing, "request", failure->stack, failure->count,
            &(struct witness){.size = failure->size, .time = failure->time});
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct witness *best = failure->witnesses[role];
        for (unsigned i = 0; i < shown && best[i].site; i++)
            put_row(listing, ROLE_NAMES[role],
                    replay_site(listing->analysis->replay, best[i].site)->stack, 1, &best[i]);
    }
}

static void finish(void *state, struct analysis *analysis)
{
    struct table *table = stack_table_add(analysis, "OUT OF MEMORY");
    table_add_columns(table, "FAILURE", "ROLE", "TIME (ns)", "ADDRESS", "LIVE BYTES", NULL);
    table_add_hidden_column(table, "ledger");
    table_add_hidden_column(table, "callers");
    table_add_hidden_column(table, "latest time");
    unsigned number = 0;
    for (guint id = 1; id < analysis->replay->ledgers->len; id++) {
        const GArray *failures = *SLOT(state, GArray *, id);
        for (guint i = 0; failures && i < failures->len; i++)
            put_failure(&(struct listing){analysis, table, replay_ledger(analysis->replay, id),
                                          &g_array_index(failures, struct failure, i), ++number});
    }
}

const struct analyzer out_of_memory_analyzer = {
    .start = start, .record = note_failure, .finish = finish, .stop = analyzer_free_array};
