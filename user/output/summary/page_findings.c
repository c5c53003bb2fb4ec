#include "output/summary/page_findings.h"

static const struct {
    const char *level, *name;
} KINDS[] = {
    [FINDING_INCOMPLETE] = {"alert", "incomplete"},
    [FINDING_FAILURE] = {"alert", "failure"},
    [FINDING_CORRUPTION] = {"alert", "other"},
    [FINDING_LEAK] = {"alert", "leak"},
    [FINDING_POSSIBLE_LEAK] = {"advice", "leak"},
    [FINDING_RANK] = {"advice", "rank"},
    [FINDING_WASTE] = {"advice", "waste"},
    [FINDING_PEAK] = {"fact", "peak"},
    [FINDING_LEFT] = {"fact", "left"},
    [FINDING_OTHER] = {"fact", "other"},
    [FINDING_RESIDENT] = {"fact", "resident"},
    [FINDING_NOTE] = {"fact", "note"},
};

struct finding {
    enum finding_kind kind;
    GString *sentence;
    const struct table *table;
    size_t row;
};

struct findings {
    GArray *list;
};

static void clear_finding(void *finding)
{
    g_string_free(((struct finding *)finding)->sentence, TRUE);
}

struct findings *findings_new(void)
{
    struct findings *findings = g_new(struct findings, 1);
    findings->list = g_array_new(FALSE, FALSE, sizeof(struct finding));
    g_array_set_clear_func(findings->list, clear_finding);
    return findings;
}

void findings_free(struct findings *findings)
{
    g_array_unref(findings->list);
    g_free(findings);
}

void findings_add(struct findings *findings, enum finding_kind kind, const struct table *table,
                  size_t row, const char *format, ...)
{
    if (!findings)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sentence = g_strchug(g_strdup_vprintf(format, arguments));
    va_end(arguments);
    GArray *list = findings->list;
    struct finding *latest = list->len ? &g_array_index(list, struct finding, list->len - 1) : NULL;
    /* What is said of RSS is one paragraph. */
    if (kind == FINDING_RESIDENT && latest && latest->kind == kind)
        g_string_append_printf(latest->sentence, " %s", sentence);
    else
        g_array_append_vals(list, &(struct finding){kind, g_string_new(sentence), table, row}, 1);
}

void findings_say(struct findings *findings, struct screen *screen, enum finding_kind kind,
                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sentence = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    screen_sentence(screen, ESSENTIAL, "%s", sentence);
    findings_add(findings, kind, NULL, 0, "%s", sentence);
}

static int compare_kinds(const void *left, const void *right)
{
    return (int)((const struct finding *)left)->kind - (int)((const struct finding *)right)->kind;
}

static void put_place(struct table *table, const struct finding *finding, const char *column)
{
    const char *text = finding->table ? table_text(finding->table, finding->row, column) : "";
    table_put_text(table, *text ? text : NULL);
}

struct table *findings_table(struct findings *findings)
{
    struct table *table = table_new("findings", TABLE_ROWS);
    table_add_columns(table, "level", "kind", "sentence", "ledger", "function", "source", "stack",
                      NULL);
    g_array_sort(findings->list, compare_kinds);
    for (guint i = 0; i < findings->list->len; i++) {
        const struct finding *finding = &g_array_index(findings->list, struct finding, i);
        uint64_t ledger = finding->table ? table_number(finding->table, finding->row, "ledger") : 0;
        table_put_text(table, KINDS[finding->kind].level);
        table_put_text(table, KINDS[finding->kind].name);
        table_put_text(table, finding->sentence->str);
        table_put_if(table, ledger, ledger);
        put_place(table, finding, "FUNCTION");
        put_place(table, finding, "SOURCE");
        put_place(table, finding, "CALL STACK");
    }
    return table;
}
