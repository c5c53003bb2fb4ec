/* TEMPORARY ALLOCATIONS: released before their thread's next recorded allocation. */
#include "analyzers/stack_section.h"

#include "base/address_map.h"

struct temporaries {
    struct address_map *latest; /* from ledger and thread to the address of its newest block */
    GArray *amounts;            /* by site */
};

static void *start(void)
{
    struct temporaries *state = g_new(struct temporaries, 1);
    *state = (struct temporaries){address_map_new(sizeof(uint64_t)), SLOTS_NEW(struct amount)};
    return state;
}

static void stop(void *pointer)
{
    struct temporaries *state = pointer;
    address_map_free(state->latest);
    g_array_unref(state->amounts);
    g_free(state);
}

static void changed(void *pointer, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    struct temporaries *state = pointer;
    if (site_is_sampled(change->site))
        return;
    uint64_t thread = (uint64_t)change->ledger->id << 32 | change->block->thread;
    if (change->cause == CHANGE_ALLOCATED) {
        bool added;
        *(uint64_t *)address_map_insert(state->latest, thread, &added) = change->address;
        return;
    }
    const uint64_t *latest = address_map_find(state->latest, thread);
    if (!latest || *latest != change->address)
        return;
    address_map_take(state->latest, thread, NULL);
    if (change->cause == CHANGE_RELEASED && change->bytes == change->block->size)
        amount_add(SLOT(state->amounts, struct amount, change->block->site),
                   (struct amount){1, change->bytes});
}

static void measure(G_GNUC_UNUSED const struct analysis *analysis, void *amounts, uint32_t site,
                    struct stack_row *row)
{
    row->amount = *SLOT(amounts, struct amount, site);
}

static void finish(void *pointer, struct analysis *analysis)
{
    const struct temporaries *state = pointer;
    stack_section_add(analysis, &(struct stack_section){.title = "TEMPORARY ALLOCATIONS"}, measure,
                      state->amounts);
}

const struct analyzer temporary_analyzer = {
    .start = start, .changed = changed, .finish = finish, .stop = stop};
