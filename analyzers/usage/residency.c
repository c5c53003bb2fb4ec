#include "analyzers/usage/residency.h"

#include <math.h>

#include "analyzers/snapshot/resident_kinds.h"
#include "analyzers/usage/at_peak.h"

/* The order in which claims are met from a process's memory. */
enum claim_rank {
    CLAIM_SMALL_BLOCKS,
    CLAIM_MEASURED,
    CLAIM_LARGE_BLOCKS,
    CLAIM_TOO_LARGE, /* it cannot all have been touched, so it is taken for a reservation */
    CLAIM_RANKS,
};

/* Bytes of a site that may have been resident at one moment. */
struct claim {
    uint32_t site;
    enum claim_rank rank;
    double bytes, granted;
};

/* As shares of a site's bytes. */
struct estimate {
    double measured, unmeasured;
};

static void *start(struct analysis *analysis)
{
    struct replay *replay = analysis->replay;
    struct residency residency = {
        .blocks = ANALYSIS_KEEP(analysis, touched_blocks_start(replay), touched_blocks_free),
        .allocators =
            ANALYSIS_KEEP(analysis, allocator_mappings_start(replay), allocator_mappings_free),
    };
    return (void *)(analysis->residency = ANALYSIS_COPY(analysis, residency));
}

static double mean_block_size(const struct site *site)
{
    struct amount allocated = site_allocated_estimate(site);
    return (double)allocated.bytes / (double)MAX(allocated.count, 1);
}

static double bytes_at_peak(const struct analysis *analysis, uint32_t id)
{
    return (double)at_peak_amount(analysis->peaks, analysis->replay, id).bytes;
}

static bool is_mostly_measured(const struct site *site, const struct touched_site *touched)
{
    return touched->measured && touched->measured >= site->live.bytes / 2;
}

/* By its live blocks if they are much of what it held, and otherwise by all that it allocated. */
static struct estimate estimate_site(const struct analysis *analysis, uint32_t id)
{
    const struct site *site = replay_site(analysis->replay, id);
    const struct touched_site *touched = touched_site(analysis->residency->blocks, id);
    double size = (double)site->live.bytes;
    struct estimate bytes = {touched->most_resident, size - (double)touched->measured};
    if (is_mostly_measured(site, touched))
        bytes = (struct estimate){size * touched->most_resident / (double)touched->measured, 0};
    if (!site->live.bytes || 2 * size < bytes_at_peak(analysis, id)) {
        uint64_t others = excess(site->allocated.bytes, site->live.bytes + touched->released);
        bytes.measured += (double)(touched->released_touched - touched->released_unmeasured);
        bytes.unmeasured += (double)(touched->released_unmeasured + others);
        size = (double)site->allocated.bytes;
    }
    return size > 0 ? (struct estimate){bytes.measured / size, bytes.unmeasured / size}
                    : (struct estimate){0, 1};
}

/* Claims of one rank are cut in proportion; but a reservation's size says nothing of its use. */
static void grant(GArray *claims, double room)
{
    for (enum claim_rank rank = 0; rank < CLAIM_RANKS; rank++) {
        double sum = 0, count = 0;
        for (guint i = 0; i < claims->len; i++) {
            struct claim *claim = &g_array_index(claims, struct claim, i);
            if (claim->rank == rank && rank != CLAIM_MEASURED && claim->bytes > room)
                claim->rank = CLAIM_TOO_LARGE;
            sum += claim->rank == rank ? claim->bytes : 0;
            count += claim->rank == rank;
        }
        for (guint i = 0; i < claims->len; i++) {
            struct claim *claim = &g_array_index(claims, struct claim, i);
            if (claim->rank != rank)
                continue;
            double part = rank == CLAIM_TOO_LARGE ? 1 / count : claim->bytes / sum;
            claim->granted = sum > room ? fmin(claim->bytes, room * part) : claim->bytes;
        }
        room = fmax(room - sum, 0);
    }
}

static void add_claim(GArray *claims, uint32_t site, enum claim_rank rank, double bytes)
{
    struct claim claim = {site, rank, bytes, 0};
    if (bytes > 0)
        g_array_append_val(claims, claim);
}

/* What sites held at one moment, which must have fitted into their process's memory together. */
enum moment {
    AT_HEAP_PEAK,
    AT_MAPPING_PEAK,
    AT_END,
    MOMENTS,
};

static double bytes_at(const struct analysis *analysis, uint32_t id, enum moment moment)
{
    const struct site *site = replay_site(analysis->replay, id);
    bool is_heap = replay_ledger(analysis->replay, site->ledger)->layer == LAYER_HEAP;
    if (moment == AT_END)
        return site_serves_allocator(analysis, id) ? 0 : (double)site->live.bytes;
    return is_heap == (moment == AT_HEAP_PEAK) ? bytes_at_peak(analysis, id) : 0;
}

/* One image's sites in the heap and mapping layers are a list, which ends with 0. */
struct site_lists {
    uint32_t *first; /* by image */
    uint32_t *next;
    struct estimate *estimates;
};

static enum claim_rank rank_unmeasured(const struct site *site, const struct estimate *estimate)
{
    if (mean_block_size(site) < MIN_MEASURED_BLOCK)
        return CLAIM_SMALL_BLOCKS;
    /* One that fits only because an earlier bound has cut it is still a reservation. */
    return estimate->measured + estimate->unmeasured < 0.5 ? CLAIM_TOO_LARGE : CLAIM_LARGE_BLOCKS;
}

