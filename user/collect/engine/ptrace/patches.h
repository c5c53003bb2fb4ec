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

/*
 * Hooks a function, and adds it to `patches`. Fails if its code is neither the file's nor under
 * an older hook into one of `areas`.
 */
bool patch_apply(const struct tracee *tracee, const struct code_range *range,
                 const struct hook *hook, const struct trampoline *code, const GArray *areas,
                 const GArray *resume_points, GArray *patches);
/* Puts back, through a descriptor of /proc/PID/mem, each that is still in place. */
void patches_restore(const GArray *patches, int memory_fd);
