/*
 * Which instructions of a module get probes. Worked out once, and bound to each process. A function
 * gets a probe on each `ret`, and no uretprobe, if it can throw (an exception cannot unwind through
 * the trampoline), if it maps memory (on an alternate signal stack, a uretprobe can make the kernel
 * forget the one that it interrupted), or if seccomp could refuse the trampoline's system call.
 */
#pragma once

#include "collect/probes/sites.h"
#include "process/module.h"

struct point {
    uint64_t address, offset;
    uint16_t row;
    uint8_t flags;         /* enum cookie_flag */
    uint8_t style;         /* enum probe_style */
    uint64_t checked_from; /* where the code must be as in the file, up to the point's own */
    const char *symbol;
};

struct plan {
    GArray *points;
    GPtrArray *doubts;   /* the symbols whose return may pass unseen */
    GPtrArray *refusals; /* those whose entry cannot have a uprobe */
};

/*
 * A function that can throw has each of its exits probed, as an exception cannot pass a uretprobe.
 * So do those that a signal handler may call: on an alternate stack, a uretprobe can make the
 * kernel forget the one that it interrupted, and kill the program. Without `uretprobes`, all do.
 * `skipped_row`, unless 0, is left to the kprobes.
 */
struct plan *plan_new(const struct module *module, const struct probe_table *table, bool supervised,
                      bool uretprobes, uint32_t skipped_row);
void plan_free(struct plan *plan);
