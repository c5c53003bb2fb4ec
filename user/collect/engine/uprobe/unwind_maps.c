#include "collect/engine/uprobe/unwind_maps.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>

#include "abi/bpf_maps.h"
#include "base/range_map.h"
#include "base/units.h"
#include "code/unwind_table.h"
#include "process/module_table.h"

#define SEGMENT_BYTES (SEGMENT_WORDS * sizeof(uint64_t))
/* A program may still be reading a span that was just replaced, so this many wait before reuse. */
#define COOLING_SPANS 16

enum tag_state {
    TAG_FREE,
    TAG_IN_USE,
    TAG_STALE, /* the rule cache may still have its rules */
};

struct unwind_maps {
    int map, rule_cache_map;
    uint64_t *segments[MAX_SEGMENTS];
    uint32_t used;
    struct range_map *holes;         /* the words below `used` that dropped tables have left */
    struct module_table *tables;     /* struct stored_table */
    GQueue retired[SPAN_COUNT_BITS]; /* first words, by the bits of their capacity */
    uint8_t tags[SPAN_TAGS];         /* enum tag_state */
    uint32_t last_tag;
};

struct stored_table {
    struct unwind_maps *maps;
    uint64_t span;
};

static void drop_table(void *pointer)
{
    g_autofree struct stored_table *table = pointer;
    uint64_t first = span_first(table->span), count = span_count(table->span);
    if (count)
        range_map_add(table->maps->holes, first, first + count);
    table->maps->tags[span_tag(table->span)] = TAG_STALE;
}

struct unwind_maps *unwind_maps_new(int map, int rule_cache_map)
{
    struct unwind_maps *maps = g_new0(struct unwind_maps, 1);
    maps->map = map;
    maps->rule_cache_map = rule_cache_map;
    maps->used = 1; /* so that no span is 0 */
    maps->holes = range_map_new(0);
    maps->tables = module_table_new(drop_table);
    return maps;
}

void unwind_maps_free(struct unwind_maps *maps)
{
    for (int i = 0; i < MAX_SEGMENTS && maps->segments[i]; i++)
        munmap(maps->segments[i], SEGMENT_BYTES);
    for (int i = 0; i < SPAN_COUNT_BITS; i++)
        g_queue_clear(&maps->retired[i]);
    module_table_free(maps->tables);
    range_map_free(maps->holes);
    g_free(maps);
}

static bool add_segment(struct unwind_maps *maps, uint32_t index, GError **error)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);
    OWNED_FD map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "memtrace_rows", sizeof(uint32_t),
                                  sizeof(uint64_t), SEGMENT_WORDS, &options);
    void *words = map < 0 || bpf_map_update_elem(maps->map, &index, &map, BPF_ANY) != 0
                      ? MAP_FAILED
                      : mmap(NULL, SEGMENT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
    if (words == MAP_FAILED)
        return failure_errno(error, "cannot make room for unwind rules in the kernel");
    maps->segments[index] = words;
    return true;
}

/* The first run of adjacent holes that is long enough. */
static bool take_hole(struct unwind_maps *maps, uint64_t count, uint32_t *first)
{
    uint64_t start = 0, end = 0;
    for (const struct range *hole; (hole = range_map_next(maps->holes, end));) {
        start = hole->start == end ? start : hole->start;
        end = hole->end;
        if (end - start >= count) {
            range_map_cut(maps->holes, start, start + count, NULL, NULL);
            *first = start;
            return true;
        }
    }
    return false;
}

static bool reserve(struct unwind_maps *maps, uint64_t count, uint32_t *first, GError **error)
{
    if (count && take_hole(maps, count, first))
        return true;
    uint64_t end = maps->used + count;
    if (count >> SPAN_COUNT_BITS || end >= (uint64_t)MAX_SEGMENTS * SEGMENT_WORDS)
        return failure(error, "unwind rules pass their limit of %s",
                       SIZE_TEXT(MAX_SEGMENTS * SEGMENT_BYTES));
    for (uint32_t index = maps->used >> SEGMENT_BITS; index <= end >> SEGMENT_BITS; index++)
        if (!maps->segments[index] && !add_segment(maps, index, error))
            return false;
    *first = maps->used;
    maps->used = end;
    return true;
}

