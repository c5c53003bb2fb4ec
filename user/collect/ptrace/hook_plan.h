/* Which functions of a module can be hooked, and the x86-64 code that each hook jumps to. */
#pragma once

#include "binary/x86_landing.h"
#include "binary/x86_prologue.h"
#include "collect/process/module.h"

/* A wrapper must pass on the arguments on the stack, and nothing says how many a function has. */
#define USER_STACK_WORDS 16

struct hook {
    const struct site *site;
    const struct probe *probe;
    struct prologue *prologue;
};

struct refusal {
    const struct site *site;
    char *reason;
};

struct hook_plan {
    GArray *hooks, *refusals;
    bool needs_landing;
    bool is_libc; /* it has the control hooks, other than the loader's */
};

/* The enum control_call of a row that gets a control hook; or 0. */
uint64_t probe_control_call(const struct probe *probe);

/* Unless it `records`, it has the control hooks alone. */
struct hook_plan *hook_plan_new(const struct module *module, const struct probe_table *table,
                                bool records);
void hook_plan_free(struct hook_plan *plan);

/* Where things lie in one process. */
struct hook_setting {
    uint64_t recorder_id, recorder, bias;
    struct landing landing; /* at its run-time address; 0 if there is none */
};

struct hook_code {
    uint64_t entry;            /* 0 if it needs a landing, and there is none */
    uint64_t moved[JUMP_SIZE]; /* see prologue_emit() */
};

/* Appends one hook's code. The same inputs give the same bytes, and any `base` the same size. */
void hook_emit(const struct hook *hook, const struct hook_setting *setting, GByteArray *code,
               uint64_t base, struct hook_code *result);
