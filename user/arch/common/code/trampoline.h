/*
 * The code that a hooked function jumps to, and its unwind rules: a signal handler may unwind from
 * any instruction. It calls the recorder, and then the function's moved prologue.
 */
#pragma once

#include "abi/recorder_memory.h"
#include "code/cfi_writer.h"
#include "code/landing.h"
#include "code/prologue.h"

struct trampoline_spec {
    const struct prologue *prologue;
    uint64_t bias;
    struct recorder_site site; /* all but `original` and `wrapper_size` */
    bool sees_return;
    unsigned stack_words;          /* of arguments to pass on; even, to keep the stack aligned */
    const struct landing *landing; /* at its run-time address; NULL for a plain wrapper */
    uint64_t frame_marker;         /* for a plain wrapper; see unwind_index.h */
};

struct trampoline {
    uint64_t entry;            /* can be called in place of the function */
    uint64_t jumped_to;        /* from the function */
    uint64_t moved[JUMP_SIZE]; /* by offset in the jump: where that instruction has gone, or 0 */
};

/* Appends one to `code`. The same inputs give the same bytes, and any `base` the same size. */
void trampoline_emit(const struct trampoline_spec *spec, GByteArray *code, uint64_t base,
                     struct cfi_writer *rules, struct trampoline *result);
