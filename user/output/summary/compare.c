#include "output/summary/compare.h"

#include <string.h>

#include "base/numbers.h"
#include "base/units.h"
#include "output/summary/page_findings.h"
#include "output/summary/parts.h"
#include "replay/wrappers.h"
#include "session/layers.h"

#define MAX_TOTALS 6
#define MAX_STACKS 3
#define MAX_LAUNCHES 6
#define MAX_WARNINGS 3
#define PATH_ROOM 90

/* "+1.5 MiB". The text lasts to the end of the calling expression. */
#define CHANGE_TEXT(change) (format_change(change).text)

static struct count_text format_change(int64_t change)
{
    struct count_text result = {"0"};
    if (change)
        snprintf(result.text, sizeof result.text, "%c%s", change > 0 ? '+' : '-',
                 SIZE_TEXT(magnitude(change)));
    return result;
}

/* Paths differ at their ends. */
static void put_side(struct screen *screen, const char *label, const char *path)
{
    size_t length = strlen(path);
    bool fits = length <= PATH_ROOM;
    screen_line(screen, ESSENTIAL, "%-6s %s%s", label, fits ? "" : "...",
                fits ? path : g_utf8_find_next_char(path + length - PATH_ROOM, NULL));
}

static void put_warnings(struct screen *screen, struct findings *findings,
                         const struct table *details)
{
    char **warnings = table_cell(details, 0, details->shown - 1)->list;
    guint count = g_strv_length(warnings);
    for (guint i = 0; i < MIN(count, MAX_WARNINGS); i++)
        findings_say(findings, screen, FINDING_INCOMPLETE, "Warning: %s", warnings[i]);
    if (count > MAX_WARNINGS)
        findings_say(findings, screen, FINDING_INCOMPLETE, "compare.csv has %u more.",
                     count - MAX_WARNINGS);
}

static char *memory_name(const struct table *table, size_t row)
{
    const char *device = table_text(table, row, "DEVICE");
    return g_strjoin(" ", table_text(table, row, "LAYER"),
                     strcmp(device, HOST_DEVICE) ? device : NULL, NULL);
}

/* "3.0 MiB more", "3.0 MiB less" or "the same". The text lasts as CHANGE_TEXT's does. */
#define DIFFERENCE_TEXT(change) (format_difference(change).text)

static struct count_text format_difference(int64_t change)
{
    struct count_text result = {"the same"};
    if (change)
        snprintf(result.text, sizeof result.text, "%s %s", SIZE_TEXT(magnitude(change)),
                 change > 0 ? "more" : "less");
    return result;
}

static void tell_of_total(struct findings *findings, const struct table *totals, size_t row)
{
    g_autofree char *name = memory_name(totals, row);
    findings_add(findings, FINDING_PEAK, NULL, 0,
                 "The %s memory peaked at %s in BASE and at %s in OTHER, which is %s. At the end, "
                 "OTHER held %s.",
                 name, SIZE_TEXT(table_number(totals, row, "BASE PEAK BYTES")),
                 SIZE_TEXT(table_number(totals, row, "OTHER PEAK BYTES")),
                 DIFFERENCE_TEXT(table_change(totals, row, "PEAK BYTES CHANGE")),
                 DIFFERENCE_TEXT(table_change(totals, row, "LIVE BYTES CHANGE")));
}

static void put_totals(struct screen *screen, struct findings *findings, const struct table *totals,
                       const char *layer)
{
    screen_gap(screen);
    screen_line(screen, ESSENTIAL, "%-18s %11s %11s %12s %13s %13s", "How much", "base peak",
                "other peak", "peak change", "live change", "alloc change");
    for (size_t row = 0; row < MIN(table_rows(totals), MAX_TOTALS); row++) {
        g_autofree char *name = memory_name(totals, row);
        bool is_main = !strcmp(table_text(totals, row, "LAYER"), layer);
        if (is_main)
            tell_of_total(findings, totals, row);
        screen_line(screen, is_main ? ESSENTIAL : USEFUL, "  %-16s %11s %11s %12s %13s %13s", name,
                    SIZE_TEXT(table_number(totals, row, "BASE PEAK BYTES")),
                    SIZE_TEXT(table_number(totals, row, "OTHER PEAK BYTES")),
                    CHANGE_TEXT(table_change(totals, row, "PEAK BYTES CHANGE")),
                    CHANGE_TEXT(table_change(totals, row, "LIVE BYTES CHANGE")),
                    CHANGE_TEXT(table_change(totals, row, "ALLOCATED BYTES CHANGE")));
    }
    if (table_rows(totals) > MAX_TOTALS)
        screen_line(screen, ESSENTIAL, "  and %zu more in compare.csv",
                    table_rows(totals) - MAX_TOTALS);
}

