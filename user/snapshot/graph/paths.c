#include "snapshot/graph/paths.h"

#define MAX_PATH_LENGTH 400

static void append_step(GString *path, const char *step)
{
    if (step && path->len < MAX_PATH_LENGTH && g_string_append(path, step)->len >= MAX_PATH_LENGTH)
        g_string_append(path, "...");
}

static char *name_path(const struct marking *marking, uint32_t from, struct edge last)
{
    g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(struct edge));
    uint32_t place = marking->places[from];
    g_array_append_val(edges, last);
    for (; marking->visits[place].parent; place = marking->visits[place].parent)
        g_array_append_val(edges, marking->visits[place].edge);
    GString *path = g_string_new(NULL);
    struct path_step step = {0};
    uint32_t node = marking->visits[place].edge.to;
    for (guint i = edges->len; place && i-- > 0;) {
        struct edge edge = g_array_index(edges, struct edge, i);
        step = graph_name_edge(marking->graph, node, step.shape, edge, UINT64_MAX);
        append_step(path, step.text);
        node = edge.to;
    }
    return g_string_free(path, FALSE);
}

static void add_paths(GArray *paths, const struct marking *marking, uint32_t from, uint32_t block,
                      unsigned most)
{
    const struct graph *graph = marking->graph;
    const struct root *root = graph_root(graph, from);
    FOR_EACH_EDGE (edge, graph, from) {
        if (edge->to != block || paths->len == most)
            continue;
        uint64_t start = root ? root->start : (graph_block(graph, from)->address + 7) / 8 * 8;
        struct block_path path = {name_path(marking, from, *edge),
                                  root && root->words ? 0 : start + UINT64_C(8) * edge->word};
        g_array_append_val(paths, path);
    }
}

static void clear_path(void *path)
{
    g_free(((struct block_path *)path)->text);
}

GArray *paths_to_block(const struct marking *marking, uint32_t block, unsigned most)
{
    GArray *paths = g_array_new(FALSE, FALSE, sizeof(struct block_path));
    g_array_set_clear_func(paths, clear_path);
    if (block == NO_BLOCK)
        return paths;
    uint32_t best = marking->visits[marking->places[block]].parent;
    if (best)
        add_paths(paths, marking, marking->visits[best].edge.to, block, most);
    for (uint32_t place = 1; place < marking->end; place++)
        if (place != best)
            add_paths(paths, marking, marking->visits[place].edge.to, block, most);
    for (uint32_t node = 0; node < marking->graph->block_count; node++)
        if (!marking->places[node])
            add_paths(paths, marking, node, block, most);
    return paths;
}
