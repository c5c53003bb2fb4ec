#include "snapshot/snapshot.h"

#include "base/numbers.h"
#include "base/units.h"
#include "snapshot/contents.h"
#include "snapshot/glibc/glibc.h"
#include "snapshot/graph/retained.h"
#include "snapshot/held.h"
#include "snapshot/join.h"
#include "snapshot/lost.h"
#include "snapshot/resident/resident.h"
#include "snapshot/roots/roots.h"

/* What the arrays take at once for each block, besides its pointers. */
#define BYTES_PER_BLOCK 64

struct snapshot {
    struct recorded_blocks nothing_recorded;
    GArray *roots;
    struct graph graph;
    struct marking marking;
    struct losses losses;
    GArray *records;
};

static bool refuse(const struct snapshot_request *request, GError **error)
{
    return request->memory_limit
               ? failure(error, "it would take more than the %s of memory that memtrace has left",
                         SIZE_TEXT(request->memory_limit))
               : failure(error, "the heap has more than %s blocks, or 16 times as many pointers",
                         COUNT_TEXT(MAX_NODES));
}

static bool build_graph(struct snapshot *snapshot, const struct snapshot_request *request,
                        GError **error)
{
    struct graph *graph = &snapshot->graph;
    struct heap *heap = graph->heap;
    struct recorded_blocks *recorded = request->recorded ?: &snapshot->nothing_recorded;
    uint64_t limit = request->memory_limit ?: UINT64_MAX;
    heap->max_blocks = MIN(limit / BYTES_PER_BLOCK, MAX_NODES);
    glibc_walk(heap);
    graph->python = python_heap_walk(heap);
    graph->recorded = recorded;
    join_heap_blocks(heap, recorded);
    if (heap->is_full)
        return refuse(request, error);

    roots_find(heap, snapshot->roots);
    join_other_blocks(heap, recorded, snapshot->roots);
    if (graph->python)
        python_add_roots(graph->python, snapshot->roots);
    g_array_append_vals(snapshot->roots, &GARBAGE_ROOT, 1);
    g_array_append_vals(snapshot->roots, &WEAK_ROOT, 1);
    graph->roots = snapshot->roots;
    graph->native = native_names_new(heap);
    limit -= (uint64_t)heap->blocks->len * BYTES_PER_BLOCK;
    graph->max_edges = MIN(limit / sizeof(struct edge), UINT32_MAX);
    return (!heap->is_full && graph_scan(graph)) || refuse(request, error);
}

static const char *find_doubt(const struct graph *graph)
{
    struct address_space *space = graph->heap->space;
    const char *doubt = space->doubt
                            ?: space->is_running ? "the process was not stopped"
                                                 : roots_hidden_pointers(space);
    if (!doubt && !graph->recorded->is_forked && roots_lack_threads(space))
        doubt = "fork() did not copy the other threads of its parent";
    if (!doubt && graph->heap->damage->len)
        doubt = "the heap is corrupt";
    if (!doubt && graph->unread_bytes)
        doubt = "some of the memory could not be read";
    return g_intern_string(doubt ?: "");
}

static void add_record(struct snapshot *snapshot, struct record record)
{
    g_array_append_val(snapshot->records, record);
}

/* Returns the index of the RECORD_HEAP_SNAPSHOT. */
static guint add_results(struct snapshot *snapshot, const struct snapshot_request *request,
                         struct holders *holders)
{
    const struct graph *graph = &snapshot->graph;
    const struct heap *heap = graph->heap;
    const char *doubt = find_doubt(graph);
    struct heap_snapshot_record header = {
        .image = request->image,
        .trigger = request->trigger,
        .certainty = heap->space->is_running ? LOSS_NOT_JUDGED
                     : *doubt                ? LOSS_UNCERTAIN
                                             : LOSS_CERTAIN,
        .lacks_blocks = heap->unwalked_allocator && !graph->recorded->has_every_block,
        .time = request->time,
        .pause = heap->space->pause,
        .doubt = doubt,
    };
    g_autoptr(GArray) contents = contents_count(heap, graph->recorded->has_every_block);
    FOR_EACH_IN (const struct contents_record, row, contents) {
        header.blocks += row->count;
        header.bytes += row->bytes;
    }
    bool is_interim = request->trigger == SNAPSHOT_INTERIM;
    guint notes = heap->space->is_in_allocator || is_interim ? 0 : heap->damage->len;
    for (guint i = 0; i < notes; i++)
        add_record(snapshot,
                   (struct record){RECORD_NOTE, .note = {NOTE_REMARK, request->image,
                                                         g_intern_string(heap->damage->pdata[i])}});
    add_record(snapshot, (struct record){RECORD_HEAP_SNAPSHOT, .heap_snapshot = header});
    held_add_records(holders, &snapshot->losses, snapshot->records);
    lost_add_records(graph, &snapshot->losses, snapshot->records);
    if (!is_interim)
        FOR_EACH_IN (const struct contents_record, row, contents)
            add_record(snapshot, (struct record){RECORD_CONTENTS, .contents = *row});
    return notes;
}

