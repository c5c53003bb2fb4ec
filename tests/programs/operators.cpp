// Every replaceable operator new and delete, and the ways to leave one without returning.
#include <csetjmp>
#include <iostream>
#include <new>

#include "truth.h"

static constexpr std::align_val_t wide{256};

// Of two blocks, the first is released.
#define USE(name, bytes, allocate, release)      \
    static SITE void use_##name()                \
    {                                            \
        const size_t size = bytes;               \
        void *block = ALLOCATED(allocate, size); \
        ALLOCATED(allocate, size);               \
        releasing(block);                        \
        release;                                 \
    }

USE(plain, 1100, operator new(size), operator delete(block))
USE(sized, 1200, operator new(size), operator delete(block, size))
USE(nothrow, 1300, operator new(size, std::nothrow), operator delete(block, std::nothrow))
USE(aligned, 1400, operator new(size, wide), operator delete(block, wide))
USE(aligned_sized, 1500, operator new(size, wide), operator delete(block, size, wide))
USE(aligned_nothrow,
    1600, operator new(size, wide, std::nothrow), operator delete(block, wide, std::nothrow))
USE(array, 2100, operator new[](size), operator delete[](block))
USE(array_sized, 2200, operator new[](size), operator delete[](block, size))
USE(array_nothrow, 2300, operator new[](size, std::nothrow), operator delete[](block, std::nothrow))
USE(array_aligned, 2400, operator new[](size, wide), operator delete[](block, wide))
USE(array_aligned_sized, 2500, operator new[](size, wide), operator delete[](block, size, wide))
USE(array_aligned_nothrow,
    2600, operator new[](size, wide, std::nothrow), operator delete[](block, wide, std::nothrow))
USE(empty, 0, operator new(size), operator delete(block))

static void every_operator()
{
    for (auto use :
         {use_plain, use_sized, use_nothrow, use_aligned, use_aligned_sized, use_aligned_nothrow,
          use_array, use_array_sized, use_array_nothrow, use_array_aligned, use_array_aligned_sized,
          use_array_aligned_nothrow, use_empty})
        use();
}

static SITE void nested_calls()
{
    ALLOCATED(new char[MIB], MIB);
    ALLOCATED(realloc(keep(nullptr), MIB), MIB);
}

static SITE void throwing()
{
    int caught = 0;
    for (int i = 0; i < 1000; i++) {
        try {
            keep(i % 2 ? operator new[](too_much()) : operator new(too_much(), wide));
        } catch (const std::bad_alloc &) {
            caught++;
        }
    }
    say("caught %d\n", caught);
}

// The library's nothrow form catches, inside the hooked call, what the plain form throws.
static SITE void failing_nothrow()
{
    note_failure(operator new(too_much(), std::nothrow));
}

static std::jmp_buf way_out;

static SITE void jump_once()
{
    if (!setjmp(way_out))
        MUST(!operator new(too_much()));
}

static void jumping()
{
    std::set_new_handler([] { std::longjmp(way_out, 1); });
    for (int i = 0; i < 1000; i++)
        jump_once();
    std::set_new_handler(nullptr);
}

static void hello()
{
    std::cout << "hello" << std::endl;
}

SCENARIOS(SCENARIO(every_operator), SCENARIO(nested_calls), SCENARIO(throwing),
          SCENARIO(failing_nothrow), SCENARIO(jumping), SCENARIO(hello))
