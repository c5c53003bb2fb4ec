/* Instructions that C cannot express, for the recorder and memtrace alike. Freestanding. */
#pragma once

#include <asm/prctl.h>
#include <asm/unistd.h>
#include <stdbool.h>
#include <stdint.h>

/* The kernel's name for the counter that cpu_ticks() reads. */
#define TICK_CLOCK_SOURCE "tsc"
#define STRICT_SECCOMP_FORBIDS_TICKS true
/* The shared clock's step: enough ticks for the order to survive their turning into nanoseconds. */
#define CLOCK_STEP 16

static inline __attribute__((always_inline)) uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* A reading that is later than any that happened before it, on whatever CPU. */
static inline __attribute__((always_inline)) uint64_t cpu_ordered_ticks(void)
{
    __asm__ volatile("lfence");
    return cpu_ticks();
}

static inline void cpu_pause(void)
{
    __builtin_ia32_pause();
}

static inline uint64_t cpu_thread_pointer(void)
{
    return *(const volatile uint64_t __seg_fs *)0;
}

/* Returns -errno on failure, and leaves errno alone. */
static inline long system_call6(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
                                uint64_t e, uint64_t f)
{
    register uint64_t fourth __asm__("r10") = d, fifth __asm__("r8") = e, sixth __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

/* Whether this system call of the program's would move its thread's slot. */
static inline bool call_takes_slot_register(uint64_t number, const uint64_t *arguments)
{
    return number == __NR_arch_prctl && (int)arguments[0] == ARCH_SET_GS;
}

/* An empty function with room for a hook's jump. A compiler would merge it, or drop its calls. */
#define DEFINE_HOOKABLE(name)                                                                      \
    __asm__(".pushsection .text\n.balign 16\n.globl " #name "\n.type " #name ", @function\n" #name \
            ":\n.cfi_startproc\n.fill 8, 1, 0x90\nret\n.cfi_endproc\n"                             \
            ".size " #name ", . - " #name "\n.popsection")
