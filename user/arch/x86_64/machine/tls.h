/* Where thread-local variables lie on x86-64. */
#pragma once

#include <stdint.h>

/* The loader fills a GOT slot with a variable's offset from the thread pointer, */
#define RELOCATION_TLS_OFFSET R_X86_64_TPOFF64
/* or with its module's index in the thread's table of blocks. */
#define RELOCATION_TLS_MODULE R_X86_64_DTPMOD64
/* A pair of slots has a function, and that offset or a pointer to that index. */
#define RELOCATION_TLS_DESCRIPTOR R_X86_64_TLSDESC

/* Of the pointer to that table, from the thread pointer; and glibc's size of an entry. */
#define TLS_TABLE_OFFSET 8
#define TLS_TABLE_ENTRY 16

/* glibc's struct pthread lies at the thread pointer, and the variables below it. */
#define TLS_IS_ABOVE_DESCRIPTOR 0
#define DESCRIPTOR_ALIGNMENT 64
#define DESCRIPTOR_STATE 0x308
/* The words that point into it: the offset of each, and the offset that it points to. */
#define DESCRIPTOR_SELF_POINTERS \
    {                            \
        {0, 0},                  \
        {                        \
            16, 0                \
        }                        \
    }
/* What glibc puts below a thread's stack, unless it is told otherwise. */
#define MIN_GUARD_BYTES 4096

/* The program's own block ends at the thread pointer. */
static inline uint64_t tls_program_block(uint64_t thread_pointer, uint64_t size, uint64_t alignment)
{
    return alignment ? (thread_pointer - size) & -alignment : thread_pointer - size;
}
