#include "output/export/profile.h"

#include <inttypes.h>

#include "analyzers/core/describe.h"
#include "analyzers/usage/at_peak.h"
#include "base/log.h"
#include "base/numbers.h"
#include "output/export/caveats.h"
#include "replay/late_symbols.h"
#include "replay/load.h"
#include "replay/main_ledger.h"

static guint hash_frame(const void *pointer)
{
    const struct printed_frame *frame = pointer;
    return g_direct_hash(frame->name) * 31 + frame->line;
}

static gboolean equal_frames(const void *left, const void *right)
{
    const struct printed_frame *a = left, *b = right;
    return a->name == b->name && a->module == b->module && a->file == b->file &&
           a->line == b->line && a->is_python == b->is_python && a->is_wrapper == b->is_wrapper;
}

static bool has_ledger(const struct profile *profile, const struct ledger *ledger)
{
    if (profile->is_of_running && ledger->closed)
        return false;
    return ledger == profile->main_ledger ||
           (profile->choice->sums_processes && ledger->total == profile->main_ledger->total &&
            choice_has_ledger(profile->choice, profile->replay, ledger));
}

/* Returns how many ledgers it has. */
static unsigned describe(struct profile *profile)
{
    const struct replay *replay = profile->replay;
    unsigned count = 0;
    bool is_estimated = false;
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        count += has_ledger(profile, ledger);
        is_estimated |= has_ledger(profile, ledger) && usage_is_estimated(&ledger->usage);
    }
    g_autofree char *title = describe_total(profile->main_ledger->total);
    profile->title = count > 1 ? g_strdup_printf("%s of %u processes", title, count)
                               : ledger_full_title(replay, profile->main_ledger);
    profile->caveats = caveats_list(replay, 1U << profile->main_ledger->layer, is_estimated);
    if (count > 1)
        g_ptr_array_add(profile->caveats,
                        g_strdup("Each process counts with its own peak and all that it shares."));
    return count;
}

static void log_choice(const struct profile *profile, unsigned count)
{
    const struct replay *replay = profile->replay;
    log_info("exporting %s", profile->title);
    bool is_fixed = profile->choice->is_layer_fixed;
    unsigned layers = is_fixed ? profile->choice->layers : ALL_LAYERS;
    g_autofree char *others = count > 1 ? NULL : ledgers_list(replay, layers, profile->main_ledger);
    if (others && *others)
        log_info("%s--device, --pid and --process choose among the rest: %s",
                 is_fixed ? "" : "--layer, ", others);
    caveats_log(profile->caveats);
}

static struct profile *profile_new(struct replay *replay, struct peaks *at_peak,
                                   const struct choice *choice)
{
    struct profile *profile = g_new(struct profile, 1);
    *profile = (struct profile){
        .choice = choice,
        .replay = replay,
        .at_peak = at_peak,
        .frames = g_array_new(FALSE, FALSE, sizeof(struct printed_frame)),
        .converted_frames = g_hash_table_new_full(hash_frame, equal_frames, g_free, NULL),
    };
    return profile;
}

struct profile *profile_load(const struct export_request *request, const struct observer *observer,
                             GError **error)
{
    struct replay *replay = replay_new(request->window.times);
    OWNED(profile) *profile =
        profile_new(replay, peaks_start(replay, PEAK_TOTAL, ALL_LAYERS), &request->choice);
    if (observer)
        replay_observe(profile->replay, *observer);
    profile->reader = replay_open(request->session, error);
    if (!profile->reader ||
        !replay_read(replay, profile->reader, request->session, &request->window, error))
        return NULL;
    session_reader_rewind(profile->reader);
    profile->main_ledger = choice_main_ledger(profile->choice, profile->replay, error);
    if (!profile->main_ledger)
        return NULL;
    late_symbols_add(&profile->replay->catalog, request->symbol_paths);
    profile->stacks = call_stacks_new(profile->replay, request->frame_rules);
    log_choice(profile, describe(profile));
    return g_steal_pointer(&profile);
}

struct profile *profile_of_running(struct replay *replay, struct peaks *at_peak,
                                   const struct choice *choice)
{
    const struct ledger *best = NULL;
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        if (!ledger->closed && choice_has_ledger(choice, replay, ledger) &&
            ledger_outranks(ledger, best))
            best = ledger;
    }
    if (!best)
        return NULL;
    struct profile *profile = profile_new(replay, at_peak, choice);
    profile->is_of_running = true;
    profile->main_ledger = best;
    profile->stacks = call_stacks_new(replay, NULL);
    describe(profile);
    return profile;
}

void profile_free(struct profile *profile)
{
    g_clear_pointer(&profile->stacks, call_stacks_free);
    g_clear_pointer(&profile->caveats, g_ptr_array_unref);
    g_clear_pointer(&profile->reader, session_reader_free);
    g_free(profile->title);
    g_hash_table_unref(profile->converted_frames);
    g_array_unref(profile->frames);
    if (!profile->is_of_running) {
        peaks_free(profile->at_peak);
        replay_free(profile->replay);
    }
    g_free(profile);
}

bool profile_measure(const struct profile *profile, uint32_t id, uint64_t values[MEASURE_COUNT])
{
    const struct site *site = replay_site(profile->replay, id);
    if (!has_ledger(profile, replay_ledger(profile->replay, site->ledger)))
        return false;
    struct amount allocated = site_allocated_estimate(site), live = site_live_estimate(site);
    struct amount peak = at_peak_amount(profile->at_peak, profile->replay, id);
    values[MEASURE_ALLOCATIONS] = allocated.count;
    values[MEASURE_ALLOCATED] = allocated.bytes;
    values[MEASURE_LIVE_COUNT] = live.count;
    values[MEASURE_LIVE] = live.bytes;
    values[MEASURE_PEAK_COUNT] = peak.count;
    values[MEASURE_PEAK] = peak.bytes;
    values[MEASURE_SMALL] = site_is_sampled(site) ? live.bytes : 0;
    return true;
}

void profile_log_measure(const struct profile *profile)
{
    enum measure measure = profile->choice->measure;
    uint64_t total = 0, values[MEASURE_COUNT];
    for (guint site = 1; site < profile->replay->sites->len; site++)
        if (profile_measure(profile, site, values))
            total += values[measure];
    log_info("--measure %s: %" PRIu64 " %s", MEASURES[measure].option, total,
             MEASURES[measure].meaning);
}

void profile_stack(struct profile *profile, uint32_t site, frame_converter *convert, void *context,
                   GPtrArray *converted)
{
    call_stacks_list(profile->stacks, profile->main_ledger->layer,
                     replay_site(profile->replay, site)->stack, profile->frames);
    /* All of a stack can go, when `operator new` is the only frame that it has. */
    if (!profile->frames->len)
        call_stacks_list(profile->stacks, profile->main_ledger->layer, STACK_NONE, profile->frames);
    g_ptr_array_set_size(converted, 0);
    for (guint i = 0; i < profile->frames->len; i++) {
        const struct printed_frame *frame = FRAME_AT(profile->frames, i);
        void *result;
        if (!g_hash_table_lookup_extended(profile->converted_frames, frame, NULL, &result)) {
            result = (void *)convert(context, frame);
            g_hash_table_insert(profile->converted_frames, g_memdup2(frame, sizeof *frame), result);
        }
        if (result)
            g_ptr_array_add(converted, result);
    }
}
