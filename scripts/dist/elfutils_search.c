/*
 * The static libraries of elfutils 0.192, as in Debian 13, call these functions and lack them. A
 * tree begins with the root for tsearch(). Debian builds them without locks.
 */

#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

void eu_search_tree_init(void **tree)
{
    *tree = NULL;
}

void eu_search_tree_fini(void **tree, void (*free_node)(void *))
{
    tdestroy(*tree, free_node);
    *tree = NULL;
}

void *eu_tsearch(const void *key, void **tree, int (*compare)(const void *, const void *))
{
    return tsearch(key, tree, compare);
}

void *eu_tfind(const void *key, void **tree, int (*compare)(const void *, const void *))
{
    return tfind(key, tree, compare);
}

void *eu_tdelete(const void *key, void **tree, int (*compare)(const void *, const void *))
{
    return tdelete(key, tree, compare);
}

#endif
