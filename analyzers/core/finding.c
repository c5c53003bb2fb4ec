#include "analyzers/core/finding.h"

#include "base/numbers.h"

static const struct {
    const char *level, *name;
} PAGE_KINDS[] = {
    [FINDING_INCOMPLETE] = {"alert", "incomplete"},
    [FINDING_FAILURE] = {"alert", "failure"},
    [FINDING_CORRUPTION] = {"alert", "other"},
    [FINDING_LEAK] = {"alert", "leak"},
    [FINDING_POSSIBLE_LEAK] = {"advice", "leak"},
    [FINDING_RANK] = {"advice", "rank"},
    [FINDING_WASTE] = {"advice", "waste"},
    [FINDING_UNTRACED] = {"advice", "other"},
    [FINDING_PEAK] = {"fact", "peak"},
    [FINDING_LEFT] = {"fact", "left"},
    [FINDING_OTHER] = {"fact", "other"},
    [FINDING_RESIDENT] = {"fact", "resident"},
    [FINDING_NOTE] = {"fact", "note"},
};

static void clear_finding(void *pointer)
{
    struct finding *finding = pointer;
    printed_stack_clear(&finding->place);
    g_free(finding->text);
}

GArray *findings_new(void)
{
    GArray *findings = SLOTS_NEW(struct finding);
    g_array_set_clear_func(findings, clear_finding);
    return findings;
}

void findings_add(GArray *findings, struct finding finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    finding.text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_array_append_val(findings, finding);
}

const struct finding *findings_find(const GArray *findings, enum finding_topic topic)
{
    for (guint i = 0; i < findings->len; i++)
        if (FINDING_AT(findings, i)->topic == topic)
            return FINDING_AT(findings, i);
    return NULL;
}

const char *findings_missing(const GArray *findings, enum missing_input missing)
{
    for (guint i = 0; i < findings->len; i++)
        if (FINDING_AT(findings, i)->missing == missing)
            return FINDING_AT(findings, i)->text;
    return NULL;
}

void findings_tabulate(const GArray *findings, const struct catalog *catalog, GPtrArray *tables)
{
    struct table *table = NULL;
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = FINDING_AT(findings, i);
        const struct ledger *ledger = finding->ledger;
        if (finding->topic != TOPIC_ANALYSIS)
            continue;
        if (!table) {
            table = tables_add(tables, "FINDINGS", "FINDING", "FUNCTION", "SOURCE", "PID",
                               "CALL STACK");
            table_add_hidden_columns(table, "ledger", "callers", "stack", "kind");
        }
        table_put_texts(table, finding->text, finding->place.function, finding->place.source);
        table_put_if(table, ledger, ledger ? catalog_image(catalog, ledger->image)->pid : 0);
        table_put_text(table, finding->place.text);
        table_put_if(table, ledger, ledger ? ledger->id : 0);
        table_put_if(table, ledger, finding->place.callers);
        table_put_if(table, ledger, finding->stack);
        table_put_number(table, finding->kind);
    }
}

static int compare_importance(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return COMPARE(a->kind, b->kind) ?: COMPARE(a->topic, b->topic);
}

static const char *unless_empty(const char *text)
{
    return text && *text ? text : NULL;
}

void findings_tabulate_for_page(const GArray *findings, GPtrArray *tables)
{
    struct table *table = tables_add(tables, "findings", "level", "kind", "sentence", "ledger",
                                     "function", "source", "stack");
    g_autoptr(GArray) ranked =
        g_array_append_vals(SLOTS_NEW(struct finding), findings->data, findings->len);
    g_array_sort(ranked, compare_importance);
    for (guint i = 0; i < ranked->len;) {
        const struct finding *finding = FINDING_AT(ranked, i++);
        g_autoptr(GString) text = g_string_new(finding->text);
        /* What is said of RSS is one paragraph. */
        while (finding->kind == FINDING_RESIDENT && i < ranked->len &&
               FINDING_AT(ranked, i)->kind == FINDING_RESIDENT)
            g_string_append_printf(text, " %s", FINDING_AT(ranked, i++)->text);
        table_put_texts(table, PAGE_KINDS[finding->kind].level, PAGE_KINDS[finding->kind].name,
                        text->str);
        table_put_if(table, finding->ledger, finding->ledger ? finding->ledger->id : 0);
        table_put_texts(table, finding->place.function, unless_empty(finding->place.source),
                        unless_empty(finding->place.text));
    }
}
