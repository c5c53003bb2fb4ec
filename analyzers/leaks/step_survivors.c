#include "analyzers/leaks/step_survivors.h"

struct process {
    /* The live blocks of this step and of the one before; NULL until a step has ended. */
    struct address_map *young, *previous;
    uint64_t first_serial;
    uint32_t ends;
    bool has_allocated; /* in this step */
    bool has_paused;    /* ever */
};

struct track {
    struct survivors *survivors; /* NULL until it is needed: most sites hold nothing for long */
    struct holding holding;      /* now */
    uint32_t ends;               /* when that last changed */
};

struct step_survivors {
    GArray *processes, *tracks; /* by image and by site */
    GHashTable *operators;      /* from a thread to the name of the one that it is in */
    uint32_t most_ends;
};

static void clear_process(void *pointer)
{
    struct process *process = pointer;
    g_clear_pointer(&process->young, address_map_free);
    g_clear_pointer(&process->previous, address_map_free);
}

static void clear_track(void *track)
{
    g_free(((struct track *)track)->survivors);
}

void *step_survivors_start(struct analysis *analysis)
{
    return ANALYSIS_COPY(
        analysis,
        (struct step_survivors){
            analysis_slots(analysis, sizeof(struct process), clear_process),
            analysis_slots(analysis, sizeof(struct track), clear_track),
            ANALYSIS_KEEP(analysis, g_hash_table_new(NULL, NULL), g_hash_table_unref), 0});
}

static struct survivors *survivors_of(struct track *track)
{
    if (!track->survivors) {
        track->survivors = g_new0(struct survivors, 1);
        step_trend_extend(&track->survivors->trend, track->ends, (struct holding){0});
    }
    return track->survivors;
}

/* A site's trend is brought up to date only before its holding changes. */
static struct track *caught_up(struct step_survivors *all, const struct process *process,
                               uint32_t site)
{
    struct track *track = SLOT(all->tracks, struct track, site);
    if (track->ends < process->ends && (track->survivors || track->holding.bytes))
        step_trend_extend(&survivors_of(track)->trend, process->ends, track->holding);
    track->ends = process->ends;
    return track;
}

void step_survivors_changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                            const struct change *change)
{
    struct step_survivors *all = state;
    if (change->ledger->image >= all->processes->len)
        return;
    struct process *process = SLOT(all->processes, struct process, change->ledger->image);
    const struct block *block = change->block;
    if (!process->young || block->serial < process->first_serial)
        return;
    bool allocated = change->cause == CHANGE_ALLOCATED, has_survived = false;
    if (allocated)
        followed_blocks_add(process->young, change)->operator_name =
            GPOINTER_TO_UINT(g_hash_table_lookup(all->operators, GUINT_TO_POINTER(block->thread)));
    else
        has_survived = !followed_blocks_remove(process->young, change) &&
                       !followed_blocks_remove(process->previous, change);
    process->has_allocated |= allocated;
    if (site_is_sampled(change->site) && !has_survived)
        return;

    struct track *track = caught_up(all, process, block->site);
    track->holding.bytes += allocated ? change->bytes : -change->bytes;
    track->holding.blocks += change->site->live.count - change->site_before.count;
    track->holding.released += has_survived;
    if (has_survived && track->survivors->first.serial == block->serial)
        track->survivors->first_was_freed = change->cause == CHANGE_RELEASED;
}

void step_survivors_record(void *state, G_GNUC_UNUSED const struct replay *replay,
                           const struct record *record)
{
    struct step_survivors *all = state;
    const struct launch_record *launch = &record->launch;
    if (record->kind == RECORD_PAUSE)
        SLOT(all->processes, struct process, record->pause.image)->has_paused = true;
    else if (record->kind == RECORD_LAUNCH && launch->kind == LAUNCH_OPERATOR)
        g_hash_table_insert(all->operators, GUINT_TO_POINTER(launch->thread),
                            GUINT_TO_POINTER(launch->name));
    else if (record->kind == RECORD_LAUNCH && launch->kind == LAUNCH_OPERATOR_END)
        g_hash_table_remove(all->operators, GUINT_TO_POINTER(launch->thread));
}

static void note_survivor(struct track *track, const struct followed_block *block, bool sampled,
                          uint32_t step)
{
    struct survivors *survivors = survivors_of(track);
    amount_add(&survivors->amount, (struct amount){block->count, block->bytes});
    if (!survivors->first_step || block->serial < survivors->first.serial) {
        survivors->first = *block;
        survivors->first_step = step;
    }
    if (sampled) {
        track->holding.bytes += block->bytes;
        track->holding.blocks++;
    }
}

void step_survivors_step_ended(void *state, const struct replay *replay, uint32_t image,
                               uint32_t step)
{
    struct step_survivors *all = state;
    struct process *process = SLOT(all->processes, struct process, image);
    if (!process->young) {
        process->young = followed_blocks_new();
        process->previous = followed_blocks_new();
        process->first_serial = replay->next_serial;
        return;
    }
    size_t position = 0;
    uint64_t serial;
    for (const struct followed_block *block;
         (block = address_map_next(process->previous, &position, &serial));)
        note_survivor(caught_up(all, process, block->site), block,
                      site_is_sampled(replay_site(replay, block->site)), step - 1);
    address_map_free(process->previous);
    process->previous = process->young;
    process->young = followed_blocks_new();
    /* A step that a pause has left out says nothing about a trend. */
    process->ends += process->has_allocated || !process->has_paused;
    process->has_allocated = false;
    all->most_ends = MAX(all->most_ends, process->ends);
}

const struct survivors *step_survivors_of(struct step_survivors *all, const struct replay *replay,
                                          uint32_t site)
{
    uint32_t image = replay_ledger(replay, replay_site(replay, site)->ledger)->image;
    return caught_up(all, SLOT(all->processes, struct process, image), site)->survivors;
}

uint32_t step_survivors_most_ends(const struct step_survivors *all)
{
    return all->most_ends;
}
