#include "snapshot/contents.h"

#include "base/address_map.h"
#include "base/numbers.h"

#define MAX_ROWS 500

static int compare_rows(const void *left, const void *right)
{
    const struct contents_record *a = left, *b = right;
    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->size, b->size) ?: strcmp(a->type, b->type);
}

static void add_to(struct address_map *rows, uint64_t key, struct contents_record part)
{
    bool added;
    struct contents_record *row = address_map_insert(rows, key, &added);
    if (added) {
        *row = part;
    } else {
        row->count += part.count;
        row->bytes += part.bytes;
    }
}

static void append_all(GArray *array, const struct address_map *rows)
{
    size_t position = 0;
    uint64_t key;
    for (const void *row; (row = address_map_next(rows, &position, &key));)
        g_array_append_vals(array, row, 1);
}

GArray *contents_count(const struct heap *heap, bool sizes_are_known)
{
    OWNED(address_map) *by_size = address_map_new(sizeof(struct contents_record));
    OWNED(address_map) *by_name = address_map_new(sizeof(struct contents_record));
    g_autofree struct contents_record *by_type = g_new0(struct contents_record, heap->types->len);
    FOR_EACH_IN (const struct heap_block, block, heap->blocks) {
        uint64_t bytes = block_bytes(block), size = sizes_are_known ? bytes : block->size;
        if (!block_is_on_heap(block))
            continue;
        by_type[block->type].count++;
        by_type[block->type].bytes += bytes;
        if (!block->type)
            add_to(by_size, size, (struct contents_record){"", size, 1, bytes});
    }
    for (guint id = 1; id < heap->types->len; id++) {
        if (!by_type[id].count)
            continue;
        by_type[id].type = g_intern_string(heap_type(heap, id)->name);
        add_to(by_name, (uintptr_t)by_type[id].type, by_type[id]);
    }

    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct contents_record));
    append_all(rows, by_size);
    append_all(rows, by_name);
    g_array_sort(rows, compare_rows);
    if (rows->len <= MAX_ROWS)
        return rows;
    struct contents_record rest = {.type = ""};
    for (guint i = MAX_ROWS; i < rows->len; i++) {
        rest.count += g_array_index(rows, struct contents_record, i).count;
        rest.bytes += g_array_index(rows, struct contents_record, i).bytes;
    }
    return g_array_append_val(g_array_set_size(rows, MAX_ROWS), rest);
}
