/* Where thread-local variables lie on arm64. */
#pragma once

#include <stdint.h>

/* The loader fills a GOT slot with a variable's offset from the thread pointer, */
#define RELOCATION_TLS_OFFSET R_AARCH64_TLS_TPREL
/* or with its module's index in the thread's table of blocks. */
#define RELOCATION_TLS_MODULE R_AARCH64_TLS_DTPMOD
/* A pair of slots has a function, and that offset or a pointer to that index. */
#define RELOCATION_TLS_DESCRIPTOR R_AARCH64_TLSDESC

/* Of the pointer to that table, from the thread pointer; and glibc's size of an entry. */
#define TLS_TABLE_OFFSET 0
#define TLS_TABLE_ENTRY 16

/* glibc's struct pthread ends at the thread pointer, and the variables lie above it. */
#define TLS_IS_ABOVE_DESCRIPTOR 1
#define DESCRIPTOR_ALIGNMENT 16
#define DESCRIPTOR_STATE 0x108
/* The words that point into it: the offset of each, and the offset that it points to. */
#define DESCRIPTOR_SELF_POINTERS \
    {                            \
        {                        \
            0x310, 0x110         \
        }                        \
    } /* to the first values of pthread_setspecific() */
/* What glibc puts below a thread's stack, unless it is told otherwise. */
#define MIN_GUARD_BYTES 65536

/* The program's own block follows the two words at the thread pointer. */
static inline uint64_t tls_program_block(uint64_t thread_pointer,
                                         __attribute__((unused)) uint64_t size, uint64_t alignment)
{
    return thread_pointer + (alignment > 16 ? alignment : 16);
}