/* "function (file:line)". Free it. */
static char *describe_place(const struct table *table, size_t row)
{
    g_autofree char *function = function_short_name(table_text(table, row, "FUNCTION"));
    const char *source = table_text(table, row, "SOURCE"), *slash = strrchr(source, '/');
    return *source ? g_strdup_printf("%s (%s)", function, slash ? slash + 1 : source)
                   : g_steal_pointer(&function);
}

/* Adds a frame where one of the rows from `first` to before `end` has the same place. */
static char *describe_apart(const struct table *table, size_t row, size_t first, size_t end)
{
    g_autofree char *place = describe_place(table, row), *via = NULL;
    for (size_t other = first; other < end && !via; other++) {
        g_autofree char *other_place = describe_place(table, other);
        if (!strcmp(place, other_place))
            via = summary_own_frame(table, row, other);
    }
    return g_strjoin(" via ", place, via, NULL);
}

static const char *presence(const struct table *table, size_t row)
{
    const char *in = table_text(table, row, "IN");
    return !strcmp(in, "other") ? "new" : !strcmp(in, "base") ? "gone" : "";
}

static const char *presence_clause(const struct table *table, size_t row)
{
    const char *in = table_text(table, row, "IN");
    return !strcmp(in, "other") ? ", which is new" : !strcmp(in, "base") ? ", which is gone" : "";
}

static void put_launches(struct screen *screen, struct findings *findings, const GPtrArray *tables,
                         const char *title, const char *noun)
{
    const struct table *table = tables_find(tables, title);
    if (!table)
        return;
    screen_gap(screen);
    if (!table_rows(table)) {
        findings_say(findings, screen, FINDING_OTHER,
                     "The %s are the same, with the same net changes.", noun);
        return;
    }
    screen_line(screen, ESSENTIAL, "The %s that differ, by the change in their net %s bytes", noun,
                table_text(table, 0, "LAYER"));
    for (size_t row = 0; row < MIN(table_rows(table), MAX_LAUNCHES); row++) {
        g_autofree char *name = function_short_name(table_text(table, row, "NAME"));
        g_autofree char *place = describe_place(table, row);
        if (!row)
            findings_add(
                findings, FINDING_OTHER, table, row,
                "Of the %s, the largest change is in %s%s: it leaves %s %s memory (%s launch%s).",
                noun, name, presence_clause(table, row),
                DIFFERENCE_TEXT(table_change(table, row, "CHANGE")),
                table_text(table, row, "LAYER"), COUNT_TEXT(table_number(table, row, "COUNT")),
                table_number(table, row, "COUNT") == 1 ? "" : "es");
        screen_line(screen, row ? USEFUL : ESSENTIAL, "  %11s x %-5s %-4s %-28s %s",
                    CHANGE_TEXT(table_change(table, row, "CHANGE")),
                    COUNT_TEXT(table_number(table, row, "COUNT")), presence(table, row), name,
                    place);
    }
}

static uint64_t size_of_change(const struct table *table, size_t row)
{
    return magnitude(table_change(table, row, "BYTES CHANGE"));
}

/* The first row of the device that changed most in `layer`; or SIZE_MAX. */
static size_t leading_row(const struct table *table, const char *layer)
{
    size_t best = SIZE_MAX;
    for (size_t row = 0; row < table_rows(table); row++)
        if (!strcmp(table_text(table, row, "LAYER"), layer) &&
            (best == SIZE_MAX || size_of_change(table, row) > size_of_change(table, best)))
            best = row;
    return best;
}

struct section {
    const char *title, *heading;
    enum finding_kind kind;
    const char *what;
};

