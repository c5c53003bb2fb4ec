// Operators new that end in a jump through a pointer, as Chromium's do, and other ways out of one.
#include <csetjmp>
#include <new>

#include "../truth.h"

alignas(16) static char arena[4 * MIB];
static size_t used;
static void (*trouble)();

static SITE void *take(size_t size)
{
    if (trouble)
        trouble();
    if (size > sizeof arena - used)
        return nullptr;
    used += size;
    return arena + used - size;
}

static SITE void *take_or_throw(size_t size)
{
    void *block = take(size);
    return block ? block : throw std::bad_alloc();
}

static void *(*volatile dispatch)(size_t) = take;
static void *(*volatile dispatch_throwing)(size_t) = take_or_throw;

SITE void *operator new(size_t size, const std::nothrow_t &) noexcept
{
    // The compiler makes no tail call from a noexcept function to one that may throw.
    return reinterpret_cast<void *(*)(size_t) noexcept>(dispatch)(size);
}

SITE void *operator new(size_t size)
{
#ifdef THROWING_FORM_JUMPS
    return dispatch_throwing(size);
#else
    return keep(dispatch_throwing(size));
#endif
}

SITE void operator delete(void *block) noexcept
{
    MUST(block);
}

SITE void operator delete(void *block, size_t) noexcept
{
    MUST(block);
}

static SITE void nothrow_form()
{
    for (int i = 0; i < 100; i++)
        ALLOCATED(operator new(2000, std::nothrow), 2000);
    note_failure(operator new(too_much(), std::nothrow));
}

static SITE void throwing_form()
{
    for (int i = 0; i < 100; i++)
        ALLOCATED(operator new(2000), 2000);
    try {
        keep(operator new(too_much()));
    } catch (const std::bad_alloc &) {
        note_failure(nullptr);
    }
}

static SITE void uncaught()
{
    keep(operator new(too_much()));
}

static SITE void aborting()
{
    trouble = abort;
    keep(operator new(2000));
}

static std::jmp_buf way_out;

static SITE void jumping()
{
    trouble = [] { std::longjmp(way_out, 1); };
    if (!setjmp(way_out))
        keep(operator new(2000));
    trouble = nullptr;
    ALLOCATED(operator new(3000), 3000);
}

SCENARIOS(SCENARIO(nothrow_form), SCENARIO(throwing_form), SCENARIO(uncaught), SCENARIO(aborting),
          SCENARIO(jumping))
