/* Facts about arm64 Linux that portable code needs. Freestanding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ARCH_NAME "arm64"
#define ELF_MACHINE EM_AARCH64
#define RELOCATION_JUMP_SLOT R_AARCH64_JUMP_SLOT
#define RELOCATION_GLOB_DAT R_AARCH64_GLOB_DAT

/* The page sizes that a kernel may have, and the running kernel's, which only libc can tell. */
#define MIN_PAGE_BITS 12
#define MIN_PAGE_BYTES (UINT64_C(1) << MIN_PAGE_BITS)
#define MAX_PAGE_BYTES (UINT64_C(1) << 16)
#if __STDC_HOSTED__
#include <unistd.h>
#define PAGE_BYTES ((uint64_t)getpagesize())
#define PAGE_FLOOR(address) ((address) & -PAGE_BYTES)
#define PAGE_CEILING(address) PAGE_FLOOR((address) + PAGE_BYTES - 1)
#endif
/* The most bits of a user address; and the most that a program can ask for. */
#define ADDRESS_BITS 48
#define MAX_ADDRESS_BITS 52
/* The last of those addresses, which no program can have. */
#define TOP_GAP_BYTES 0

/* Nothing lies in the first page. */
static inline bool is_user_address(uint64_t address)
{
    return address - MIN_PAGE_BYTES < (UINT64_C(1) << ADDRESS_BITS) - MIN_PAGE_BYTES;
}

/* The address that a pointer refers to. The processor ignores its top byte, which may be a tag. */
static inline uint64_t data_address(uint64_t pointer)
{
    return pointer << 8 >> 8;
}

#define REGISTER_ARGUMENTS 8
/* A struct of over 16 bytes is passed by a pointer to a copy, and returned through x8. */
#define LARGE_STRUCTS_BY_REFERENCE 1
#define RESULT_ADDRESS_REGISTERS 1
/* The bytes below sp that a function may be using. */
#define RED_ZONE 0
#define SYSCALL_SIZE 4
/* What a uprobe or a debugger puts over an instruction: brk, with any number. */
#define BREAKPOINT_BYTES 4

static inline bool is_breakpoint(const uint8_t code[BREAKPOINT_BYTES])
{
    return code[3] == 0xd4 && (code[2] & 0xe0) == 0x20 && !(code[0] & 0x1f);
}

/* The uretprobe trampoline is a breakpoint, and makes no system call. */
#define URETPROBE_SYSCALL 0
/* Most processors have 4 watchpoints, and 6 breakpoints besides; and the bytes that one covers. */
#define HARDWARE_POINTS 4
#define HARDWARE_WIDEST 8
#define HARDWARE_CODE_BYTES 4 /* the length that perf wants for a breakpoint */
#define HARDWARE_POINTS_TEXT(kind) "all of the processor's " kind
/* Each exception comes before an instruction of this size, which the kernel then steps over. */
#define HARDWARE_STEP_BYTES 4
/* The part of glibc's struct pthread that depends on the processor, at its start. */
#define THREAD_HEADER_BYTES 0xc0
