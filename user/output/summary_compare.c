#include "output/summary_compare.h"

#include <string.h>

#include "base/units.h"
#include "output/screen.h"
#include "replay/wrappers.h"
#include "session/layers.h"

#define MOST_TOTALS 6
#define MOST_STACKS 3
#define MOST_LAUNCHES 6
#define MOST_WARNINGS 3
#define PATH_ROOM 90

/* "+1.5 MiB". The text lasts to the end of the calling expression. */
#define CHANGE_TEXT(change) (format_change(change).text)

static struct count_text format_change(int64_t change)
{
    struct count_text result = {"0"};
    if (change)
        snprintf(result.text, sizeof result.text, "%c%s", change > 0 ? '+' : '-',
                 SIZE_TEXT(change > 0 ? (uint64_t)change : -(uint64_t)change));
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

static void put_warnings(struct screen *screen, const struct table *details)
{
    char **warnings = table_cell(details, 0, details->shown - 1)->list;
    guint count = g_strv_length(warnings);
    for (guint i = 0; i < MIN(count, MOST_WARNINGS); i++)
        screen_sentence(screen, ESSENTIAL, "Warning: %s", warnings[i]);
    if (count > MOST_WARNINGS)
        screen_line(screen, ESSENTIAL, "compare.csv has %u more.", count - MOST_WARNINGS);
}

static char *memory_name(const struct table *table, size_t row)
{
    const char *device = table_text(table, row, "DEVICE");
    return g_strjoin(" ", table_text(table, row, "LAYER"),
                     strcmp(device, HOST_DEVICE) ? device : NULL, NULL);
}

static void put_totals(struct screen *screen, const struct table *totals, const char *layer)
{
    screen_gap(screen);
    screen_line(screen, ESSENTIAL, "%-18s %11s %11s %12s %13s %13s", "How much", "base peak",
                "other peak", "peak change", "live change", "alloc change");
    for (size_t row = 0; row < MIN(table_rows(totals), MOST_TOTALS); row++) {
        g_autofree char *name = memory_name(totals, row);
        screen_line(screen, strcmp(table_text(totals, row, "LAYER"), layer) ? USEFUL : ESSENTIAL,
                    "  %-16s %11s %11s %12s %13s %13s", name,
                    SIZE_TEXT(table_number(totals, row, "BASE PEAK BYTES")),
                    SIZE_TEXT(table_number(totals, row, "OTHER PEAK BYTES")),
                    CHANGE_TEXT(table_change(totals, row, "PEAK BYTES CHANGE")),
                    CHANGE_TEXT(table_change(totals, row, "LIVE BYTES CHANGE")),
                    CHANGE_TEXT(table_change(totals, row, "ALLOCATED BYTES CHANGE")));
    }
    if (table_rows(totals) > MOST_TOTALS)
        screen_line(screen, ESSENTIAL, "  and %zu more in compare.csv",
                    table_rows(totals) - MOST_TOTALS);
}

/* "function (file:line)". Free it. */
static char *describe_place(const struct table *table, size_t row)
{
    g_autofree char *function = function_short_name(table_text(table, row, "FUNCTION"));
    const char *source = table_text(table, row, "SOURCE"), *slash = strrchr(source, '/');
    return *source ? g_strdup_printf("%s (%s)", function, slash ? slash + 1 : source)
                   : g_steal_pointer(&function);
}

static const char *presence(const struct table *table, size_t row)
{
    const char *in = table_text(table, row, "IN");
    return !strcmp(in, "other") ? "new" : !strcmp(in, "base") ? "gone" : "";
}

static void put_launches(struct screen *screen, const GPtrArray *tables, const char *title,
                         const char *noun)
{
    const struct table *table = tables_find(tables, title);
    if (!table)
        return;
    screen_gap(screen);
    if (!table_rows(table)) {
        screen_line(screen, ESSENTIAL, "The %s are the same, with the same net changes.", noun);
        return;
    }
    screen_line(screen, ESSENTIAL, "The %s that differ, by the change in their net %s bytes", noun,
                table_text(table, 0, "LAYER"));
    for (size_t row = 0; row < MIN(table_rows(table), MOST_LAUNCHES); row++) {
        g_autofree char *name = function_short_name(table_text(table, row, "NAME"));
        g_autofree char *place = describe_place(table, row);
        screen_line(screen, row ? USEFUL : ESSENTIAL, "  %11s x %-5s %-4s %-28s %s",
                    CHANGE_TEXT(table_change(table, row, "CHANGE")),
                    COUNT_TEXT(table_number(table, row, "COUNT")), presence(table, row), name,
                    place);
    }
}

static uint64_t size_of_change(const struct table *table, size_t row)
{
    uint64_t change = table_change(table, row, "BYTES CHANGE");
    return MIN(change, -change);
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

static bool put_stacks(struct screen *screen, const struct table *table, const char *heading,
                       const char *layer)
{
    size_t first = leading_row(table, layer);
    if (first == SIZE_MAX)
        return false;
    g_autofree char *memory = memory_name(table, first);
    screen_gap(screen);
    screen_line(screen, ESSENTIAL, "%s, by the change in %s bytes and blocks", heading, memory);
    for (size_t row = first; row < MIN(table_rows(table), first + MOST_STACKS); row++) {
        g_autofree char *name = memory_name(table, row);
        if (strcmp(name, memory) != 0)
            break;
        g_autofree char *place = describe_place(table, row);
        screen_line(screen, row == first ? ESSENTIAL : EXTRA, "  %11s %+7lld %-4s %s",
                    CHANGE_TEXT(table_change(table, row, "BYTES CHANGE")),
                    (long long)table_change(table, row, "COUNT CHANGE"), presence(table, row),
                    place);
    }
    return true;
}

static bool put_layer(struct screen *screen, const GPtrArray *tables, const char *layer)
{
    bool changed = put_stacks(screen, tables_find(tables, "AT PEAK"), "At the peak", layer);
    changed |= put_stacks(screen, tables_find(tables, "LIVE AT END"), "Live at the end", layer);
    return put_stacks(screen, tables_find(tables, "TOP ALLOCATORS"), "Allocated", layer) || changed;
}

void summary_compare_print(FILE *stream, const GPtrArray *tables)
{
    OWNED(screen) *screen = screen_new();
    const struct table *details = tables_find(tables, "COMPARISON");
    const char *layer = table_text(details, 0, "Layer");
    put_side(screen, "Base:", table_text(details, 0, "Base"));
    put_side(screen, "Other:", table_text(details, 0, "Other"));
    put_warnings(screen, details);
    put_totals(screen, tables_find(tables, "MEMORY SUMMARY"), layer);
    put_launches(screen, tables, "OPERATORS", "operators");
    put_launches(screen, tables, "KERNELS", "kernels");
    bool changed = put_layer(screen, tables, layer);
    for (enum layer other = 0; other < LAYER_COUNT && !changed; other++)
        changed = put_layer(screen, tables, layer_name(other));
    screen_gap(screen);
    if (!changed)
        screen_line(screen, ESSENTIAL, "No call stack changed.");
    uint64_t threshold = table_number(details, 0, "Memory Threshold");
    if (threshold > 1)
        screen_line(screen, changed ? USEFUL : ESSENTIAL,
                    "Heap blocks under %s are not compared; --memory-threshold 0 records them.",
                    SIZE_TEXT(threshold));
    screen_print(screen, stream);
}