static void fit_unmeasured(const struct analysis *analysis, const struct site_lists *lists,
                           uint32_t image, enum moment moment)
{
    g_autoptr(GArray) claims = SLOTS_NEW(struct claim);
    for (uint32_t id = lists->first[image]; id; id = lists->next[id]) {
        const struct estimate *estimate = &lists->estimates[id];
        double bytes = bytes_at(analysis, id, moment);
        add_claim(claims, id, CLAIM_MEASURED, bytes * estimate->measured);
        add_claim(claims, id, rank_unmeasured(replay_site(analysis->replay, id), estimate),
                  bytes * estimate->unmeasured);
    }
    grant(claims, (double)touched_image(analysis->residency->blocks, image)->capacity);
    for (guint i = 0; i < claims->len; i++) {
        const struct claim *claim = &g_array_index(claims, struct claim, i);
        if (claim->rank != CLAIM_MEASURED)
            lists->estimates[claim->site].unmeasured *= claim->granted / claim->bytes;
    }
}

/* A process that is killed gets no last measurement, so a late rise goes to its live blocks. */
static void add_unseen_rise(const struct analysis *analysis, const struct site_lists *lists,
                            uint32_t image, double rise)
{
    g_autoptr(GArray) claims = SLOTS_NEW(struct claim);
    for (uint32_t id = lists->first[image]; id; id = lists->next[id]) {
        const struct estimate *estimate = &lists->estimates[id];
        add_claim(claims, id, CLAIM_LARGE_BLOCKS,
                  bytes_at(analysis, id, AT_END) * (1 - estimate->measured - estimate->unmeasured));
    }
    grant(claims, rise);
    for (guint i = 0; i < claims->len; i++) {
        const struct claim *claim = &g_array_index(claims, struct claim, i);
        lists->estimates[claim->site].unmeasured +=
            claim->granted / bytes_at(analysis, claim->site, AT_END);
    }
}

static void judge_image(const struct analysis *analysis, const struct site_lists *lists,
                        uint32_t id)
{
    const struct touched_image *image = touched_image(analysis->residency->blocks, id);
    if (image->unseen_rise)
        add_unseen_rise(analysis, lists, id, (double)image->unseen_rise);
    for (enum moment moment = 0; image->capacity && moment < MOMENTS; moment++)
        fit_unmeasured(analysis, lists, id, moment);
}

static void finish(void *state, struct analysis *analysis)
{
    struct residency *residency = state;
    const struct replay *replay = analysis->replay;
    guint sites = replay->sites->len, images = replay->catalog.images->len;
    touched_blocks_finish(residency->blocks, replay);
    allocator_mappings_finish(residency->allocators, replay);
    residency->has_heap_layer = catalog_layers(&replay->catalog) & 1U << LAYER_HEAP;
    g_autofree uint32_t *first = g_new0(uint32_t, images), *next = g_new0(uint32_t, sites);
    g_autofree struct estimate *estimates = g_new0(struct estimate, sites);
    for (uint32_t id = 1; id < sites; id++) {
        const struct ledger *ledger = replay_ledger(replay, replay_site(replay, id)->ledger);
        estimates[id] = (struct estimate){0, 1};
        if (ledger->layer != LAYER_HEAP && ledger->layer != LAYER_MAPPING)
            continue;
        estimates[id] = estimate_site(analysis, id);
        next[id] = first[ledger->image];
        first[ledger->image] = id;
    }
    for (uint32_t image = 1; image < images; image++)
        judge_image(analysis, &(struct site_lists){first, next, estimates}, image);

    uint64_t page_bytes = catalog_page_bytes(&replay->catalog);
    residency->shares = ANALYSIS_KEEP(analysis, g_new0(double, sites), g_free);
    for (uint32_t id = 1; id < sites; id++) {
        const struct site *site = replay_site(replay, id);
        /* A block that is smaller than a page shares it with others, or with its own header. */
        bool is_packed = mean_block_size(site) < page_bytes || site_is_sampled(site);
        double share = estimates[id].measured + estimates[id].unmeasured;
        residency->shares[id] = is_packed ? 1 : CLAMP(share, 0, 1);
    }
}

double site_touched_share(const struct analysis *analysis, uint32_t site)
{
    return analysis->residency->shares[site];
}

struct resident_bytes site_resident_bytes(const struct analysis *analysis, uint32_t id)
{
    const struct site *site = replay_site(analysis->replay, id);
    const struct touched_site *touched = touched_site(analysis->residency->blocks, id);
    double share;
    bool in_snapshot = resident_share_at_end(analysis, site, &share);
    bool is_measured = in_snapshot || is_mostly_measured(site, touched);
    if (!in_snapshot)
        share = is_measured ? touched->resident / (double)touched->measured
                            : site_touched_share(analysis, id);
    return (struct resident_bytes){round_bytes(share * (double)site->live.bytes), is_measured};
}

bool site_serves_allocator(const struct analysis *analysis, uint32_t site)
{
    return analysis->residency->has_heap_layer &&
           (replay_site(analysis->replay, site)->flags & BLOCK_BACKS_HEAP ||
            allocator_of_site(analysis->residency->allocators, site));
}

const struct analyzer residency_analyzer = {.start = start, .finish = finish};
