/* Turns one image's events from the trapper into loads and stores. On the recording thread. */
#pragma once

#include "collect/ledgers/device_state.h"
#include "collect/ledgers/stacks.h"
#include "collect/probes/table.h"

struct mem_accesses;

/* `halt` is set once no more are wanted. */
struct mem_accesses *mem_accesses_new(struct record_sink *sink,
                                      const struct collect_options *options,
                                      const struct probe_table *table, uint32_t image,
                                      uint32_t *halt);
/* At the image's end: writes what was left out. */
void mem_accesses_close(struct mem_accesses *accesses);
void mem_accesses_free(struct mem_accesses *accesses);
/* For sweeper.h. */
void mem_accesses_keep_ids(const struct mem_accesses *accesses);

/* Where an event's blocks and frames are looked up. */
struct access_setting {
    uint32_t heap_ledger;
    struct device_state *device_state; /* or NULL */
    const GArray *code;
    const struct stack_memo *memo;
};

/* `call` has no probe. */
void mem_accesses_apply(struct mem_accesses *accesses, const struct call *call,
                        const struct access_setting *setting);
