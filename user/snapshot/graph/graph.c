#include "snapshot/graph/graph.h"

#include "snapshot/graph/large_array.h"
#include "snapshot/graph/stale_edges.h"

/* Look-ups are made in batches, so that their cache misses overlap. */
#define BATCH 256

struct candidate {
    uint64_t address;
    uint32_t from;
    uint32_t word : 31, is_weak : 1;
    bool spares_devices;
};

struct scan {
    struct graph *graph;
    struct memory_reader reader;
    size_t edge_count, edge_room;
    uint32_t next_node; /* the first whose `first_edges` is not set */
    bool is_full;
    uint8_t *counts; /* see stale_edges_weaken() */
    /* Of the node that is being scanned. */
    uint32_t node;
    struct block_class class;
    bool is_runtimes;
    unsigned count;
    struct candidate batch[BATCH];
};

static void begin_nodes_to(struct scan *scan, uint32_t node)
{
    while (scan->next_node <= node)
        scan->graph->first_edges[scan->next_node++] = scan->edge_count;
}

static void resolve_batch(struct scan *scan)
{
    struct graph *graph = scan->graph;
    scan->is_full |= scan->edge_count + scan->count > graph->max_edges;
    if (!scan->is_full && scan->edge_count + scan->count > scan->edge_room) {
        scan->edge_room = 2 * scan->edge_room + BATCH;
        graph->edges = prefer_huge_pages(g_renew(struct edge, graph->edges, scan->edge_room),
                                         scan->edge_room * sizeof(struct edge));
    }
    for (unsigned i = 0; i < scan->count && !scan->is_full; i++) {
        const struct candidate *each = &scan->batch[i];
        unsigned to_word;
        uint32_t to = block_index_find(graph->index, each->address, &to_word);
        if (to == NO_BLOCK || to == each->from ||
            (each->spares_devices && graph_block(graph, to)->origin == ORIGIN_DEVICE))
            continue;
        begin_nodes_to(scan, each->from);
        graph->edges[scan->edge_count++] = (struct edge){to, each->word, to_word, each->is_weak};
    }
    scan->count = 0;
}

/* `first` is the number of `words[0]` in its node. */
static inline void scan_words(struct scan *scan, const uint64_t *words, size_t count,
                              uint64_t first)
{
    const struct block_index *index = scan->graph->index;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = block_index_screen(index, words[i]), word = first + i;
        if (!address)
            continue;
        block_index_prefetch(index, address);
        bool is_weak =
            word < CLASSIFIED_WORDS ? scan->class.weak_words >> word & 1 : scan->class.rest_is_weak;
        scan->batch[scan->count++] = (struct candidate){
            address, scan->node, MIN(word, MAX_EDGE_WORD), is_weak, scan->is_runtimes};
        if (scan->count == BATCH)
            resolve_batch(scan);
    }
}

static void scan_memory(struct scan *scan, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at + 8 <= end; at = scan->reader.end) {
        const uint64_t *words = memory_reader_at(&scan->reader, at);
        if (words)
            scan_words(scan, words, (MIN(end, scan->reader.end) - at) / 8, (at - start) / 8);
    }
}

static void classify(struct scan *scan, struct heap_block *block)
{
    const struct graph *graph = scan->graph;
    size_t count = MIN((uint64_t)block->size / 8, CLASSIFIED_WORDS);
    if (!count || block->address % 8)
        return;
    uint64_t copy[CLASSIFIED_WORDS];
    const uint64_t *words = memory_reader_at(&scan->reader, block->address);
    if (!words)
        return;
    if (block->address + 8 * count > scan->reader.end) {
        address_space_read(graph->heap->space, block->address, copy, 8 * count);
        words = copy;
    }
    if ((graph->python && python_classify(graph->python, block, words, count, &scan->class)) ||
        native_classify(graph->native, block, words, count, &scan->class))
        block->type = scan->class.type;
    if (scan->class.references)
        scan->counts[scan->node] = scan->class.references;
}

/* With no walker the usable size is not known. Size classes are at most a quarter apart. */
static uint64_t scanned_end(const struct graph *graph, uint32_t node)
{
    const struct heap_block *block = graph_block(graph, node);
    uint64_t size = block->size;
    if (block->origin != ORIGIN_RECORDED || size <= 8)
        return block->address + size;
    uint64_t step = MAX(16, UINT64_C(1) << g_bit_storage(size - 1) >> 3);
    uint64_t end = block->address + (size + step - 1) / step * step;
    return node + 1 < graph->block_count ? MIN(end, block[1].address) : end;
}

