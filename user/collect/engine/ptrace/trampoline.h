/* The x86-64 code that a hooked function jumps to, and its unwind rules. */
#pragma once

#include "code/cfi_writer.h"
#include "code/landing.h"
#include "collect/engine/ptrace/hook_plan.h"

/* Where things lie in one process. */
struct hook_setting {
    uint64_t recorder_id, recorder, bias;
    uint64_t frame_marker;       /* see unwind_index.h */
    struct landing landing;      /* at its run-time address; 0 if there is none */
    struct landing wide_landing; /* likewise, with room for USER_STACK_WORDS */
};

struct hook_code {
    uint64_t entry;            /* 0 if it needs a landing, and there is none */
    uint64_t moved[JUMP_SIZE]; /* see prologue_emit() */
};

/* Appends one hook's code. The same inputs give the same bytes, and any `base` the same size. */
void trampoline_emit(const struct hook *hook, const struct hook_setting *setting, GByteArray *code,
                     uint64_t base, struct cfi_writer *rules, struct hook_code *result);
