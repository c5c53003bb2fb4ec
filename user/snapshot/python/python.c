#include "snapshot/python/python.h"

struct python_heap *python_heap_walk(G_GNUC_UNUSED struct heap *heap)
{
    return NULL;
}

void python_heap_free(G_GNUC_UNUSED struct python_heap *python)
{
}

void python_add_roots(G_GNUC_UNUSED struct python_heap *python, G_GNUC_UNUSED GArray *roots)
{
}

bool python_classify(G_GNUC_UNUSED struct python_heap *python,
                     G_GNUC_UNUSED const struct heap_block *block,
                     G_GNUC_UNUSED const uint64_t *words, G_GNUC_UNUSED size_t count,
                     G_GNUC_UNUSED struct block_class *class)
{
    return false;
}

bool python_name(G_GNUC_UNUSED struct python_heap *python,
                 G_GNUC_UNUSED const struct reference *reference,
                 G_GNUC_UNUSED struct path_step *step)
{
    return false;
}
