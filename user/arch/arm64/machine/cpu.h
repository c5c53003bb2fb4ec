/* Instructions that C cannot express, for the recorder and memtrace alike. Freestanding. */
#pragma once

#include <asm/unistd.h>
#include <stdbool.h>
#include <stdint.h>

/* The kernel's name for the counter that cpu_ticks() reads. */
#define TICK_CLOCK_SOURCE "arch_sys_counter"
#define STRICT_SECCOMP_FORBIDS_TICKS false
/* The shared clock's step: enough ticks for the order to survive their turning into nanoseconds. */
#define CLOCK_STEP 2

static inline __attribute__((always_inline)) uint64_t cpu_ticks(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

/*
 * A reading that is later than any that happened before it, on whatever CPU. The counter may step
 * only every 40 ns, so this waits for a step. The branch keeps later stores from passing it.
 */
static inline __attribute__((always_inline)) uint64_t cpu_ordered_ticks(void)
{
    __asm__ volatile("dsb ishld; isb" : : : "memory");
    uint64_t first = cpu_ticks(), ticks;
    while ((ticks = cpu_ticks()) == first)
        continue;
    return ticks;
}

static inline void cpu_pause(void)
{
    __asm__ volatile("isb"); /* yield takes no time */
}

static inline uint64_t cpu_thread_pointer(void)
{
    uint64_t pointer;
    __asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

/* Returns -errno on failure, and leaves errno alone. */
static inline long system_call6(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
                                uint64_t e, uint64_t f)
{
    register long x8 __asm__("x8") = number;
    register uint64_t x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register uint64_t x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return (long)x0;
}

/* No system call moves a thread's slot. */
static inline bool call_takes_slot_register(__attribute__((unused)) uint64_t number,
                                            __attribute__((unused)) const uint64_t *arguments)
{
    return false;
}

/* An empty function that can be hooked. A compiler would merge it, or drop its calls. */
#define DEFINE_HOOKABLE(name)                                                                      \
    __asm__(".pushsection .text\n.balign 16\n.globl " #name "\n.type " #name ", @function\n" #name \
            ":\n.cfi_startproc\nhint 34\nnop\nret\n.cfi_endproc\n"                                 \
            ".size " #name ", . - " #name "\n.popsection")
