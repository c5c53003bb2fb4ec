/* Turns one image's events from the trapper into loads and stores. On the recording thread. */
#pragma once

#include "collect/ledgers/device_state.h"
#include "collect/pipeline/stacks.h"

struct touches;

/* `halt` is set once no more are wanted. */
struct touches *touches_new(struct journal *journal, const struct collect_options *options,
                            const struct probe_table *table, uint32_t image, uint32_t *halt);
/* At the image's end: writes what was left out. */
void touches_close(struct touches *touches);
void touches_free(struct touches *touches);

/* Where an event's blocks and frames are looked up. */
struct touch_setting {
    uint32_t heap_ledger;
    struct books *books; /* or NULL */
    const GArray *code;
    const struct stack_memo *memo;
};

/* `call` has no probe. */
void touches_apply(struct touches *touches, const struct call *call,
                   const struct touch_setting *setting);
