/* Code that inspected.c copies into memory by itself, so it needs no relocation. */
#include <stddef.h>

void *placed_kernel(void *(*allocate)(size_t));
void *placed_kernel(void *(*allocate)(size_t))
{
    return allocate(5 << 20); /* the kernel's block */
}
