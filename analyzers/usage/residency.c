#include "analyzers/usage/residency.h"

struct measured {
    uint64_t size, resident;
};

struct residency {
    GArray *sites;
};

static void *start(struct analysis *analysis)
{
    struct residency residency = {ANALYSIS_SLOTS(analysis, struct measured)};
    return (void *)(analysis->residency = ANALYSIS_COPY(analysis, residency));
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    const struct residency_record *measure = &record->residency;
    const struct block *block =
        record->kind == RECORD_RESIDENCY
            ? ledger_block(replay_ledger(replay, measure->ledger), measure->address)
            : NULL;
    if (block)
        *SLOT(((struct residency *)state)->sites, struct measured, block->site) =
            (struct measured){measure->size, measure->resident};
}

double site_touched_share(const struct analysis *analysis, uint32_t site)
{
    const struct measured *measured = SLOT(analysis->residency->sites, struct measured, site);
    return measured->size ? MIN((double)measured->resident / (double)measured->size, 1) : 1;
}

bool site_serves_allocator(const struct analysis *analysis, uint32_t site)
{
    return replay_site(analysis->replay, site)->flags & BLOCK_BACKS_HEAP;
}

const struct analyzer residency_analyzer = {.start = start, .record = note_record};
