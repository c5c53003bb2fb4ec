/* The `holder` findings: what holds a heap whose allocation was not recorded. */
#include "analyzers/findings/largest_holders.h"

#include "analyzers/core/describe.h"
#include "analyzers/snapshot/heap_contents.h"
#include "analyzers/snapshot/holders.h"
#include "analyzers/snapshot/holding.h"

#define MAX_HOLDERS 5
#define MAX_CONTENTS 3
/* A holder or a type is named from this part of the heap. */
#define MIN_SHARE 50
/* Beside a recording, a heap with less from before it is not worth the room. */
#define MIN_OLDER_BYTES MIB

static uint64_t reached(const struct heap_snapshot *snapshot, uint32_t number)
{
    return HOLDER_AT(snapshot, number)->record.reached_bytes;
}

static int largest_first(const void *left, const void *right, void *snapshot)
{
    return COMPARE(reached(snapshot, *(const uint32_t *)right),
                   reached(snapshot, *(const uint32_t *)left));
}

/* One gives way to its children if the large ones have most of it. */
GArray *largest_holders(const struct heap_snapshot *snapshot)
{
    guint count = snapshot->holders->len;
    uint64_t least = MAX(snapshot->head.bytes / MIN_SHARE, 1);
    g_autofree uint64_t *in_children = g_new0(uint64_t, count);
    for (uint32_t number = 1; number < count; number++) {
        const struct holder_record *holder = &HOLDER_AT(snapshot, number)->record;
        if (holder->reached_bytes >= least && holder_fan_out(snapshot, number) < MANY_ELEMENTS)
            in_children[holder->parent] += holder->reached_bytes;
    }
    GArray *picked = SLOTS_NEW(uint32_t);
    g_autofree bool *gives_way = g_new0(bool, count);
    gives_way[0] = true;
    for (uint32_t number = 1; number < count; number++) {
        if (!gives_way[HOLDER_AT(snapshot, number)->record.parent] ||
            reached(snapshot, number) < least)
            continue;
        gives_way[number] = in_children[number] > reached(snapshot, number) / 2;
        if (!gives_way[number])
            g_array_append_val(picked, number);
    }
    g_array_sort_with_data(picked, largest_first, (void *)snapshot);
    return g_array_set_size(picked, MIN(picked->len, MAX_HOLDERS));
}

static const char *describe_contents(struct analysis *analysis,
                                     const struct heap_snapshot *snapshot)
{
    g_autoptr(GArray) rows = contents_largest(snapshot, MAX_CONTENTS);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < rows->len; i++) {
        const struct contents_record *row = SLOT(rows, struct contents_record, i);
        if (contents_is_rest(row) || row->bytes < snapshot->head.bytes / MIN_SHARE)
            continue;
        g_string_append_printf(text, "%s%s in %s ", text->len ? "; " : "", SIZE_TEXT(row->bytes),
                               COUNT_TEXT(row->count));
        if (*row->type)
            g_string_append_printf(text, "%.60s", describe_counted(row->type, row->count));
        else
            g_string_append_printf(text, "block%s of %s", plural(row->count), SIZE_TEXT(row->size));
    }
    return text->len ? analysis_printf(analysis, "By type or size: %s.", text->str) : NULL;
}

/* What the snapshot found beyond the blocks that were recorded. */
static uint64_t older_bytes(const struct analysis *analysis, const struct heap_snapshot *snapshot)
{
    const struct image *image = catalog_image(&analysis->replay->catalog, snapshot->head.image);
    const struct ledger *heap = next_ledger(analysis->replay, image->id, LAYER_HEAP, NULL);
    uint64_t bytes = snapshot->head.bytes, recorded = heap ? heap->usage.peak_bytes : 0;
    if (analysis->is_only_snapshots)
        return MAX(bytes, 1);
    return image->origin == IMAGE_ATTACHED && bytes >= MIN_OLDER_BYTES &&
                   recorded < bytes - bytes / 4
               ? bytes - recorded
               : 0;
}

static void add_findings(struct analysis *analysis, const struct heap_snapshot *snapshot)
{
    const struct heap_snapshot_record *head = &snapshot->head;
    const char *heap = analysis_printf(
        analysis, "%s in %s heap block%s%s%s", SIZE_TEXT(head->bytes), COUNT_TEXT(head->blocks),
        plural(head->blocks), describe_process(analysis, head->image),
        !analysis->is_only_snapshots                     ? ", counting those from before the attach"
        : snapshot->lost.bytes > head->bytes / MIN_SHARE ? ", counting the unreachable ones"
                                                         : "");
    g_autoptr(GArray) picked = largest_holders(snapshot);
    struct finding finding = {
        FINDING_HOLDER, .image = head->image, .bytes = head->bytes, .weight = MAX(head->bytes, 1),
        .group = ANALYSIS_COPY(
            analysis, (struct finding_group){heap, head->bytes,
                                             .remark = describe_contents(analysis, snapshot)})};
    if (!picked->len)
        findings_add(analysis->findings, finding, "The heap has %s.", heap);
    for (guint i = 0; i < picked->len; i++) {
        uint32_t number = g_array_index(picked, uint32_t, i);
        finding.bytes = reached(snapshot, number);
        finding.snapshot = snapshot;
        finding.holder = number;
        finding.held_by = describe_holder(analysis, snapshot, number);
        findings_add(analysis->findings, finding, "%s holds %s of the %s.", finding.held_by,
                     SIZE_TEXT(finding.bytes), heap);
    }
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    const struct heap_snapshot *largest = NULL;
    for (uint32_t image = 1; image < analysis->replay->catalog.images->len; image++) {
        const struct heap_snapshot *snapshot = snapshot_in_use(analysis, image);
        if (snapshot &&
            older_bytes(analysis, snapshot) > (largest ? older_bytes(analysis, largest) : 0))
            largest = snapshot;
    }
    if (largest && largest->head.blocks)
        add_findings(analysis, largest);
}

const struct analyzer largest_holders_analyzer = {.finish = finish};
