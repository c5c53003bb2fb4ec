#include "collect/engine/uprobe/unwind_maps.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>

#include "abi/bpf_maps.h"
#include "base/units.h"
#include "code/unwind_table.h"

#define SEGMENT_BYTES (SEGMENT_WORDS * sizeof(uint64_t))
/* A program may still be reading a span that was just replaced, so this many wait before reuse. */
#define COOLING_SPANS 16

struct unwind_maps {
    int map;
    uint64_t *segments[MAX_SEGMENTS];
    uint32_t used;
    GArray *tables;                  /* spans, by module id; 0 until stored */
    GQueue retired[SPAN_COUNT_BITS]; /* first words, by the bits of their capacity */
};

struct unwind_maps *unwind_maps_new(int map)
{
    struct unwind_maps *maps = g_new0(struct unwind_maps, 1);
    maps->map = map;
    maps->used = 1; /* so that no span is 0 */
    maps->tables = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    return maps;
}

void unwind_maps_free(struct unwind_maps *maps)
{
    for (int i = 0; i < MAX_SEGMENTS && maps->segments[i]; i++)
        munmap(maps->segments[i], SEGMENT_BYTES);
    for (int i = 0; i < SPAN_COUNT_BITS; i++)
        g_queue_clear(&maps->retired[i]);
    g_array_unref(maps->tables);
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

static bool reserve(struct unwind_maps *maps, uint64_t count, uint32_t *first, GError **error)
{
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

static bool find_table(struct unwind_maps *maps, const struct module *module, uint64_t *span,
                       GError **error)
{
    if (maps->tables->len <= module->id)
        g_array_set_size(maps->tables, module->id + 1);
    uint64_t *known = &g_array_index(maps->tables, uint64_t, module->id);
    if (!*known) {
        g_autoptr(GArray) rows = unwind_table_build(module->file);
        uint32_t first;
        if (!reserve(maps, rows->len, &first, error))
            return false;
        copy_in(maps, first, rows->data, rows->len);
        /* Tag 0 only goes without the cache. */
        *known = span_make(first, rows->len, module->id < SPAN_TAGS ? module->id : 0);
    }
    *span = *known;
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
