#include "pool.h"

#include <new>

#include "truth.h"

static char *space;
static size_t used;
static size_t blocks_out;

static void *carve(size_t size)
{
    if (!space)
        space = static_cast<char *>(malloc(MIB));
    if (size > MIB - used)
        throw std::bad_alloc();
    used += size;
    blocks_out++;
    return space + used - size;
}

SITE void *pool_take(const char *, size_t size)
{
    return carve(size);
}

SITE int pool_take_into(void **block, size_t size)
{
    *block = carve(size);
    return 0;
}

#if defined(WITH_FRAME_POINTERS) && defined(__x86_64__)
/* Never called: its `call *%rbx` is this program's only landing (binary/x86_landing.h). */
SITE void lend_frame(void (*function)())
{
    __asm__ volatile(".fill 32, 1, 0x90; call *%0" : : "b"(function) : "r12", "r13");
    function();
}
#endif

SITE void pool_give(const char *, void *block)
{
    MUST(block && blocks_out-- > 0);
}
