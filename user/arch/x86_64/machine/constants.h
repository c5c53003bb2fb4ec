/* Facts about x86-64 Linux that portable code needs. Freestanding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ARCH_NAME "x86-64"
#define ELF_MACHINE EM_X86_64
#define RELOCATION_JUMP_SLOT R_X86_64_JUMP_SLOT
#define RELOCATION_GLOB_DAT R_X86_64_GLOB_DAT

/* The page sizes that a kernel may have, and the running kernel's. */
#define MIN_PAGE_BITS 12
#define MIN_PAGE_BYTES (UINT64_C(1) << MIN_PAGE_BITS)
#define MAX_PAGE_BYTES MIN_PAGE_BYTES
#define PAGE_BYTES MIN_PAGE_BYTES
#define PAGE_FLOOR(address) ((address) & -PAGE_BYTES)
#define PAGE_CEILING(address) PAGE_FLOOR((address) + PAGE_BYTES - 1)
/* Of user addresses; and the most that a program can ask for, with five levels of page tables. */
#define ADDRESS_BITS 47
#define MAX_ADDRESS_BITS 56
/* The last of those addresses, which no program can have. */
#define TOP_GAP_BYTES PAGE_BYTES

/* Nothing lies in the first page. */
static inline bool is_user_address(uint64_t address)
{
    return address - MIN_PAGE_BYTES < (UINT64_C(1) << ADDRESS_BITS) - MIN_PAGE_BYTES;
}

/* The address that a pointer refers to. Here the processor ignores none of its bits. */
static inline uint64_t data_address(uint64_t pointer)
{
    return pointer;
}

#define REGISTER_ARGUMENTS 6
/* A struct of over 16 bytes is passed on the stack, and returned through a hidden first argument.
 */
#define LARGE_STRUCTS_BY_REFERENCE 0
#define RESULT_ADDRESS_REGISTERS 0
/* The bytes below sp that a function may be using. */
#define RED_ZONE 128
#define SYSCALL_SIZE 2
#define TRAP_FLAG UINT64_C(0x100) /* single-steps */
/* What a uprobe or a debugger puts over an instruction. */
#define BREAKPOINT 0xcc
#define BREAKPOINT_BYTES 1

static inline bool is_breakpoint(const uint8_t code[BREAKPOINT_BYTES])
{
    return *code == BREAKPOINT;
}

/* The system call that the uretprobe trampoline makes in some kernels; or 0. */
#define URETPROBE_SYSCALL 335
/* Hardware breakpoints and watchpoints together, in one thread; and the bytes that one covers. */
#define HARDWARE_POINTS 4
#define HARDWARE_WIDEST 8
#define HARDWARE_CODE_BYTES 8 /* the length that perf wants for a breakpoint */
#define HARDWARE_POINTS_TEXT(kind) "all 4 of the processor's watchpoints"
/* A watchpoint's exception comes after the store, and no single step is needed to go on. */
#define HARDWARE_STEP_BYTES 0
/* The part of glibc's struct pthread that depends on the processor, at its start. */
#define THREAD_HEADER_BYTES 0x2c0
