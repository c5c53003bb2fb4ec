/* Where thread-local variables lie on arm64. */
#pragma once

#include <stdint.h>

/* The loader fills a GOT slot with a variable's offset from the thread pointer, */
#define RELOCATION_TLS_OFFSET R_AARCH64_TLS_TPREL
/* or with its module's index in the thread's table of blocks. */
#define RELOCATION_TLS_MODULE R_AARCH64_TLS_DTPMOD

/* Of the pointer to that table, from the thread pointer; and glibc's size of an entry. */
#define TLS_TABLE_OFFSET 0
#define TLS_TABLE_ENTRY 16

/* The program's own block follows the two words at the thread pointer. */
static inline uint64_t tls_program_block(uint64_t thread_pointer,
                                         __attribute__((unused)) uint64_t size, uint64_t alignment)
{
    return thread_pointer + (alignment > 16 ? alignment : 16);
}
