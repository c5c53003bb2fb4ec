/* The library that load_libraries loads many copies of. */
#include <stdlib.h>

void *make_block(void);

void *make_block(void)
{
    return calloc(1, 4096);
}
