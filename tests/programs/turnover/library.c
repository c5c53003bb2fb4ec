/* turnover loads ever new copies of this. */
#include <stdlib.h>

void *library_block(size_t size);

void *library_block(size_t size)
{
    return malloc(size);
}
