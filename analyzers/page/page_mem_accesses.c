/* `touched blocks` and `touches`: an even sample of the loads and stores of the busiest blocks. */
#include "analyzers/page/page.h"
#include "base/address_map.h"

#define MAX_FOLLOWED 256
#define MAX_SHOWN 12
#define MAX_MEM_ACCESSES 3000

struct mem_access {
    uint64_t order, time, offset;
    uint32_t bytes, flags;
};

struct accessed_block {
    uint64_t size, count;
    uint32_t site;
    GArray *sample;
};

struct mem_accesses {
    struct analysis *analysis;
    struct address_map *blocks; /* by serial number */
    GRand *random;
};

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(
        analysis,
        (struct mem_accesses){analysis, analysis_map(analysis, sizeof(struct accessed_block)),
                              ANALYSIS_KEEP(analysis, g_rand_new_with_seed(1), g_rand_free)});
}

static struct accessed_block *follow(struct mem_accesses *state, const struct block *block)
{
    struct accessed_block *accessed = address_map_find(state->blocks, block->serial);
    if (accessed || address_map_count(state->blocks) == MAX_FOLLOWED)
        return accessed;
    bool added;
    accessed = address_map_insert(state->blocks, block->serial, &added);
    *accessed = (struct accessed_block){block->size, 0, block->site,
                                        ANALYSIS_SLOTS(state->analysis, struct mem_access)};
    return accessed;
}

/* At random, as every Nth would fall into step with a loop. */
static void note_record(void *pointer, const struct replay *replay, const struct record *record)
{
    struct mem_accesses *state = pointer;
    const struct mem_access_record *access = &record->mem_access;
    const struct block *block = record->kind == RECORD_MEM_ACCESS && !access->watch
                                    ? replay_touched_block(replay, access)
                                    : NULL;
    struct accessed_block *accessed = block && block->site ? follow(state, block) : NULL;
    if (!accessed)
        return;
    uint64_t order = accessed->count++;
    uint64_t place = order < MAX_MEM_ACCESSES
                         ? order
                         : (uint64_t)(g_rand_double(state->random) * (double)accessed->count);
    if (place < MAX_MEM_ACCESSES)
        *SLOT(accessed->sample, struct mem_access, place) =
            (struct mem_access){order, record->time, access->offset, access->bytes, access->flags};
}

static int busiest_first(const void *left, const void *right)
{
    const struct accessed_block *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->count, a->count) ?: COMPARE(a->site, b->site);
}

static void put_sample(struct table *table, guint id, const GArray *sample)
{
    for (guint i = 0; i < sample->len; i++) {
        const struct mem_access *access = &g_array_index(sample, struct mem_access, i);
        table_put_numbers(table, id, access->order, access->time, access->offset, access->bytes);
        table_put_text(table, access->flags & ACCESS_WRITE ? "store" : "load");
    }
}

static void tabulate(void *pointer, struct analysis *analysis)
{
    const struct mem_accesses *state = pointer;
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    size_t position = 0;
    uint64_t serial;
    for (void *each; (each = address_map_next(state->blocks, &position, &serial));)
        g_ptr_array_add(all, each);
    g_ptr_array_sort(all, busiest_first);

    struct table *blocks = tables_add(analysis->tables, "touched blocks", "block", "bytes", "count",
                                      "pid", "function", "source");
    struct table *accesses = tables_add(analysis->tables, "touches", "block", "order", "time",
                                        "offset", "bytes", "kind");
    for (guint id = 0; id < MIN(all->len, MAX_SHOWN); id++) {
        const struct accessed_block *accessed = all->pdata[id];
        const struct replay *replay = analysis->replay;
        const struct ledger *ledger =
            replay_ledger(replay, replay_site(replay, accessed->site)->ledger);
        OWNED_STACK printed;
        call_stacks_print(analysis->stacks, accessed->site, &printed);
        table_put_numbers(blocks, id, accessed->size, accessed->count,
                          catalog_image(&replay->catalog, ledger->image)->pid);
        table_put_texts(blocks, printed.function, printed.source);
        put_sample(accesses, id, accessed->sample);
    }
}

const struct analyzer page_mem_accesses_analyzer = {
    .for_page = true, .start = start, .record = note_record, .tabulate = tabulate};
