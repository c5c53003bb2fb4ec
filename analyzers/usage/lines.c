/* BY LINE */
#include "analyzers/usage/lines.h"

#include "analyzers/usage/at_peak.h"
#include "analyzers/usage/residency.h"
#include "base/address_map.h"
#include "session/layers.h"

#define ALLOCATOR_LINE UINT32_MAX

static void *start(struct analysis *analysis)
{
    struct lines lines = {
        ANALYSIS_SLOTS(analysis, struct source_line),
        .own_peaks = ANALYSIS_KEEP(
            analysis, peaks_start(analysis->replay, PEAK_OWN, 1U << LAYER_MAPPING), peaks_free)};
    return analysis->lines = ANALYSIS_COPY(analysis, lines);
}

/* Links each site into the list of its line. */
static void gather(struct analysis *analysis, struct lines *lines)
{
    const struct replay *replay = analysis->replay;
    struct address_map *numbers = lines->numbers = analysis_map(analysis, sizeof(uint32_t));
    struct address_map *indexes = lines->indexes = analysis_map(analysis, sizeof(uint32_t));
    uint32_t count = 0;
    for (uint32_t id = replay->sites->len; --id > 0;) {
        const struct ledger *ledger = replay_ledger(replay, replay_site(replay, id)->ledger);
        bool added, is_allocator = site_serves_allocator(analysis, id);
        uint64_t key = is_allocator ? ALLOCATOR_LINE : call_stacks_line(analysis->stacks, id);
        uint32_t *number = address_map_insert(numbers, key + 1, &added);
        if (added)
            *number = count++;
        uint32_t *index = address_map_insert(indexes, (uint64_t)ledger->id << 32 | *number, &added);
        if (added)
            *index = lines->all->len;
        struct source_line *line = SLOT(lines->all, struct source_line, *index);
        lines->next_sites[id] = line->first_site;
        *line = (struct source_line){ledger, id, .is_allocator = is_allocator};
    }
}

const struct source_line *line_of_stack(const struct analysis *analysis,
                                        const struct ledger *ledger, uint32_t stack)
{
    const struct lines *lines = analysis->lines;
    const uint32_t *number = address_map_find(
        lines->numbers, call_stacks_line_in(analysis->stacks, ledger->layer, stack) + 1);
    const uint32_t *index =
        number ? address_map_find(lines->indexes, (uint64_t)ledger->id << 32 | *number) : NULL;
    return index ? LINE_AT(lines, *index) : NULL;
}

struct amount line_site_at_peak(const struct analysis *analysis, const struct source_line *line,
                                uint32_t site)
{
    bool is_own = line->ledger->layer == LAYER_MAPPING && analysis->residency->has_heap_layer;
    return at_peak_amount(is_own ? analysis->lines->own_peaks : analysis->peaks, analysis->replay,
                          site);
}

static void sum(struct analysis *analysis, struct source_line *line, bool *is_counted)
{
    const struct replay *replay = analysis->replay;
    double most = -1, held = 0, touched = 0;
    FOR_EACH_SITE (id, analysis->lines, line) {
        const struct site *site = replay_site(replay, id);
        struct amount at_peak = line_site_at_peak(analysis, line, id);
        amount_add(&line->allocated, site_allocated_estimate(site));
        amount_add(&line->at_peak, at_peak);
        if (!analysis->suppressions[id])
            amount_add(&line->live, site_live_estimate(site));
        else if (analysis->suppressions[id] == SUPPRESSED_AS_RUNTIME)
            line->runtime_at_peak += at_peak.bytes;
        if (at_peak.bytes && call_stacks_is_loading(analysis->stacks, id))
            line->loading_at_peak += at_peak.bytes;
        line->is_estimated |= site_is_estimated(replay, site);

        uint32_t leader = call_stacks_leader(analysis->stacks, id);
        line->stacks += !is_counted[leader];
        is_counted[leader] = true;

        /* What it allocated decides only between sites that held nothing. */
        double weight =
            (double)MAX(at_peak.bytes, site->live.bytes) + 1e-12 * (double)site->allocated.bytes;
        held += weight;
        touched += weight * site_touched_share(analysis, id);
        if (weight > most)
            line->site = id;
        most = MAX(most, weight);
    }
    line->touched_share = held > 0 ? touched / held : 1;
    if (line->is_allocator)
        return;
    struct line_totals *totals = &analysis->lines->totals[line->ledger->id];
    totals->at_peak += line_touched_bytes(line, line->at_peak.bytes);
    totals->loading_at_peak += line_touched_bytes(line, line->loading_at_peak);
    amount_add(&totals->live, line->live);
}

