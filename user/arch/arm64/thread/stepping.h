/* The facts about single steps and stores that process/hardware_step.c needs. */
#pragma once

#include "thread/registers.h"

/* PSTATE.SS: a step was asked for, and its instruction has not run yet. */
#define STEP_PENDING_FLAG (UINT64_C(1) << 21)

/*
 * Resumes a stopped thread, and spends its pending step on a return from a signal frame that holds
 * its registers. It then gets `signal`, which it must not have blocked, at the place where it was.
 */
bool thread_step_in_place(pid_t tid, int signal);

/* stxr, stlxr, stxp or stlxp, which fails after any exception since its load. */
static inline bool is_exclusive_store(uint32_t instruction)
{
    return (instruction & 0x3fe00000) == 0x08000000 || (instruction & 0xbfe00000) == 0x88200000;
}

/* The kernel's own step goes wrong over svc, and over the brk of a uprobe. */
static inline bool raises_exception(uint32_t instruction)
{
    return (instruction & 0xff000000) == 0xd4000000;
}

/*
 * From the store that begins `code` to the first instruction that runs after it has succeeded, and
 * can have a breakpoint; or 0. An exclusive store is followed by the branch of its loop.
 */
static inline int64_t offset_after_store(const uint32_t *code, size_t count)
{
    bool is_in_loop = is_exclusive_store(code[0]);
    for (size_t i = 1; i < count; i++) {
        if (!is_in_loop && !raises_exception(code[i]))
            return 4 * (int64_t)i;
        bool is_cbz = (code[i] & 0x7f000000) == 0x34000000;
        bool is_cbnz = (code[i] & 0x7f000000) == 0x35000000;
        bool is_conditional = (code[i] & 0xff000010) == 0x54000000;
        /* The store's status is 0 if it succeeded. */
        if (is_in_loop && (is_cbz || (is_conditional && (code[i] & 15) == 0 /* b.eq */)))
            return 4 * ((int64_t)i + ((int32_t)(code[i] << 8) >> 13));
        is_in_loop &= !is_cbnz && !is_conditional;
    }
    return 0;
}
