/* Compares the heap snapshots of both sides: their totals, and their contents by type. */
#include <string.h>

#include "analyzers/compare/compare_parts.h"
#include "analyzers/compare/snapshot_choice.h"
#include "analyzers/snapshot/heap_contents.h"

static void choose(const struct comparison *comparison, GPtrArray *const snapshots[SIDE_COUNT])
{
    EACH_SIDE (side) {
        const struct compared *own = &comparison->sides[side];
        for (uint32_t image = 1; image < own->replay->catalog.images->len; image++) {
            const struct heap_snapshot *snapshot = snapshot_chosen(own->snapshots, image);
            const struct heap_snapshot *partner =
                comparison->options.is_one_session
                    ? snapshot_chosen(comparison->sides[!side].snapshots, image)
                    : NULL;
            if (snapshot && !(partner && partner->head.time == snapshot->head.time))
                g_ptr_array_add(snapshots[side], (void *)snapshot);
        }
    }
}

static void add_totals(struct heap_comparison *heaps, enum side side,
                       const struct heap_snapshot *snapshot)
{
    heaps->snapshot_counts[side]++;
    heaps->times[side] = MAX(heaps->times[side], snapshot->head.time);
    heaps->blocks[side] += snapshot->head.blocks;
    heaps->bytes[side] += snapshot->head.bytes;
    heaps->unreachable_bytes[side] += snapshot->lost.bytes;
    heaps->certainty = MAX(heaps->certainty, snapshot->head.certainty);
    heaps->lacks_blocks |= snapshot->head.lacks_blocks;
}

/* Returns the most bytes that a type may have and yet be left out. */
static uint64_t add_types(GArray *rows, GHashTable *numbers, enum side side,
                          const struct heap_snapshot *snapshot)
{
    uint64_t smallest = UINT64_MAX, rest = 0;
    for (guint i = 0; i < snapshot->contents->len; i++) {
        const struct contents_record *contents = CONTENTS_AT(snapshot, i);
        if (contents_is_rest(contents)) {
            rest += contents->bytes;
            continue;
        }
        char *name = contents_name(contents);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, name)) ?: rows->len + 1;
        g_hash_table_insert(numbers, name, GUINT_TO_POINTER(number));
        struct type_change *row = SLOT(rows, struct type_change, number - 1);
        row->contents = contents;
        row->in[side] = true;
        row->counts[side] += contents->count;
        row->bytes[side] += contents->bytes;
        smallest = MIN(smallest, contents->bytes);
    }
    return MIN(smallest, rest);
}

static int compare_rows(const void *left, const void *right)
{
    const struct type_change *a = left, *b = right;
    return COMPARE(magnitude(SIDES_CHANGE(b->bytes)), magnitude(SIDES_CHANGE(a->bytes)));
}

static GArray *compare_types(GPtrArray *const snapshots[SIDE_COUNT], uint64_t cutoff)
{
    g_autoptr(GArray) all = SLOTS_NEW(struct type_change);
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    uint64_t unlisted[SIDE_COUNT] = {0};
    EACH_SIDE (side)
        for (guint i = 0; i < snapshots[side]->len; i++)
            unlisted[side] += add_types(all, numbers, side, snapshots[side]->pdata[i]);
    g_array_sort(all, compare_rows);
    GArray *rows = SLOTS_NEW(struct type_change);
    for (guint i = 0; i < all->len && (!cutoff || rows->len < cutoff); i++) {
        const struct type_change *row = SLOT(all, struct type_change, i);
        uint64_t margin = 0;
        EACH_SIDE (side)
            margin += row->in[side] ? 0 : unlisted[side];
        if (magnitude(SIDES_CHANGE(row->bytes)) > margin)
            g_array_append_vals(rows, row, 1);
    }
    return rows;
}

void compare_heaps(struct comparison *comparison)
{
    g_autoptr(GPtrArray) base = g_ptr_array_new(), other = g_ptr_array_new();
    GPtrArray *const snapshots[SIDE_COUNT] = {base, other};
    choose(comparison, snapshots);
    if (!base->len || !other->len)
        return;
    struct heap_comparison *heaps = &comparison->heaps;
    EACH_SIDE (side)
        for (guint i = 0; i < snapshots[side]->len; i++)
            add_totals(heaps, side, snapshots[side]->pdata[i]);
    if (heaps->lacks_blocks)
        comparison_warn(comparison,
                        "A snapshot knows only some blocks of its allocator, so holders and types "
                        "may have changed by more.");
    compare_holders(comparison, snapshots);
    heaps->types = compare_types(snapshots, comparison->options.cutoff);
}