static const struct section SECTIONS[] = {
    {"AT PEAK", "At the peak", FINDING_PEAK, "at the peak"},
    {"LIVE AT END", "Live at the end", FINDING_LEFT, "in what was left"},
    {"TOP ALLOCATORS", "Allocated", FINDING_OTHER, "in what was allocated"},
};

static bool put_stacks(struct screen *screen, struct findings *findings, const GPtrArray *tables,
                       const struct section *section, const char *layer)
{
    const struct table *table = tables_find(tables, section->title);
    size_t first = leading_row(table, layer);
    if (first == SIZE_MAX)
        return false;
    g_autofree char *memory = memory_name(table, first);
    screen_gap(screen);
    screen_line(screen, ESSENTIAL, "%s, by the change in %s bytes and blocks", section->heading,
                memory);
    findings_add(findings, section->kind, table, first,
                 "The largest change %s is %s %s memory from one call stack%s.", section->what,
                 DIFFERENCE_TEXT(table_change(table, first, "BYTES CHANGE")), memory,
                 presence_clause(table, first));
    size_t end = first;
    for (; end < MIN(table_rows(table), first + MAX_STACKS); end++) {
        g_autofree char *name = memory_name(table, end);
        if (strcmp(name, memory) != 0)
            break;
    }
    for (size_t row = first; row < end; row++) {
        g_autofree char *place = describe_apart(table, row, first, end);
        screen_line(screen, row == first ? ESSENTIAL : EXTRA, "  %11s %+7lld %-4s %s",
                    CHANGE_TEXT(table_change(table, row, "BYTES CHANGE")),
                    (long long)table_change(table, row, "COUNT CHANGE"), presence(table, row),
                    place);
    }
    return true;
}

static bool put_layer(struct screen *screen, struct findings *findings, const GPtrArray *tables,
                      const char *layer)
{
    bool changed = false;
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++)
        changed |= put_stacks(screen, findings, tables, &SECTIONS[i], layer);
    return changed;
}

static void put_paragraphs(struct screen *screen, struct findings *findings,
                           const GPtrArray *tables)
{
    const struct table *details = tables_find(tables, "COMPARISON");
    const char *layer = table_text(details, 0, "Layer");
    put_side(screen, "Base:", table_text(details, 0, "Base"));
    put_side(screen, "Other:", table_text(details, 0, "Other"));
    put_warnings(screen, findings, details);
    put_totals(screen, findings, tables_find(tables, "MEMORY SUMMARY"), layer);
    put_launches(screen, findings, tables, "OPERATORS", "operators");
    put_launches(screen, findings, tables, "KERNELS", "kernels");
    bool changed = put_layer(screen, findings, tables, layer);
    for (enum layer other = 0; other < LAYER_COUNT && !changed; other++)
        changed = put_layer(screen, findings, tables, layer_name(other));
    screen_gap(screen);
    if (!changed)
        findings_say(findings, screen, FINDING_OTHER, "No call stack changed.");
    uint64_t threshold = table_number(details, 0, "Memory Threshold");
    if (threshold <= 1)
        return;
    g_autofree char *caveat =
        g_strdup_printf("Heap blocks under %s are not compared; --memory-threshold 0 records them.",
                        SIZE_TEXT(threshold));
    screen_line(screen, changed ? USEFUL : ESSENTIAL, "%s", caveat);
    findings_add(findings, FINDING_NOTE, NULL, 0, "%s", caveat);
}

void summary_compare_print(FILE *stream, const GPtrArray *tables)
{
    OWNED(screen) *screen = screen_new();
    put_paragraphs(screen, NULL, tables);
    screen_print(screen, stream);
}

void summary_compare_add_page_tables(GPtrArray *tables)
{
    const struct table *details = tables_find(tables, "COMPARISON");
    g_autofree char *base = g_path_get_basename(table_text(details, 0, "Base"));
    g_autofree char *other = g_path_get_basename(table_text(details, 0, "Other"));
    g_autofree char *title = g_strdup_printf("%s against %s", other, base);
    struct table *page = table_new("page", TABLE_FIELDS);
    table_add_columns(page, "title", NULL);
    table_put_text(page, title);
    g_ptr_array_add(tables, page);

    OWNED(screen) *unseen = screen_new();
    OWNED(findings) *findings = findings_new();
    put_paragraphs(unseen, findings, tables);
    g_ptr_array_add(tables, findings_table(findings));
}
