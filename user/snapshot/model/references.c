#include "snapshot/model/references.h"

static void clear_root(void *root)
{
    g_free(((struct root *)root)->words);
}

GArray *roots_new(void)
{
    GArray *roots = g_array_new(FALSE, FALSE, sizeof(struct root));
    g_array_set_clear_func(roots, clear_root);
    return roots;
}
