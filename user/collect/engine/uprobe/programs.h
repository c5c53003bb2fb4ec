/* The embedded BPF programs, loaded into the kernel. */
#pragma once

#include "base/error.h"

struct programs {
    struct bpf_object *object;
    int on_instruction, on_return;
    int on_ioctl, on_ioctl_return; /* with PROGRAMS_KPROBES */
    int shared_map, unwind_map, rule_cache_map, events_map, targets_map;
};

enum programs_flag {
    PROGRAMS_MULTI_LINKS = 1,
    PROGRAMS_KPROBES = 2,
};

/*
 * A program serves one kind of link, so the other kind needs a second load; that shares the maps
 * of `first`, which is otherwise NULL.
 */
bool programs_load(struct programs *programs, unsigned flags, const struct programs *first,
                   GError **error);
void programs_close(struct programs *programs);
