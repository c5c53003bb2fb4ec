/* What the recorder's assembly code and its C code must agree on. */
#pragma once

#define THREAD_RECORDER_ID 8
#define THREAD_QUICK_LIMIT 16
#define THREAD_IDLE_LIMIT 24
#define THREAD_QUICK_SP 32
#define THREAD_QUICK_FRAME 40
#define SITE_RECORDER_ID 0
#define SITE_ORIGINAL 8
#define INDEX_CALL_MARKER 0
#define INDEX_WAIT_MARKER 8

#ifndef __ASSEMBLER__
#include "abi/recorder_memory.h"
#include "abi/unwind_index.h"

#define CHECK_OFFSET(type, member, offset) \
    _Static_assert(__builtin_offsetof(struct type, member) == (offset), #offset)

CHECK_OFFSET(recorder_thread, recorder_id, THREAD_RECORDER_ID);
CHECK_OFFSET(recorder_thread, quick_limit, THREAD_QUICK_LIMIT);
CHECK_OFFSET(recorder_thread, idle_limit, THREAD_IDLE_LIMIT);
CHECK_OFFSET(recorder_thread, quick_sp, THREAD_QUICK_SP);
CHECK_OFFSET(recorder_thread, quick_frame, THREAD_QUICK_FRAME);
CHECK_OFFSET(recorder_site, recorder_id, SITE_RECORDER_ID);
CHECK_OFFSET(recorder_site, original, SITE_ORIGINAL);
CHECK_OFFSET(unwind_index, markers.call, INDEX_CALL_MARKER);
CHECK_OFFSET(unwind_index, markers.wait, INDEX_WAIT_MARKER);

/* As entry.S pushes them. The caller's sp points just past them. */
struct saved_registers {
    uint64_t arguments[REGISTER_ARGUMENTS];
    uint64_t r10, r11, result, bp;
    const uint8_t *site_return;
    uint64_t return_address;
};

/* A trampoline follows its site, and begins with the 6 bytes of `call *enter(%rip)`. */
static inline const struct recorder_site *site_at_entry(const struct saved_registers *saved)
{
    return (const struct recorder_site *)(saved->site_return - 6) - 1;
}

/* Its call to `leave` is followed by `ret`, and then by the distance back to the site. */
static inline const struct recorder_site *site_at_return(const struct saved_registers *saved)
{
    return (const void *)(saved->site_return - *(const uint32_t *)(saved->site_return + 1));
}
#endif
