/* TEMPORARY ALLOCATIONS: released before their thread's next recorded allocation. */
#include "analyzers/core/stack_section.h"

#include "base/address_map.h"

struct newest {
    uint64_t address;
    bool live;
};

struct temporaries {
    /* The newest block of each ledger and thread. That of the latest event is held apart. */
    struct address_map *others;
    uint64_t thread;
    struct newest newest;
    GArray *amounts; /* by site */
};

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(analysis,
                         (struct temporaries){analysis_map(analysis, sizeof(uint64_t)),
                                              .amounts = ANALYSIS_SLOTS(analysis, struct amount)});
}

static void switch_thread(struct temporaries *state, uint64_t thread)
{
    bool added;
    if (state->newest.live)
        *(uint64_t *)address_map_insert(state->others, state->thread, &added) =
            state->newest.address;
    state->thread = thread;
    state->newest.live = address_map_take(state->others, thread, &state->newest.address);
}

/* Returns whether this removes the thread's newest block. */
static inline bool follow(struct temporaries *state, uint32_t ledger, uint32_t block_thread,
                          uint64_t address, bool is_allocation)
{
    uint64_t thread = (uint64_t)ledger << 32 | block_thread;
    if (thread != state->thread)
        switch_thread(state, thread);
    if (is_allocation) {
        state->newest = (struct newest){address, true};
        return false;
    }
    if (!state->newest.live || state->newest.address != address)
        return false;
    state->newest.live = false;
    return true;
}

static void changed(void *pointer, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    struct temporaries *state = pointer;
    if (!site_is_sampled(change->site) &&
        follow(state, change->ledger->id, change->block->thread, change->address,
               change->cause == CHANGE_ALLOCATED) &&
        change->cause == CHANGE_RELEASED && change->bytes == change->block->size)
        amount_add(SLOT(state->amounts, struct amount, change->block->site),
                   (struct amount){1, change->bytes});
}

static void batch_changed(void *pointer, G_GNUC_UNUSED const struct replay *replay,
                          const struct change_batch *batch)
{
    struct temporaries *state = pointer;
    uint32_t ledger = batch->ledger->id;
    const struct batch_change *end = batch->changes + batch->change_count;
    for (const struct batch_change *change = batch->changes; change < end; change++)
        if (follow(state, ledger, change->thread, change->address, change->is_allocation))
            amount_add(SLOT(state->amounts, struct amount, change->site),
                       (struct amount){1, change->bytes});
}

static const struct batch_observer BATCHES = {.changed = batch_changed};

static void measure(G_GNUC_UNUSED const struct analysis *analysis, void *amounts, uint32_t site,
                    struct stack_row *row)
{
    if (site < ((GArray *)amounts)->len)
        row->amount = *SLOT(amounts, struct amount, site);
}

static void finish(void *pointer, struct analysis *analysis)
{
    const struct temporaries *state = pointer;
    stack_section_sum(analysis, (struct stack_section){.title = "TEMPORARY ALLOCATIONS"}, measure,
                      state->amounts);
}

const struct analyzer temporary_analyzer = {
    .start = start, .changed = changed, .batches = &BATCHES, .finish = finish};