struct snapshot *snapshot_take(struct address_space *space, struct module_files *files,
                               const struct snapshot_request *request, GError **error)
{
    uint64_t start = monotonic_ns();
    address_space_load_modules(space, files);
    OWNED(snapshot) *snapshot = g_new(struct snapshot, 1);
    *snapshot = (struct snapshot){
        .nothing_recorded.all = g_array_new(FALSE, FALSE, sizeof(struct recorded_block)),
        .roots = roots_new(),
        .graph.heap = heap_new(space),
        .records = g_array_new(FALSE, FALSE, sizeof(struct record)),
    };
    if (!build_graph(snapshot, request, error))
        return NULL;
    marking_run(&snapshot->marking, &snapshot->graph);
    if (!space->is_running)
        losses_find(&snapshot->losses, &snapshot->marking);

    struct holders holders;
    holders_find(&holders, &snapshot->marking);
    holders_find_retained(&holders);
    guint header = add_results(snapshot, request, &holders);
    holders_clear(&holders);
    if (request->trigger != SNAPSHOT_INTERIM)
        resident_measure(snapshot->graph.heap, snapshot->graph.recorded, snapshot->records);
    if (space->failure) {
        error_set(error, ESRCH, "%s", space->failure);
        return NULL;
    }
    struct record *summary = &g_array_index(snapshot->records, struct record, header);
    summary->heap_snapshot.duration = monotonic_ns() - start;
    if (space->stopped_since)
        summary->heap_snapshot.pause = monotonic_ns() - space->stopped_since;
    return g_steal_pointer(&snapshot);
}

void snapshot_free(struct snapshot *snapshot)
{
    losses_clear(&snapshot->losses);
    marking_clear(&snapshot->marking);
    graph_clear(&snapshot->graph);
    g_clear_pointer(&snapshot->graph.native, native_names_free);
    g_clear_pointer(&snapshot->graph.python, python_heap_free);
    heap_free(snapshot->graph.heap);
    g_array_unref(snapshot->roots);
    g_array_unref(snapshot->nothing_recorded.all);
    g_array_unref(snapshot->records);
    g_free(snapshot);
}

GArray *snapshot_records(const struct snapshot *snapshot)
{
    return snapshot->records;
}

static struct found_block describe_block(const struct snapshot *snapshot, uint32_t node)
{
    const struct graph *graph = &snapshot->graph;
    const struct heap_block *block = graph_block(graph, node);
    struct found_block found = {
        .address = block->address,
        .size = block_bytes(block),
        .state = losses_state(&snapshot->losses, node),
        .type = heap_type(graph->heap, block->type)->name,
        .indirect_bytes = losses_indirect_bytes(&snapshot->losses, node),
    };
    FOR_EACH_IN (const struct recorded_block, each, graph->recorded->all) {
        if ((each->address & POINTER_MASK) == block->address && !each->backs_heap) {
            found.recorded = each;
            found.address = each->address;
            found.size = each->size;
            break;
        }
    }
    return found;
}

bool snapshot_find_block(const struct snapshot *snapshot, uint64_t address,
                         struct found_block *block)
{
    uint32_t node = graph_find(&snapshot->graph, address);
    if (node != NO_BLOCK)
        *block = describe_block(snapshot, node);
    return node != NO_BLOCK;
}

static int compare_losses(const void *left, const void *right, void *context)
{
    const struct snapshot *snapshot = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(
        graph_node_bytes(&snapshot->graph, b) + losses_indirect_bytes(&snapshot->losses, b),
        graph_node_bytes(&snapshot->graph, a) + losses_indirect_bytes(&snapshot->losses, a));
}

GArray *snapshot_lost_blocks(const struct snapshot *snapshot, unsigned most)
{
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t node = 0; node < snapshot->graph.block_count; node++)
        if (losses_state(&snapshot->losses, node) == LOST_DIRECTLY)
            g_array_append_val(nodes, node);
    g_array_sort_with_data(nodes, compare_losses, (void *)snapshot);
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(struct found_block));
    for (guint i = 0; i < MIN(nodes->len, most); i++) {
        struct found_block block = describe_block(snapshot, g_array_index(nodes, uint32_t, i));
        g_array_append_val(blocks, block);
    }
    return blocks;
}

GArray *snapshot_paths_to(struct snapshot *snapshot, uint64_t address, unsigned most)
{
    return paths_to_block(&snapshot->marking, graph_find(&snapshot->graph, address), most);
}
