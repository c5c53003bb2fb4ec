#include "snapshot/glibc/glibc.h"

void glibc_walk(G_GNUC_UNUSED struct heap *heap)
{
}
