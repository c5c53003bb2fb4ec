/*
 * Shows a recording as it is made, on a thread of its own: whatever blocks that thread, such as a
 * stopped terminal, holds up neither the recording nor the program.
 */
#pragma once

#include "collect/options/options.h"
#include "top/view.h"

struct top_options {
    uint64_t interval;
    enum stack_order order;
    bool is_batch; /* plain frames, even on a terminal */
    bool is_launching;
    const struct frame_rules *frame_rules;
};

struct top;

/* Before any thread is started. */
struct top *top_new(const struct top_options *options, GError **error);
void top_free(struct top *top);
DEFINE_OWNED(top, top_free)

const struct live_consumer *top_live_consumer(const struct top *top);
