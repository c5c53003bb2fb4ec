// Call stacks of known shapes.
#include <alloca.h>
#include <csignal>
#include <vector>

#include "truth.h"

static SITE void b()
{
    keep(new char[MIB]);
}

// Its frame has a size known only at run time.
static SITE void a()
{
    keep(alloca(100 + getpid() % 100));
    b();
}

static SITE void on_signal(int)
{
    keep(malloc(2000));
}

static SITE void interrupted()
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
}

static void alternate_stack()
{
    static char space[256 * KIB];
    const stack_t stack = {space, 0, sizeof(space)};
    struct sigaction action = {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_ONSTACK;
    MUST(sigaltstack(&stack, nullptr) == 0 && sigaction(SIGUSR1, &action, nullptr) == 0);
    raise(SIGUSR1);
}

static inline __attribute__((always_inline)) void inner_inline()
{
    say("line %d\n", (keep(malloc(3000)), __LINE__));
}

static inline __attribute__((always_inline)) void outer_inline()
{
    inner_inline();
}

static SITE void inlining()
{
    outer_inline();
}

namespace shop
{
template <typename Item> struct Shelf {
    SITE void stock(size_t count)
    {
        std::vector<Item> items(count);
        keep(items.data());
    }
};
} // namespace shop

static void templates()
{
    shop::Shelf<int>().stock(1000);
}

extern "C" {
static SITE void *xmalloc(size_t size)
{
    return keep(malloc(size));
}
}

static SITE void house_wrapper()
{
    xmalloc(4000);
}

static SITE void wrapped()
{
    house_wrapper();
}

static SITE void descend(int levels)
{
    if (levels > 1)
        descend(levels - 1);
    else
        keep(malloc(5000));
}

static void deep()
{
    descend(100);
}

static void too_deep()
{
    descend(300);
}

// The frames spell the path in binary, lowest bit outermost, and the size is 1 KiB plus the path.
template <int bit> static void turn(unsigned path, int level);

static inline __attribute__((always_inline)) void next_turn(unsigned path, int level)
{
    (path >> level & 1 ? turn<1> : turn<0>)(path, level + 1);
}

template <int bit> static SITE void turn(unsigned path, int level)
{
    if (level < 16)
        next_turn(path, level);
    else
        free(keep(malloc(KIB + path)));
}

static void many_stacks()
{
    for (unsigned path = 0; path < 50000; path++)
        next_turn(path, 0);
}

#define PASTE(left, right) left##right
#define TWICE(name) PASTE(name, name)
#define TIMES_16(name) TWICE(TWICE(TWICE(TWICE(name))))
#define LONG_NAME TIMES_16(TIMES_16(TIMES_16(sixteen_letters_)))

extern "C" {
static SITE void LONG_NAME()
{
    keep(malloc(6000));
}
}

static void long_symbol()
{
    LONG_NAME();
}

SCENARIOS(SCENARIO(a), SCENARIO(interrupted), SCENARIO(alternate_stack), SCENARIO(inlining),
          SCENARIO(templates), SCENARIO(wrapped), SCENARIO(deep), SCENARIO(too_deep),
          SCENARIO(many_stacks), SCENARIO(long_symbol))
