/*
 * OUT OF MEMORY: failed requests, and the blocks that were live then. Looking at those takes a pass
 * over the ledger, so it is done only at a stack's first failure, and for a few stacks.
 */
#include "analyzers/usage/out_of_memory.h"

#include "analyzers/core/describe.h"
#include "analyzers/core/stack_section.h"
#include "base/range_map.h"

#define MAX_STACKS 16
#define MAX_BLOCKS 10

const char *const FAILURE_ROLE_NAMES[ROLE_COUNT] = {"request", "largest", "newest"};

struct listed_block {
    uint64_t address, size, time;
    uint32_t site; /* 0 in an empty place */
};

struct failure {
    const struct ledger *ledger;
    uint32_t stack;
    uint64_t count, latest_time, live_bytes;
    struct usage usage;
    struct listed_block blocks[ROLE_COUNT][MAX_BLOCKS]; /* the request has one, with no site */
};

static void clear_failures(void *slot)
{
    g_clear_pointer((GArray **)slot, g_array_unref);
}

static void *start(struct analysis *analysis)
{
    return analysis_slots(analysis, sizeof(GArray *), clear_failures);
}

static bool outranks(const struct listed_block *a, const struct listed_block *b,
                     enum failure_role role)
{
    int by_size = role == ROLE_LARGEST ? COMPARE(a->size, b->size) : 0;
    return !b->site ||
           (by_size ?: COMPARE(a->time, b->time) ?: COMPARE(a->address, b->address)) > 0;
}

static void offer(struct failure *failure, const struct replay *replay, const struct block *block,
                  uint64_t address, uint64_t size)
{
    /* A sample says nothing of which small blocks were the largest or the newest. */
    if (!block->site || site_is_estimated(replay, replay_site(replay, block->site)))
        return;
    struct listed_block listed = {address, size, block->time, block->site};
    for (enum failure_role role = ROLE_LARGEST; role < ROLE_COUNT; role++) {
        struct listed_block *best = failure->blocks[role];
        for (int place = MAX_BLOCKS; place-- > 0 && outranks(&listed, &best[place], role);) {
            if (place + 1 < MAX_BLOCKS)
                best[place + 1] = best[place];
            best[place] = listed;
        }
    }
}

static void find_live_blocks(struct failure *failure, const struct replay *replay,
                             const struct ledger *ledger)
{
    size_t position = 0;
    uint64_t address;
    for (const struct block *block;
         ledger->blocks && (block = block_table_next(ledger->blocks, &position, &address));)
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
    failure->ledger = ledger;
    failure->stack = request->stack;
    failure->blocks[ROLE_REQUEST][0] = (struct listed_block){0, request->size, record->time, 0};
    failure->live_bytes = ledger->figures.live.bytes;
    failure->usage = ledger->usage;
    find_live_blocks(failure, replay, ledger);
}

/*
 * The last is the likeliest to have ended the program, and the outermost of those that one request
 * causes. Programs try mappings that they can do without, so those count only if the run failed.
 */
static const struct failure *find_last(GArray *by_ledger, const struct catalog *catalog)
{
    const struct failure *last = NULL;
    bool run_failed = catalog_info_number(catalog, INFO_TARGET_STATUS);
    for (guint id = 1; id < by_ledger->len; id++) {
        const GArray *failures = *SLOT(by_ledger, GArray *, id);
        for (guint i = 0; failures && i < failures->len; i++) {
            const struct failure *failure = &g_array_index(failures, struct failure, i);
            enum layer layer = failure->ledger->layer;
            if ((run_failed || (layer != LAYER_MAPPING && layer != LAYER_DRIVER)) &&
                (!last || failure->latest_time >= last->latest_time))
                last = failure;
        }
    }
    return last;
}

static uint32_t stack_of(const struct analysis *analysis, const struct failure *failure,
                         const struct listed_block *block)
{
    return block->site ? replay_site(analysis->replay, block->site)->stack : failure->stack;
}

static void finish(void *state, struct analysis *analysis)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    const struct failure *failure = find_last(state, catalog);
    if (!failure)
        return;
    const struct ledger *ledger = failure->ledger;
    const struct listed_block *request = failure->blocks[ROLE_REQUEST];
    GString *text = g_string_new(NULL);
    g_string_printf(text, "OUT OF MEMORY: a request failed in %s at %.2f s, with %s live",
                    describe_memory(analysis, ledger->total), (double)request->time / NS_PER_SECOND,
                    ESTIMATE_TEXT(failure->usage.live_bytes, usage_is_estimated(&failure->usage)));
    if (catalog->process_count > 1)
        g_string_append_printf(text, " in PID %u", catalog_image(catalog, ledger->image)->pid);
    if (ledger->figures.failures > 1)
        g_string_append_printf(text, " (%s failures)", COUNT_TEXT(ledger->figures.failures));

    struct last_failure last = {.headline =
                                    ANALYSIS_KEEP(analysis, g_string_free(text, FALSE), g_free)};
    for (enum failure_role role = 0; role < ROLE_COUNT; role++) {
        const struct listed_block *block = failure->blocks[role];
        last.bytes[role] = block->size;
        if (block == request || block->site)
            last.places[role] =
                describe_stack(analysis, ledger, stack_of(analysis, failure, block));
    }
    analysis->failure = ANALYSIS_COPY(analysis, last);
    struct finding finding =
        analysis_finding(analysis, FINDING_FAILURE, ledger, failure->stack, request->size);
    finding.topic = TOPIC_FAILURE;
    findings_add(analysis->findings, finding, "%s. It asked for %s.", last.headline,
                 SIZE_TEXT(request->size));
}

static void put_failure(const struct analysis *analysis, struct table *table,
                        const struct failure *failure, unsigned number)
{
    uint64_t shown = MIN(analysis->options->cutoff ?: MAX_BLOCKS, MAX_BLOCKS);
    for (enum failure_role role = 0; role < ROLE_COUNT; role++) {
        for (unsigned i = 0; i < shown; i++) {
            const struct listed_block *block = &failure->blocks[role][i];
            if (role == ROLE_REQUEST ? i : !block->site)
                break;
            uint32_t listed = stack_cells_put(
                analysis, table, failure->ledger, stack_of(analysis, failure, block),
                (struct amount){block->site ? 1 : failure->count, block->size});
            table_put_number(table, number);
            table_put_text(table, FAILURE_ROLE_NAMES[role]);
            table_put_number(table, block->time);
            table_put_hex(table, block->site, block->address);
            table_put_numbers(table, failure->live_bytes, failure->usage.live_bytes);
            table_put_flag(table, usage_is_estimated(&failure->usage));
            table_put_number(table, listed);
        }
    }
}

static void tabulate(void *state, struct analysis *analysis)
{
    struct table *table =
        tables_add(analysis->tables, "OUT OF MEMORY", STACK_COLUMNS, "FAILURE", "ROLE", "TIME (ns)",
                   "ADDRESS", "LIVE BYTES", "TOTAL LIVE BYTES", "ESTIMATED");
    table_add_hidden_columns(table, "stack");
    unsigned number = 0;
    for (guint id = 1; id < analysis->replay->ledgers->len; id++) {
        const GArray *failures = *SLOT(state, GArray *, id);
        for (guint i = 0; failures && i < failures->len; i++)
            put_failure(analysis, table, &g_array_index(failures, struct failure, i), ++number);
    }
}

const struct analyzer out_of_memory_analyzer = {
    .start = start, .record = note_failure, .finish = finish, .tabulate = tabulate};
