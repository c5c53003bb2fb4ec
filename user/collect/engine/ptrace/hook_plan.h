/* Which functions of a module can be hooked, and with which kind of trampoline. */
#pragma once

#include "code/trampoline.h"
#include "collect/probes/sites.h"
#include "process/module.h"
#include "process/python_allocator.h"

/* A wrapper must pass on the arguments on the stack, and nothing says how many a function has. */
#define USER_STACK_WORDS 16

struct hook {
    const struct probe_site *site;
    const struct probe *probe;
    struct prologue *prologue;
    enum quick_hook python_hook; /* or 0 */
};

struct refusal {
    const struct probe_site *site;
    char *reason;
};

struct hook_plan {
    GArray *hooks, *refusals;
    bool needs_landing;
    bool copies_arguments; /* in a wrapper that needs no landing */
    bool is_needed;        /* or else it serves only the program's own backtraces */
    bool is_libc;          /* it has the control hooks, other than the loader's */
    /* See python_hooks.h. */
    bool has_python_hooks;
    struct python_domain python_domains[PYTHON_DOMAINS];
    struct probe_site python_sites[PYTHON_DOMAINS * PYTHON_FUNCTIONS];
};

/* The enum control_call of a row that gets a control hook; or 0. */
uint64_t probe_control_call(const struct probe *probe);
/* How many words of arguments on the stack its wrapper passes on. */
unsigned probe_stack_words(const struct probe *probe);
/* Whether it is the row for libgcc's _Unwind_Find_FDE. */
bool probe_finds_fdes(const struct probe *probe);

/* Unless it `records`, it has the control hooks alone. */
struct hook_plan *hook_plan_new(const struct module *module, const struct probe_table *table,
                                bool records);
void hook_plan_free(struct hook_plan *plan);

/* Where things lie in one process. */
struct hook_setting {
    uint64_t recorder_id, recorder, bias;
    uint64_t redirects;          /* if the plan has hooks on Python */
    uint64_t frame_marker;       /* see unwind_index.h */
    struct landing landing;      /* at its run-time address; 0 if there is none */
    struct landing wide_landing; /* likewise, with room for USER_STACK_WORDS */
};

/* Appends the hook's trampoline. Its entry is 0 if it needs a landing, and there is none. */
void hook_emit(const struct hook *hook, const struct hook_setting *setting, GByteArray *code,
               uint64_t base, struct cfi_writer *rules, struct trampoline *result);
