/* BLOCK ACCESSES: which launches access the blocks of each stack. */
#include <string.h>

#include "analyzers/core/stack_section.h"
#include "base/address_map.h"

#define FLAG_BITS 3

struct accesses {
    struct address_map *latest_names; /* by image and thread */
    /* By site, then name and flags. A row's `detail` is the latter half. */
    struct address_map *amounts;
};

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(analysis,
                         (struct accesses){analysis_map(analysis, sizeof(uint32_t)),
                                           analysis_map(analysis, sizeof(struct amount))});
}

static void *zeroed_entry(struct address_map *map, uint32_t high, uint32_t low, size_t size)
{
    bool added;
    void *value = address_map_insert(map, (uint64_t)high << 32 | low, &added);
    return added ? memset(value, 0, size) : value;
}

static uint32_t *latest_name(struct accesses *state, uint32_t image, uint32_t thread)
{
    return zeroed_entry(state->latest_names, image, thread, sizeof(uint32_t));
}

static void count(void *pointer, const struct replay *replay, const struct record *record)
{
    struct accesses *state = pointer;
    if (record->kind == RECORD_LAUNCH)
        *latest_name(state, record->launch.image, record->launch.thread) = record->launch.name;
    if (record->kind != RECORD_ACCESS)
        return;
    const struct access_record *access = &record->access;
    const struct ledger *ledger = replay_ledger(replay, access->ledger);
    const struct block *block = ledger_block(ledger, access->address);
    if (!block || !block->site)
        return;
    uint32_t detail = *latest_name(state, ledger->image, access->thread) << FLAG_BITS |
                      (access->flags & ALL_ACCESS_FLAGS);
    amount_add(zeroed_entry(state->amounts, block->site, detail, sizeof(struct amount)),
               (struct amount){1, access->bytes});
}

static void put_further(const struct analysis *analysis, struct table *table,
                        const struct stack_row *row)
{
    static const char *const DIRECTIONS[] = {"unknown", "read", "write", "read and write"};
    table_put_texts(table,
                    catalog_launch_name(&analysis->replay->catalog, row->detail >> FLAG_BITS),
                    DIRECTIONS[row->detail & (ACCESS_READ | ACCESS_WRITE)]);
    table_put_flag(table, row->detail & ACCESS_INFERRED);
}

static void finish(void *pointer, struct analysis *analysis)
{
    const struct accesses *state = pointer;
    OWNED(address_map) *merged = address_map_new(sizeof(struct amount));
    size_t position = 0;
    uint64_t key;
    for (const struct amount *part; (part = address_map_next(state->amounts, &position, &key));)
        amount_add(zeroed_entry(merged, call_stacks_leader(analysis->stacks, key >> 32), key,
                                sizeof *part),
                   *part);

    struct stack_section *section =
        stack_section_add(analysis, (struct stack_section){SECTION_OTHER,
                                                           "BLOCK ACCESSES",
                                                           {"LAUNCH", "ACCESS", "INFERRED"},
                                                           .put_further = put_further});
    position = 0;
    for (const struct amount *sum; (sum = address_map_next(merged, &position, &key));)
        stack_section_offer(
            analysis, section,
            (struct stack_row){
                .site = key >> 32, .rate = sum->count, .amount = *sum, .detail = (uint32_t)key});
    stack_section_rank(analysis, section);
}

const struct analyzer block_accesses_analyzer = {.start = start, .record = count, .finish = finish};
