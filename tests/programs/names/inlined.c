/*
 * Static and inlined functions, for each form of debug information. With -DFIRST_UNIT it is other
 * code to link before it, so that this unit's tables do not begin at offset 0.
 */
#include <stdlib.h>

#define INLINED static inline __attribute__((always_inline))

extern void *volatile kept;
void prepare(int count);

#ifdef FIRST_UNIT
void *volatile kept;

INLINED void fill(int count)
{
    for (int i = 0; i < count; i++)
        kept = count > 9 ? calloc(1, i) : NULL;
}

void prepare(int count)
{
    fill(count);
    fill(count / 2);
}
#else
INLINED void grow_index(int count)
{
    if (__builtin_expect(count < 9, 0))
        kept = malloc(3 << 20); /* HERE */
}

INLINED void open_table(int count)
{
    for (int i = 0; i < count; i++)
        grow_index(count + i);
}

static __attribute__((noinline)) void serve(int count)
{
    open_table(count);
    prepare(count);
    kept = NULL;
}

int main(int count, char **arguments)
{
    serve(count);
    return !arguments;
}
#endif
