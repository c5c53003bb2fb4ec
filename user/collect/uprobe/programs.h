/* The embedded BPF programs, loaded into the kernel. */
#pragma once

#include "base/error.h"

struct programs {
    struct bpf_object *object;
    int on_instruction, on_return;
    int shared_map, store_map, events_map;
};

/*
 * A program serves one kind of link, so the other kind needs a second load; that shares the maps
 * of `first`, which is otherwise NULL.
 */
bool programs_load(struct programs *programs, bool for_multi_links, const struct programs *first,
                   GError **error);
void programs_close(struct programs *programs);
