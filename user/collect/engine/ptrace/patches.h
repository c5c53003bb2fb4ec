/* The jumps written over functions in a process. All of its threads must be stopped. */
#pragma once

#include "collect/engine/ptrace/code_area.h"
#include "collect/engine/ptrace/hook_plan.h"

struct patch {
    uint64_t address;
    uint8_t original[JUMP_SIZE], jump[JUMP_SIZE];
};

/* Where the stopped threads will go on: in their registers, and in their signal frames. */
struct resume_point {
    pid_t tid;
    uint64_t stored_at; /* 0 for the register */
    uint64_t address;
};

GArray *resume_points_find(const struct tracee *tracee, const GArray *threads);

struct jump_site {
    const struct hook *hook;
    const struct trampoline *code;
    bool is_hooked;
};

/*
 * Hooks the functions of `sites`, which it sorts, and adds them to `patches`. One is left out if
 * its code is neither the file's nor under an older hook into the tracee's own areas.
 */
void patches_apply(const struct tracee *tracee, const struct code_range *range, GArray *sites,
                   const GArray *resume_points, GArray *patches);
/* Puts back, through a descriptor of /proc/PID/mem, each that is still in place. */
void patches_restore(const GArray *patches, int memory_fd);
