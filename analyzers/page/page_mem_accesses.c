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

struct touched {
    uint64_t size, count;
    uint32_t site;
    GArray *sample;
};

struct mem_accesses {
    struct address_map *blocks; /* by serial number */
    GRand *random;
};

static void *start(void)
{
    struct mem_accesses *state = g_new(struct mem_accesses, 1);
    *state =
        (struct mem_accesses){address_map_new(sizeof(struct touched)), g_rand_new_with_seed(1)};
    return state;
}

static void stop(void *pointer)
{
    struct mem_accesses *state = pointer;
    size_t position = 0;
    uint64_t serial;
    for (struct touched *each; (each = address_map_next(state->blocks, &position, &serial));)
        g_array_unref(each->sample);
    address_map_free(state->blocks);
    g_rand_free(state->random);
    g_free(state);
}

static struct touched *follow(struct mem_accesses *state, const struct block *block)
{
    struct touched *touched = address_map_find(state->blocks, block->serial);
    if (touched || address_map_count(state->blocks) == MAX_FOLLOWED)
        return touched;
    bool added;
    touched = address_map_insert(state->blocks, block->serial, &added);
    *touched = (struct touched){block->size, 0, block->site, SLOTS_NEW(struct mem_access)};
    return touched;
}

/* At random, as every Nth would fall into step with a loop. */
static void note_record(void *pointer, const struct replay *replay, const struct record *record)
{
    struct mem_accesses *state = pointer;
    const struct mem_access_record *mem_access = &record->mem_access;
    const struct block *block = record->kind == RECORD_MEM_ACCESS && !mem_access->watch
                                    ? replay_touched_block(replay, mem_access)
                                    : NULL;
    struct touched *touched = block && block->site ? follow(state, block) : NULL;
    if (!touched)
        return;
    uint64_t order = touched->count++;
    uint64_t place = order < MAX_MEM_ACCESSES
                         ? order
                         : (uint64_t)(g_rand_double(state->random) * (double)touched->count);
    if (place < MAX_MEM_ACCESSES)
        *SLOT(touched->sample, struct mem_access, place) = (struct mem_access){
            order, record->time, mem_access->offset, mem_access->bytes, mem_access->flags};
}

static int busiest_first(const void *left, const void *right)
{
    const struct touched *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->count, a->count) ?: COMPARE(a->site, b->site);
}

static void put_sample(struct table *table, guint id, const GArray *sample)
{
    for (guint i = 0; i < sample->len; i++) {
        const struct mem_access *mem_access = &g_array_index(sample, struct mem_access, i);
        table_put_number(table, id);
        table_put_number(table, mem_access->order);
        table_put_number(table, mem_access->time);
        table_put_number(table, mem_access->offset);
        table_put_number(table, mem_access->bytes);
        table_put_text(table, mem_access->flags & ACCESS_WRITE ? "store" : "load");
    }
}

static void finish(void *pointer, struct analysis *analysis)
{
    const struct mem_accesses *state = pointer;
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    size_t position = 0;
    uint64_t serial;
    for (void *each; (each = address_map_next(state->blocks, &position, &serial));)
        g_ptr_array_add(all, each);
    g_ptr_array_sort(all, busiest_first);

    struct table *blocks = analysis_add_table(analysis, "touched blocks", TABLE_ROWS);
    struct table *mem_accesses = analysis_add_table(analysis, "touches", TABLE_ROWS);
    table_add_columns(blocks, "block", "bytes", "count", "function", "source", NULL);
    table_add_columns(mem_accesses, "block", "order", "time", "offset", "bytes", "kind", NULL);
    for (guint id = 0; id < MIN(all->len, MAX_SHOWN); id++) {
        const struct touched *touched = all->pdata[id];
        struct printed_stack printed;
        call_stacks_print(analysis->stacks, touched->site, &printed);
        table_put_number(blocks, id);
        table_put_number(blocks, touched->size);
        table_put_number(blocks, touched->count);
        table_put_text(blocks, printed.function);
        table_put_text(blocks, printed.source);
        printed_stack_clear(&printed);
        put_sample(mem_accesses, id, touched->sample);
    }
}

const struct analyzer page_mem_accesses_analyzer = {
    .for_page = true, .start = start, .record = note_record, .finish = finish, .stop = stop};