static void finish(void *state, struct analysis *analysis)
{
    struct lines *lines = state;
    guint sites = analysis->replay->sites->len;
    lines->next_sites = ANALYSIS_KEEP(analysis, g_new0(uint32_t, sites), g_free);
    lines->totals =
        ANALYSIS_KEEP(analysis, g_new0(struct line_totals, analysis->replay->ledgers->len), g_free);
    gather(analysis, lines);
    g_autofree bool *is_counted = g_new0(bool, sites);
    for (guint i = 0; i < lines->all->len; i++)
        sum(analysis, LINE_AT(lines, i), is_counted);
}

struct finding line_finding(struct analysis *analysis, enum finding_kind kind,
                            const struct source_line *line, uint64_t bytes)
{
    struct finding finding = analysis_finding(
        analysis, kind, line->ledger, replay_site(analysis->replay, line->site)->stack, bytes);
    finding.is_estimated = line->is_estimated;
    return finding;
}

static uint64_t largest_holding(const struct source_line *line)
{
    return MAX(MAX(line->at_peak.bytes, line->live.bytes), line->growth.bytes);
}

static int compare_lines(const void *left, const void *right)
{
    const struct source_line *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(a->ledger->id, b->ledger->id) ?: COMPARE(largest_holding(b), largest_holding(a)) ?:
           COMPARE(b->allocated.bytes, a->allocated.bytes) ?: COMPARE(a->first_site, b->first_site);
}

/* It is left empty unless most of it was measured. */
static void put_resident(const struct analysis *analysis, struct table *table,
                         const struct source_line *line)
{
    uint64_t bytes = 0, measured = 0;
    FOR_EACH_SITE (id, analysis->lines, line) {
        struct resident_bytes resident = site_resident_bytes(analysis, id);
        bytes += analysis->suppressions[id] ? 0 : resident.bytes;
        measured += !analysis->suppressions[id] && resident.is_measured
                        ? replay_site(analysis->replay, id)->live.bytes
                        : 0;
    }
    table_put_if(table, measured >= line->live.bytes - measured, bytes);
}

static void put_line(struct analysis *analysis, struct table *table, const struct source_line *line)
{
    const struct ledger *ledger = line->ledger;
    OWNED_STACK printed;
    call_stacks_print(analysis->stacks, line->site, &printed);
    if (line->is_allocator)
        table_put_texts(table, "[allocator]", "", "");
    else
        table_put_texts(table, printed.function, printed.source, printed.module);
    table_put_number(table, catalog_image(&analysis->replay->catalog, ledger->image)->pid);
    table_put_texts(table, layer_name(ledger->layer), ledger->device);
    table_put_numbers(table, line->at_peak.bytes, line->live.bytes, line->allocated.bytes);
    put_resident(analysis, table, line);
    table_put_number(table, line->stacks);
    table_put_flag(table, line->is_estimated);
    table_put_text(table,
                   line->is_allocator ? NOT_APPLICABLE : VERDICT_NAMES[line->growth.verdict]);
}

static void tabulate(void *state, struct analysis *analysis)
{
    const struct lines *lines = state;
    struct table *table =
        tables_add(analysis->tables, "BY LINE", "FUNCTION", "SOURCE", "MODULE", "PID", "LAYER",
                   "DEVICE", "PEAK BYTES", "LIVE BYTES", "ALLOCATED BYTES", "RESIDENT BYTES",
                   "STACKS", "ESTIMATED", "VERDICT");
    struct cutoff cutoff = {.limit = analysis->options->cutoff};
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(lines->all->len);
    for (guint i = 0; i < lines->all->len; i++)
        g_ptr_array_add(sorted, LINE_AT(lines, i));
    g_ptr_array_sort(sorted, compare_lines);
    for (guint i = 0; i < sorted->len; i++) {
        const struct source_line *line = sorted->pdata[i];
        if (cutoff_admits(&cutoff, line->ledger->id, 0))
            put_line(analysis, table, line);
    }
}

const struct analyzer lines_analyzer = {.start = start, .finish = finish, .tabulate = tabulate};
