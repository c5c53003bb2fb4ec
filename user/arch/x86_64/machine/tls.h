/* Where thread-local variables lie on x86-64. */
#pragma once

#include <stdint.h>

/* The loader fills a GOT slot with a variable's offset from the thread pointer, */
#define RELOCATION_TLS_OFFSET R_X86_64_TPOFF64
/* or with its module's index in the thread's table of blocks. */
#define RELOCATION_TLS_MODULE R_X86_64_DTPMOD64

/* Of the pointer to that table, from the thread pointer; and glibc's size of an entry. */
#define TLS_TABLE_OFFSET 8
#define TLS_TABLE_ENTRY 16

/* The program's own block ends at the thread pointer. */
static inline uint64_t tls_program_block(uint64_t thread_pointer, uint64_t size, uint64_t alignment)
{
    return alignment ? (thread_pointer - size) & -alignment : thread_pointer - size;
}
