#include "output/summary/summary.h"

#include <inttypes.h>
#include <string.h>

#include "analyzers/leaks/step_leaks.h"
#include "analyzers/page/page.h"
#include "base/units.h"
#include "output/summary/parts.h"
#include "output/summary/ranks.h"
#include "replay/main_ledger.h"
#include "session/layers.h"

#define MAX_NOTES 2
#define MAX_TOTALS 8

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / NS_PER_SECOND;
}

/* The program that was asked for, as it was last called: a wrapper script execs another. */
static const struct image *main_image(const struct catalog *catalog)
{
    const struct image *image = catalog_image(catalog, 1);
    for (guint id = 2; id < catalog->images->len && image->end_reason == IMAGE_REPLACED; id++)
        if (catalog_image(catalog, id)->pid == image->pid)
            image = catalog_image(catalog, id);
    return image;
}

/* Free it. */
static char *make_title(const struct summary *summary)
{
    const struct replay *replay = summary->replay;
    const struct image *image = main_image(summary->catalog);
    uint32_t others = MAX(summary->catalog->process_count, 1) - 1;
    const char *status = catalog_info(summary->catalog, INFO_TARGET_STATUS);

    GString *title = g_string_new(NULL);
    g_string_printf(title, "%s (PID %u)", image->name, image->pid);
    if (others)
        g_string_append_printf(title, " and %s other process%s", COUNT_TEXT(others),
                               others > 1 ? "es" : "");
    g_string_append_printf(title, ", %s for %.2f s", summary->attached ? "attached" : "traced",
                           seconds(replay->time));
    if (status)
        g_string_append_printf(title, ", exit status %s", status);
    if (replay->window.from || replay->window.to < replay->time)
        g_string_append_printf(title, "; showing %.2f s to %.2f s", seconds(replay->window.from),
                               seconds(replay_end(replay)));
    return g_string_free(title, FALSE);
}

static void put_incompleteness(struct summary *summary)
{
    const struct replay *replay = summary->replay;
    uint64_t lost = summary->catalog->lost_events, missed = replay->missed_releases;
    if (lost)
        summary_say(summary, FINDING_INCOMPLETE,
                    "INCOMPLETE: %s event%s lost, so the figures are off and apparent leaks "
                    "may be false. Record again with a larger --buffer-size or "
                    "--memory-threshold.",
                    COUNT_TEXT(lost), lost == 1 ? " was" : "s were");
    else if (missed)
        summary_say(summary, FINDING_INCOMPLETE,
                    "INCOMPLETE: %s release%s not seen, so apparent leaks may be false.",
                    COUNT_TEXT(missed), missed == 1 ? " was" : "s were");
    else if (!replay_is_complete(replay))
        summary_say(summary, FINDING_INCOMPLETE,
                    "INCOMPLETE: events may be missing; see the notes below.");
}

bool summary_has_devices(const struct summary *summary, enum layer layer)
{
    const GPtrArray *totals = summary->replay->totals;
    for (guint i = 0; i < totals->len; i++) {
        const struct total *total = totals->pdata[i];
        if (total->layer == layer && strcmp(total->device, HOST_DEVICE) != 0)
            return true;
    }
    return false;
}

char *summary_ledger_name(const struct summary *summary, const struct total *total)
{
    return summary_has_devices(summary, total->layer)
               ? g_strconcat(layer_name(total->layer), " ", total->device, NULL)
               : g_strdup(layer_name(total->layer));
}

static void put_total(struct summary *summary, const struct total *total,
                      enum importance importance)
{
    const struct figures *figures = &total->figures;
    g_autofree char *name = summary_ledger_name(summary, total);
    g_autofree char *failures =
        figures->failures ? g_strdup_printf("   %s failed", COUNT_TEXT(figures->failures)) : NULL;
    screen_line(summary->screen, importance, "  %-16s %11s %13s %13s %14s%s", name,
                SIZE_TEXT(figures->peak_bytes), SIZE_TEXT(figures->live.bytes),
                SIZE_TEXT(figures->allocated.bytes), COUNT_TEXT(figures->allocated.count),
                failures ? failures : "");
}