static void copy_in(struct unwind_maps *maps, uint32_t first, const void *words, uint32_t count)
{
    for (uint32_t done = 0, run; done < count; done += run) {
        uint32_t at = first + done, offset = at & (SEGMENT_WORDS - 1);
        run = MIN(count - done, SEGMENT_WORDS - offset);
        memcpy(maps->segments[at >> SEGMENT_BITS] + offset, (const uint64_t *)words + done,
               run * sizeof(uint64_t));
    }
}

static bool clear_rule_cache(const struct unwind_maps *maps)
{
    uint32_t count = 1U << RULE_CACHE_BITS;
    g_autofree uint32_t *keys = g_new(uint32_t, count);
    g_autofree uint64_t *zeros = g_new0(uint64_t, count);
    for (uint32_t i = 0; i < count; i++)
        keys[i] = i;
    return bpf_map_update_batch(maps->rule_cache_map, keys, zeros, &count, NULL) == 0;
}

/* 0, which only goes without the cache, if none is free. */
static uint32_t take_tag(struct unwind_maps *maps)
{
    for (uint32_t tries = 0; tries < 2 * SPAN_TAGS; tries++) {
        maps->last_tag = (maps->last_tag + 1) % SPAN_TAGS;
        if (maps->last_tag && maps->tags[maps->last_tag] == TAG_FREE) {
            maps->tags[maps->last_tag] = TAG_IN_USE;
            return maps->last_tag;
        }
        if (!maps->last_tag && clear_rule_cache(maps))
            for (uint32_t tag = 0; tag < SPAN_TAGS; tag++)
                maps->tags[tag] = maps->tags[tag] == TAG_IN_USE ? TAG_IN_USE : TAG_FREE;
    }
    return 0;
}

static bool find_table(struct unwind_maps *maps, const struct module *module, uint64_t *span,
                       GError **error)
{
    struct stored_table *table = module_table_find(maps->tables, module);
    if (!table) {
        g_autoptr(GArray) rows = unwind_table_build(module->file);
        uint32_t first;
        if (!reserve(maps, rows->len, &first, error))
            return false;
        copy_in(maps, first, rows->data, rows->len);
        table = g_new(struct stored_table, 1);
        *table = (struct stored_table){maps, span_make(first, rows->len, take_tag(maps))};
        module_table_add(maps->tables, module, table);
    }
    *span = table->span;
    return true;
}

bool unwind_maps_add_code(struct unwind_maps *maps, const GArray *code, uint64_t *span,
                          GError **error)
{
    g_autofree uint64_t *words = g_new0(uint64_t, (size_t)code->len * RANGE_WORDS + 1);
    for (guint i = 0; i < code->len; i++) {
        const struct code_range *range = &g_array_index(code, struct code_range, i);
        uint64_t *entry = &words[(size_t)i * RANGE_WORDS];
        entry[RANGE_START] = range->start;
        entry[RANGE_END] = range->end;
        entry[RANGE_BIAS] = range->bias;
        if (range->module && !find_table(maps, range->module, &entry[RANGE_ROWS], error))
            return false;
    }

    guint bits = g_bit_storage(code->len);
    uint32_t first;
    if (maps->retired[bits].length > COOLING_SPANS)
        first = GPOINTER_TO_UINT(g_queue_pop_head(&maps->retired[bits]));
    else if (!reserve(maps, (uint64_t)RANGE_WORDS << bits, &first, error))
        return false;
    copy_in(maps, first, words, code->len * RANGE_WORDS);
    *span = span_make(first, code->len, 0);
    return true;
}

void unwind_maps_retire_code(struct unwind_maps *maps, uint64_t span)
{
    if (span)
        g_queue_push_tail(&maps->retired[g_bit_storage(span_count(span))],
                          GUINT_TO_POINTER(span_first(span)));
}
