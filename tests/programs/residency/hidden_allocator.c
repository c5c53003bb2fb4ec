/* Keeps 48 MiB in blocks of the allocator that it is linked with. */
#include "../truth.h"

int main(void)
{
    for (size_t held = 0; held < 48 * MIB; held += KIB)
        memset(keep(malloc(KIB)), 1, KIB);
    return 0;
}