static void put_totals(struct summary *summary)
{
    const GPtrArray *totals = summary->replay->totals;
    screen_gap(summary->screen);
    screen_line(summary->screen, ESSENTIAL, "%-18s %11s %13s %13s %14s", "How much", "peak",
                "live at end", "allocated", "allocations");
    unsigned shown = 0;
    bool exceeds_peak = false;
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        for (guint i = 0; i < totals->len; i++) {
            const struct total *total = totals->pdata[i];
            if (total->layer != layer || shown++ >= MAX_TOTALS)
                continue;
            put_total(summary, total, layer == summary->layer ? ESSENTIAL : USEFUL);
            exceeds_peak |= total->figures.live.bytes > total->figures.peak_bytes;
        }
    }
    if (!shown)
        summary_say(summary, FINDING_PEAK, "  No allocation was recorded.");
    if (shown > MAX_TOTALS)
        screen_line(summary->screen, ESSENTIAL, "  and %u more in report.csv", shown - MAX_TOTALS);
    if (exceeds_peak)
        screen_line(summary->screen, USEFUL,
                    "  Live at end passes the peak: it adds up processes that ended at different "
                    "times.");
}

typedef bool stack_test(const struct catalog *catalog, uint32_t stack);

static bool is_too_deep(const struct catalog *catalog, uint32_t stack)
{
    return catalog_stack(catalog, stack)->root == STACK_TOO_DEEP;
}

static bool breaks_outside_files(const struct catalog *catalog, uint32_t stack)
{
    const struct stack_node *node = catalog_stack(catalog, stack);
    if (stack < STACK_FIRST_ID || node->root != STACK_BROKEN)
        return false;
    while (node->caller >= STACK_FIRST_ID)
        node = catalog_stack(catalog, node->caller);
    const struct frame *frame = catalog_frame(catalog, node->frame);
    return !frame->module && !frame->location_count;
}

/* Of all recorded allocations, rounded down. */
static uint64_t percent_of_stacks(const struct replay *replay, stack_test *test)
{
    uint64_t all = 0, passed = 0;
    for (guint id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        all += site->allocated.count;
        if (test(&replay->catalog, site->stack))
            passed += site->allocated.count;
    }
    return passed * 100 / MAX(all, 1);
}

static void put_stack_quality(struct summary *summary)
{
    const struct table *details = tables_find(summary->tables, "PROFILE DETAILS");
    uint64_t whole = table_number(details, 0, "Whole Stacks (%)");
    const char *depth = catalog_info(summary->catalog, INFO_STACK_DEPTH);
    uint64_t python_depth = catalog_info_number(summary->catalog, INFO_PYTHON_DEPTH);
    if (depth && !strcmp(depth, "0") && !python_depth)
        summary_say(summary, FINDING_NOTE, "No call stacks were taken (--call-stack none).");
    else if (summary->replay->sites->len > 1)
        screen_line(summary->screen, ESSENTIAL,
                    "%" PRIu64 ".%02" PRIu64 "%% of stacks are whole: they reach their thread's "
                    "first frame.",
                    whole / 100, whole % 100);
    uint64_t deep = percent_of_stacks(summary->replay, is_too_deep);
    if (deep && summary->catalog->has_python)
        screen_line(summary->screen, ESSENTIAL,
                    "%" PRIu64 "%% end at a depth limit; --call-stack c:N,python:N sets them.",
                    deep);
    else if (deep && depth)
        screen_line(summary->screen, ESSENTIAL,
                    "%" PRIu64 "%% end at the depth limit of %s frames; --call-stack c:N sets it.",
                    deep, depth);
    uint64_t generated = percent_of_stacks(summary->replay, breaks_outside_files);
    if (generated)
        summary_say(summary, FINDING_NOTE,
                    "%" PRIu64 "%% end in code that is in no file, such as a JIT compiler's. It "
                    "needs frame pointers: for Java, -XX:+PreserveFramePointer.",
                    generated);
    if (summary->unnamed_module)
        summary_say(summary, FINDING_NOTE,
                    "Frames in %.40s have no names: install its debug symbols (a -dbgsym or "
                    "-debuginfo package) or give --symbol-path DIR, and run report again.",
                    summary->unnamed_module);
}

