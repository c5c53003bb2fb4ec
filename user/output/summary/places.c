/* A call stack in the room of one line. */
#include "output/summary/parts.h"

#include <string.h>

#include "replay/call_stacks.h"
#include "replay/runtime_blocks.h"
#include "replay/wrappers.h"

/* The runtimes' own frames have no names on most machines, and nobody misses them. */
static void note_unnamed(struct summary *summary, const char *frame)
{
    const char *offset = strstr(frame, "+0x");
    for (guint id = 1; offset && !summary->unnamed_module && id < summary->catalog->modules->len;
         id++) {
        const struct catalog_module *module = catalog_module(summary->catalog, id);
        if (strlen(module->name) == (size_t)(offset - frame) &&
            g_str_has_prefix(frame, module->name) && !module_is_runtime(module) &&
            !is_accelerator_wrapper(NULL, module->name))
            summary->unnamed_module = module->name;
    }
}

static void append_name(GString *text, const char *frame)
{
    g_autofree char *name = function_short_name(frame);
    g_string_append(text, name);
}

/*
 * Up to main, a Python module's top level or the edge of the screen. Frames with no name give way
 * to those that have one.
 */
static void append_callers(struct summary *summary, GString *text, const char *callers,
                           bool for_accelerator)
{
    g_auto(GStrv) frames = g_strsplit(callers, CALL_STACK_SEPARATOR, -1);
    bool passed_over = false;
    for (char **frame = frames; *frame && text->len < SCREEN_COLUMNS; frame++) {
        if (g_str_has_prefix(*frame, "__libc_start_") || !strcmp(*frame, "PyEval_EvalCode"))
            break;
        if (strstr(*frame, "+0x")) {
            note_unnamed(summary, *frame);
            passed_over = true;
        } else if (for_accelerator && (is_wrapper(*frame) || is_accelerator_wrapper(*frame, ""))) {
            passed_over = true;
        } else if (**frame) {
            g_string_append(text, passed_over ? CALL_STACK_SEPARATOR "..." CALL_STACK_SEPARATOR
                                              : CALL_STACK_SEPARATOR);
            append_name(text, *frame);
            passed_over = false;
        }
    }
}

/* `via` may be NULL. */
static char *describe_stack(struct summary *summary, const struct table *table, size_t row,
                            const char *via)
{
    GString *text = g_string_new(NULL);
    append_name(text, table_text(table, row, "FUNCTION"));
    note_unnamed(summary, table_text(table, row, "FUNCTION"));

    const char *source = table_text(table, row, "SOURCE"), *slash = strrchr(source, '/');
    if (*source)
        g_string_append_printf(text, " (%s)", slash ? slash + 1 : source);

    if (via)
        g_string_append_printf(text, " via %s", via);
    if (strcmp(table_text(table, row, "FUNCTION"), "main") != 0)
        append_callers(summary, text,
                       table_text(table, row, "CALL STACK") + table_number(table, row, "callers"),
                       summary_ledger(summary, table, row)->layer >= LAYER_POOL);
    return g_string_free(text, FALSE);
}

char *summary_describe_stack(struct summary *summary, const struct table *table, size_t row)
{
    return describe_stack(summary, table, row, NULL);
}

static char *describe(struct summary *summary, const struct table *table, size_t row,
                      const char *via)
{
    const struct ledger *ledger = summary_ledger(summary, table, row);
    g_autofree char *name = summary_ledger_name(summary, ledger->total);
    g_autofree char *stack = describe_stack(summary, table, row, via);
    GString *text = g_string_new(NULL);
    if (ledger->layer != summary->layer)
        g_string_append_printf(text, "[%s] ", name);
    else if (summary_has_devices(summary, ledger->layer))
        g_string_append_printf(text, "[%s] ", ledger->device);
    if (summary->catalog->process_count > 1)
        g_string_append_printf(text, "[%u] ", (unsigned)table_number(table, row, "PID"));
    return g_string_free(g_string_append(text, stack), FALSE);
}

char *summary_describe(struct summary *summary, const struct table *table, size_t row)
{
    return describe(summary, table, row, NULL);
}

char *summary_own_frame(const struct table *table, size_t row, size_t other)
{
    g_auto(GStrv) frames =
        g_strsplit(table_text(table, row, "CALL STACK"), CALL_STACK_SEPARATOR, -1);
    g_auto(GStrv) others =
        g_strsplit(table_text(table, other, "CALL STACK"), CALL_STACK_SEPARATOR, -1);
    const char *first = NULL;
    for (char **frame = frames; *frame; frame++) {
        if (g_strv_contains((const char *const *)others, *frame))
            continue;
        if (!strstr(*frame, "+0x") && !is_wrapper(*frame))
            return function_short_name(*frame);
        first = first ?: *frame;
    }
    return first ? function_short_name(first) : NULL;
}

char **summary_describe_apart(struct summary *summary, const struct table *table,
                              const size_t *rows, unsigned count, size_t columns)
{
    g_auto(GStrv) plain = g_new0(char *, count + 1);
    for (unsigned i = 0; i < count; i++)
        plain[i] = describe(summary, table, rows[i], NULL);
    char **places = g_new0(char *, count + 1);
    for (unsigned i = 0; i < count; i++) {
        g_autofree char *via = NULL;
        for (unsigned other = 0; other < count && !via; other++)
            if (other != i && !strncmp(plain[i], plain[other], columns))
                via = summary_own_frame(table, rows[i], rows[other]);
        places[i] = describe(summary, table, rows[i], via);
    }
    return places;
}

char *summary_which_process(const struct summary *summary, const struct ledger *ledger)
{
    const struct image *image = catalog_image(summary->catalog, ledger->image);
    return summary->catalog->process_count > 1
               ? g_strdup_printf(" in %s (PID %u)", image->name, image->pid)
               : g_strdup("");
}
