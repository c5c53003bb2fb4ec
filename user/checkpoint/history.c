#include "checkpoint/history.h"

#include "base/numbers.h"
#include "base/units.h"
#include "replay/checkpoint.h"

#define MAX_TICKS 128
#define NARROWEST_TICK (UINT64_C(1) << 20)

/* As in at_peak.c, a site saves what it held at a peak only when it next changes. */
struct site_history {
    struct held_amount now, at_peak[HISTORY_PEAKS];
    uint64_t saved_for[HISTORY_PEAKS]; /* the bytes of that peak */
    bool is_listed, has_changed;
};

struct history {
    const struct replay *replay;
    uint64_t end_time, position;
    GArray *ledgers, *sites;
};

uint64_t history_tick(const struct image *image, uint64_t end_time)
{
    uint64_t tick = NARROWEST_TICK;
    while (excess(end_time, image->start_time) / tick >= MAX_TICKS)
        tick *= 2;
    return tick;
}

static struct ledger_history *ledger_of(const struct history *history, uint32_t id)
{
    struct ledger_history *ledger = SLOT(history->ledgers, struct ledger_history, id);
    if (G_LIKELY(ledger->tick))
        return ledger;
    const struct replay *replay = history->replay;
    const struct image *image = catalog_image(&replay->catalog, replay_ledger(replay, id)->image);
    *ledger = (struct ledger_history){history_tick(image, history->end_time),
                                      SLOTS_NEW(struct moment), SLOTS_NEW(struct site_change),
                                      SLOTS_NEW(uint32_t), .changed = SLOTS_NEW(uint32_t)};
    return ledger;
}

const struct ledger_history *history_of(const struct history *history, uint32_t ledger)
{
    return ledger_of(history, ledger);
}

static void note_position(const struct history *history, struct moment *moment)
{
    moment->position = history->position;
    moment->time = history->replay->time;
    moment->serial = history->replay->next_serial;
}

static void changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    struct history *history = state;
    const struct ledger *source = change->ledger;
    struct ledger_history *ledger = ledger_of(history, source->id);
    uint32_t id = change->block->site;
    struct site_history *site = SLOT(history->sites, struct site_history, id);
    if (!site->is_listed)
        g_array_append_val(ledger->sites, id);
    if (!site->has_changed)
        g_array_append_val(ledger->changed, id);
    site->is_listed = site->has_changed = true;

    struct held_amount now = {change->site->live, change->site->estimated_blocks};
    uint64_t levels[HISTORY_PEAKS] = {source->usage.live_bytes,
                                      source->layer == LAYER_MAPPING
                                          ? source->usage.live_bytes - source->heap_backing_bytes
                                          : source->figures.live.bytes};
    for (unsigned peak = 0; peak < HISTORY_PEAKS; peak++) {
        bool is_new = levels[peak] > ledger->peak_bytes[peak];
        if (is_new) {
            ledger->peak_bytes[peak] = levels[peak];
            note_position(history, &ledger->peaks[peak]);
        }
        if (site->saved_for[peak] != ledger->peak_bytes[peak]) {
            site->saved_for[peak] = ledger->peak_bytes[peak];
            site->at_peak[peak] = is_new ? now : site->now;
        }
    }
    site->now = now;
    note_position(history, &ledger->latest);
}

struct held_amount history_at_peak(const struct history *history, uint32_t id, unsigned peak)
{
    const struct site_history *site = SLOT(history->sites, struct site_history, id);
    const struct ledger_history *ledger =
        ledger_of(history, replay_site(history->replay, id)->ledger);
    return site->saved_for[peak] == ledger->peak_bytes[peak] ? site->at_peak[peak] : site->now;
}

static void clear_ledger(void *pointer)
{
    struct ledger_history *ledger = pointer;
    GArray *arrays[] = {ledger->moments, ledger->changes, ledger->sites, ledger->changed};
    for (size_t i = 0; ledger->tick && i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
}

struct history *history_new(struct replay *replay, uint64_t end_time)
{
    struct history *history = g_new(struct history, 1);
    *history = (struct history){replay, end_time, 0, SLOTS_NEW(struct ledger_history),
                                SLOTS_NEW(struct site_history)};
    g_array_set_clear_func(history->ledgers, clear_ledger);
    replay_observe(replay,
                   (struct observer){.changed = changed, .state = history, .takes_levels = true});
    return history;
}

void history_free(struct history *history)
{
    g_array_unref(history->ledgers);
    g_array_unref(history->sites);
    g_free(history);
}

static void end_tick(struct history *history, uint32_t id)
{
    struct ledger_history *ledger = ledger_of(history, id);
    if (!ledger->latest.position)
        return;
    for (guint i = 0; i < ledger->changed->len; i++) {
        uint32_t site_id = g_array_index(ledger->changed, uint32_t, i);
        struct site_history *site = SLOT(history->sites, struct site_history, site_id);
        g_array_append_vals(ledger->changes, &(struct site_change){site_id, site->now}, 1);
        site->has_changed = false;
    }
    g_array_set_size(ledger->changed, 0);
    const struct ledger *source = replay_ledger(history->replay, id);
    ledger->latest.changes_end = ledger->changes->len;
    ledger->latest.totals = checkpoint_totals(&source->figures, &source->usage);
    g_array_append_val(ledger->moments, ledger->latest);
    ledger->latest.position = 0;
}

static uint32_t changed_ledger(const struct record *record)
{
    switch (record->kind) {
    case RECORD_ALLOCATION:
        return record->allocation.ledger;
    case RECORD_RELEASE:
        return record->release.ledger;
    case RECORD_LEVEL:
        return record->level.ledger;
    case RECORD_TOTALS:
        return record->totals.ledger;
    default:
        return 0;
    }
}

void history_expect(struct history *history, const struct record *record, uint64_t position)
{
    history->position = position;
    uint32_t id = changed_ledger(record);
    if (!id)
        return;
    struct ledger_history *ledger = ledger_of(history, id);
    if (record->time >= ledger->tick_end) {
        end_tick(history, id);
        ledger->tick_end = (record->time | (ledger->tick - 1)) + 1;
    }
    /* A moment at which only the sums rose. */
    if (record->kind == RECORD_TOTALS)
        ledger->latest =
            (struct moment){position, record->time, .serial = history->replay->next_serial};
}

void history_finish(struct history *history)
{
    for (guint id = 1; id < history->replay->ledgers->len; id++)
        end_tick(history, id);
}