static void scan_blocks(struct scan *scan)
{
    const struct graph *graph = scan->graph;
    const GArray *all = graph->recorded->all;
    guint next = 0;
    for (uint32_t node = 0; node < graph->block_count && !scan->is_full; node++) {
        struct heap_block *block = graph_block(graph, node);
        if (!block_is_on_heap(block))
            continue;
        scan->node = node;
        scan->class = (struct block_class){0};
        scan->is_runtimes = false;
        for (; next < all->len; next++) {
            const struct recorded_block *each = &g_array_index(all, struct recorded_block, next);
            if (each->address > block->address)
                break;
            scan->is_runtimes |= each->address == block->address && each->is_runtimes;
        }
        classify(scan, block);
        scan_memory(scan, (block->address + 7) / 8 * 8, scanned_end(graph, node));
    }
}

static void scan_roots(struct scan *scan)
{
    scan->class = (struct block_class){0};
    for (scan->node = scan->graph->block_count; scan->node < scan->graph->node_count;
         scan->node++) {
        const struct root *root = graph_root(scan->graph, scan->node);
        scan->is_runtimes = root->is_runtimes;
        scan->reader.limit = root->end;
        if (root->words)
            scan_words(scan, root->words, root->end / 8, 0);
        else
            scan_memory(scan, root->start, root->end);
    }
}

bool graph_scan(struct graph *graph)
{
    graph->block_count = graph->heap->blocks->len;
    graph->node_count = graph->block_count + graph->roots->len;
    graph->index = block_index_new(graph->heap);
    graph->first_edges = LARGE_ARRAY(uint32_t, graph->node_count + 1);
    graph->edges = g_new(struct edge, 1);
    g_autofree uint8_t *counts = graph->python ? LARGE_ARRAY(uint8_t, graph->block_count) : NULL;
    struct scan scan = {.graph = graph, .counts = counts, .reader = {graph->heap->space}};
    if (graph->block_count) {
        scan_blocks(&scan);
        scan_roots(&scan);
        resolve_batch(&scan);
    }
    begin_nodes_to(&scan, graph->node_count);
    if (graph->python && !scan.is_full)
        stale_edges_weaken_pythons(graph, counts);
    stale_edges_weaken_interior(graph);
    graph->unread_bytes = scan.reader.unread_bytes;
    memory_reader_clear(&scan.reader);
    return !scan.is_full;
}

void graph_clear(struct graph *graph)
{
    g_clear_pointer(&graph->index, block_index_free);
    g_clear_pointer(&graph->first_edges, g_free);
    g_clear_pointer(&graph->edges, g_free);
}

uint32_t graph_find(const struct graph *graph, uint64_t address)
{
    address = block_index_screen(graph->index, address & POINTER_MASK);
    return address ? block_index_find(graph->index, address, &(unsigned){0}) : NO_BLOCK;
}

uint64_t graph_node_bytes(const struct graph *graph, uint32_t node)
{
    if (node >= graph->block_count)
        return 0;
    const struct heap_block *block = graph_block(graph, node);
    const struct page_scan *pages = graph->heap->space->pages;
    uint64_t touched;
    return block->origin == ORIGIN_MAPPING && pages &&
                   page_scan_count(pages, block->address, block->address + block->size, &touched)
               ? touched
               : block_bytes(block);
}

struct path_step graph_name_edge(const struct graph *graph, uint32_t from, uint32_t shape,
                                 struct edge edge, uint64_t bytes)
{
    const struct root *root = graph_root(graph, from);
    if (root && root->name)
        return (struct path_step){.text = g_intern_string(root->name), .shape = root->shape};
    struct reference reference = {
        .root = root,
        .from = root ? NULL : graph_block(graph, from),
        .shape = root ? root->shape : shape,
        .offset = UINT64_C(8) * edge.word,
        .to = graph_block(graph, edge.to),
        .to_word = edge.to_word,
        .bytes = bytes,
    };
    struct path_step step = {0};
    if (!graph->python || !python_name(graph->python, &reference, &step))
        native_name(graph->native, &reference, &step);
    return step;
}