/* The gravest first, as only a few fit. */
static void put_notes(struct summary *summary)
{
    static const enum note_kind order[] = {NOTE_NO_ALLOCATOR, NOTE_GAP, NOTE_REMARK};
    guint count = summary->catalog->notes->len, shown = 0;
    for (size_t k = 0; k < G_N_ELEMENTS(order); k++) {
        for (guint i = 0; i < count && shown < MAX_NOTES; i++) {
            const struct note *note = catalog_note(summary->catalog, i);
            if (note->kind != order[k])
                continue;
            summary_say(summary, FINDING_NOTE, "Note: %s", note->text);
            shown++;
        }
    }
    if (count > shown)
        summary_say(summary, FINDING_NOTE, "report.csv has %u more note%s.", count - shown,
                    plural(count - shown));
}

static enum layer main_layer(const struct replay *replay)
{
    const struct ledger *best = replay_main_ledger(replay);
    return best && !ledger_is_idle(best) ? best->layer : LAYER_HEAP;
}

static struct summary summary_of(struct screen *screen, const struct replay *replay,
                                 const GPtrArray *tables)
{
    return (struct summary){
        .screen = screen,
        .replay = replay,
        .catalog = &replay->catalog,
        .tables = tables,
        .attached = catalog_info(&replay->catalog, INFO_ATTACHED_PID),
        .layer = main_layer(replay),
    };
}

static void put_paragraphs(struct summary *summary)
{
    put_incompleteness(summary);
    summarize_failure(summary);
    summarize_findings(summary);
    if (summary->attached)
        summarize_growth(summary);
    put_totals(summary);
    summarize_overheads(summary);
    summarize_resident(summary);
    summarize_where(summary);
    summarize_left(summary);
    /* Steps tell a leak from start-up better than the clock does. */
    if (!summary->attached && step_leaks_unsupported_reason(summary->tables))
        summarize_growth(summary);
    screen_gap(summary->screen);
    put_stack_quality(summary);
    put_notes(summary);
}

void summary_print(FILE *stream, const struct replay *replay, const GPtrArray *tables)
{
    OWNED(screen) *screen = screen_new();
    struct summary summary = summary_of(screen, replay, tables);
    g_autofree char *title = make_title(&summary);
    screen_line(screen, ESSENTIAL, "%s", title);
    put_paragraphs(&summary);
    screen_print(screen, stream);
}

/* The largest in the main layer, or else the first; none in a session that has none. */
static void put_main_ledger(const struct summary *summary, struct table *page)
{
    const struct table *ledgers = tables_find(summary->tables, "ledgers");
    uint64_t best = table_rows(ledgers) ? table_number(ledgers, 0, "ledger") : 0, most = 0;
    for (size_t row = 0; row < table_rows(ledgers); row++) {
        const struct ledger *ledger = summary_ledger(summary, ledgers, row);
        uint64_t bytes = ledger->figures.peak_bytes + ledger->estimated_bytes;
        if (ledger->layer == summary->layer && bytes > most) {
            best = ledger->id;
            most = bytes;
        }
    }
    table_put_if(page, best, best);
}

void summary_add_page_tables(const struct replay *replay, GPtrArray *tables)
{
    OWNED(screen) *unseen = screen_new();
    struct summary summary = summary_of(unseen, replay, tables);
    g_autofree char *title = make_title(&summary);
    struct table *page = table_new("page", TABLE_FIELDS);
    table_add_columns(page, "title", "from", "to", "window", "tick", "main ledger", NULL);
    table_put_text(page, title);
    table_put_number(page, replay->window.from);
    table_put_number(page, replay->window.from + page_duration(replay));
    table_put_number(page, page_width(replay, PAGE_MAX_WINDOWS));
    table_put_number(page, page_width(replay, PAGE_MAX_TICKS));
    put_main_ledger(&summary, page);
    g_ptr_array_add(tables, page);

    OWNED(findings) *findings = summary.findings = findings_new();
    const struct table *ranks = tables_find(tables, "RANKS");
    if (ranks)
        summary_ranks_add_finding(findings, ranks);
    put_paragraphs(&summary);
    g_ptr_array_add(tables, findings_table(findings));
}
