/*
 * How a thread finds its slot. arm64 has no register to spare, so the slot is looked up by the
 * thread pointer, and by the thread's id where that fails: the loader sets the pointer with no
 * system call, and a task that is cloned with no thread-local storage has its parent's.
 * Freestanding.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SLOT_NEEDS_INNER_TID true
/* What a process has done if a hook finds no slot. */
#define SLOT_LOSS "ran a thread that the recorder could not identify"

#define MAX_TABLE_SLOTS 65536
#define SLOT_CACHE_BITS 14
/* In a key: another task has that thread pointer too. */
#define KEY_IS_SHARED (UINT64_C(1) << 63)

struct slot_entry {
    uint64_t key; /* 0 while the entry is free */
    uint64_t slot;
    uint32_t tid, inner_tid;
};

struct slot_table {
    uint32_t count;
    struct slot_entry entries[MAX_TABLE_SLOTS]; /* by the slot's index */
    uint16_t cache[1 << SLOT_CACHE_BITS];       /* guesses, which the entry's key confirms */
};

static inline uint64_t slot_key(uint64_t thread_pointer)
{
    return ~thread_pointer & ~KEY_IS_SHARED;
}

static inline uint32_t slot_cache_index(uint64_t key)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_CACHE_BITS);
}
