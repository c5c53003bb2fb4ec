#include "checkpoint/totals.h"

#include "base/numbers.h"
#include "replay/checkpoint.h"

/* For each ledger: by bytes, and again by count. */
#define BUSIEST_SITES 500

struct ranked_site {
    uint32_t ledger, id;
    uint64_t amount;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked_site *a = left, *b = right;
    return COMPARE(a->ledger, b->ledger) ?: COMPARE(b->amount, a->amount) ?: COMPARE(a->id, b->id);
}

static void mark_busiest(const struct replay *replay, bool by_count, bool *keeps_stack)
{
    guint count = replay->sites->len;
    g_autofree struct ranked_site *ranked = g_new(struct ranked_site, count);
    for (uint32_t id = 0; id < count; id++) {
        const struct site *site = replay_site(replay, id);
        struct amount all = site_allocated_estimate(site);
        ranked[id] = (struct ranked_site){site->ledger, id, by_count ? all.count : all.bytes};
    }
    qsort(ranked, count, sizeof *ranked, compare_ranked);
    for (guint i = 0; i < count; i++)
        keeps_stack[ranked[i].id] |=
            i < BUSIEST_SITES || ranked[i - BUSIEST_SITES].ledger != ranked[i].ledger;
}

static void add_site(struct site_totals_record *sums, const struct replay *replay,
                     const struct touched_blocks *blocks, uint32_t id)
{
    const struct site *site = replay_site(replay, id);
    const struct touched_site *touched = touched_site(blocks, id);
    /* An ended image has only levels, so what was measured of its blocks is kept here. */
    bool has_ended = replay_ledger(replay, site->ledger)->closed;
    sums->ledger = site->ledger;
    sums->flags = site->flags;
    sums->count += site->allocated.count;
    sums->bytes += site->allocated.bytes;
    sums->blocks += round_bytes(site->estimated_allocations);
    sums->sample_bytes = MAX(sums->sample_bytes, round_bytes(site->sample_bytes));
    sums->released += touched->released + (has_ended ? touched->measured : 0);
    sums->released_touched +=
        touched->released_touched + (has_ended ? round_bytes(touched->most_resident) : 0);
    sums->released_unmeasured += touched->released_unmeasured;
}

static void write_sites(struct output *output, const struct replay *replay,
                        const struct touched_blocks *touched, const bool *has_held, uint64_t time)
{
    g_autofree bool *keeps_stack = g_memdup2(has_held, replay->sites->len);
    mark_busiest(replay, false, keeps_stack);
    mark_busiest(replay, true, keeps_stack);
    size_t rest_count = (size_t)replay->ledgers->len * (ALL_BLOCK_FLAGS + 1);
    g_autofree struct site_totals_record *rest = g_new0(struct site_totals_record, rest_count);
    for (uint32_t id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        struct record own = {RECORD_SITE_TOTALS, time, .site_totals.stack = site->stack};
        if (site->stack && keeps_stack[id]) {
            add_site(&own.site_totals, replay, touched, id);
            output_write(output, own);
        } else {
            add_site(&rest[site->ledger * (ALL_BLOCK_FLAGS + 1) + site->flags], replay, touched,
                     id);
        }
    }
    for (size_t i = 0; i < rest_count; i++)
        if (rest[i].ledger)
            output_write(output, (struct record){RECORD_SITE_TOTALS, time, .site_totals = rest[i]});
}

void totals_write(struct output *output, const struct replay *replay,
                  const struct touched_blocks *touched, const bool *has_held, uint64_t time)
{
    write_sites(output, replay, touched, has_held, time);
    for (guint i = 0; i < replay->totals->len; i++) {
        const struct total *total = replay->totals->pdata[i];
        struct totals_record sums = checkpoint_totals(&total->figures, &total->usage);
        sums.layer = total->layer;
        sums.device = total->device;
        output_write(output, (struct record){RECORD_TOTALS, time, .totals = sums});
    }
}
