/* Instructions that C cannot express, for the recorder and memtrace alike. Freestanding. */
#pragma once

#include <asm/prctl.h>
#include <asm/unistd.h>
#include <stdbool.h>
#include <stdint.h>

/* The kernel's name for the counter that cpu_ticks() reads. */
#define TICK_CLOCK_SOURCE "tsc"

/*
 * The calling thread's slot. The gs base points at it: nothing else on Linux uses that register,
 * and it works with any libc and before there is one. A program that does use it is refused.
 */
#define THIS_THREAD ((volatile struct recorder_thread __seg_gs *)0)

static inline __attribute__((always_inline)) uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* Keeps cpu_ticks() from running before earlier loads. */
static inline __attribute__((always_inline)) void cpu_order_ticks(void)
{
    __asm__ volatile("lfence");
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

/* Exchanges `*slot` with the address of THIS_THREAD. */
static inline bool cpu_swap_slot(uint64_t *slot)
{
    uint64_t wanted = *slot;
    return !system_call6(__NR_arch_prctl, ARCH_GET_GS, (uint64_t)slot, 0, 0, 0, 0) &&
           !system_call6(__NR_arch_prctl, ARCH_SET_GS, wanted, 0, 0, 0, 0);
}

/* Whether this system call of the program's would move THIS_THREAD. */
static inline bool call_takes_slot_register(uint64_t number, const uint64_t *arguments)
{
    return number == __NR_arch_prctl && (int)arguments[0] == ARCH_SET_GS;
}

/* An empty function with room for a hook's jump. A compiler would merge it, or drop its calls. */
#define DEFINE_HOOKABLE(name)                                                                      \
    __asm__(".pushsection .text\n.balign 16\n.globl " #name "\n.type " #name ", @function\n" #name \
            ":\n.cfi_startproc\n.fill 8, 1, 0x90\nret\n.cfi_endproc\n"                             \
            ".size " #name ", . - " #name "\n.popsection")
