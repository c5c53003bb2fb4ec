#include "snapshot/roots/roots.h"

void roots_find(G_GNUC_UNUSED const struct heap *heap, G_GNUC_UNUSED GArray *roots)
{
}

const char *roots_hidden_pointers(G_GNUC_UNUSED const struct address_space *space)
{
    return "roots are not searched";
}
