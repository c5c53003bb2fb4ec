/* The members of shared structures that the recorder's assembly code uses. */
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
#endif
