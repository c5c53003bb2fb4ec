#include "analyzers/core/finding.h"

#include "base/numbers.h"
#include "session/layers.h"

static const struct {
    const char *name;  /* KIND; where it is NULL, the analysis gives it */
    const char *label; /* in the summary */
    const char *level, *page_name;
} KINDS[] = {
    [FINDING_INCOMPLETE] = {NULL, NULL, "alert", "incomplete"},
    [FINDING_FAILURE] = {"out of memory", "Failed", "alert", "failure"},
    [FINDING_CORRUPTION] = {"watch", "Watch", "alert", "other"},
    [FINDING_STEP_LEAK] = {"step leak", "Step leak", "alert", "leak"},
    [FINDING_MARK_LEAK] = {"mark leak", "Mark leak", "alert", "leak"},
    [FINDING_LOST] = {"lost", "Lost", "alert", "lost"},
    [FINDING_GROWING] = {"growing", "Growing", "alert", "leak"},
    [FINDING_RANK] = {"rank", "Rank", "advice", "rank"},
    [FINDING_WASTE] = {NULL, "Waste", "advice", "waste"},
    [FINDING_PEAK] = {"peak", "Peak", "fact", "peak"},
    [FINDING_HOLDER] = {"holder", "In use", "fact", "holder"},
    [FINDING_ALLOCATOR] = {"allocator", "Allocator", "advice", "allocator"},
    [FINDING_UNTRACED] = {"untraced", "Untraced", "advice", "untraced"},
    [FINDING_COPY_ON_WRITE] = {"copy-on-write", "Copied", "advice", "resident"},
    [FINDING_LEFT] = {"live at end", "Not freed", "fact", "left"},
    [FINDING_OTHER] = {NULL, NULL, "fact", "other"},
    [FINDING_NO_LEAK] = {NULL, NULL, "fact", "other"},
    [FINDING_RESIDENT] = {NULL, NULL, "fact", "resident"},
    [FINDING_NOTE] = {NULL, NULL, "fact", "note"},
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

static enum finding_kind tier_of(enum finding_kind kind)
{
    if (finding_claims_leak(kind))
        return FINDING_GROWING;
    return kind >= FINDING_PEAK && kind <= FINDING_COPY_ON_WRITE ? FINDING_PEAK : kind;
}

static uint64_t weight_of(const struct finding *finding)
{
    enum finding_kind tier = tier_of(finding->kind);
    return tier == FINDING_GROWING || tier == FINDING_PEAK ? finding->weight ?: finding->bytes : 0;
}

static int compare_importance(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return COMPARE(tier_of(a->kind), tier_of(b->kind)) ?: COMPARE(a->topic, b->topic) ?:
           COMPARE(weight_of(b), weight_of(a));
}

void findings_rank(GArray *findings)
{
    g_array_sort(findings, compare_importance);
}

bool findings_share_line(const struct finding *a, const struct finding *b)
{
    return a->place.function && b->place.function && !g_strcmp0(a->place.source, b->place.source) &&
           ((a->place.source && *a->place.source) ||
            g_str_equal(a->place.function, b->place.function));
}

const char *finding_label(const struct finding *finding)
{
    return KINDS[finding->kind].label;
}

char *finding_holder_phrase(const struct finding *finding)
{
    return finding->held_by ? g_strconcat("held by ", finding->held_by, NULL)
                            : g_strdup(finding->no_holder);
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
    struct table *table =
        tables_add(tables, "FINDINGS", "FINDING", "FUNCTION", "SOURCE", "PID", "CALL STACK", "KIND",
                   "LAYER", "DEVICE", "BYTES", "BYTES PER SECOND", "ESTIMATED", "HELD BY");
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = FINDING_AT(findings, i);
        const struct ledger *ledger = finding->ledger;
        if (finding->topic < TOPIC_ANALYSIS || finding->topic > TOPIC_RANKS)
            continue;
        table_put_texts(table, finding->text, finding->place.function, finding->place.source);
        uint32_t image = ledger ? ledger->image : finding->image;
        table_put_if(table, image, catalog_image(catalog, image)->pid);
        table_put_texts(table, finding->place.text,
                        KINDS[finding->kind].name ?: finding->analysis ?: "other",
                        ledger ? layer_name(ledger->layer) : NULL, ledger ? ledger->device : NULL);
        table_put_numbers(table, finding->bytes, finding->bytes_per_second);
        table_put_flag(table, finding->is_estimated);
        table_put_text(table, finding->held_by);
    }
}

static const char *unless_empty(const char *text)
{
    return text && *text ? text : NULL;
}

void findings_tabulate_for_page(const GArray *findings, GPtrArray *tables)
{
    struct table *table = tables_add(tables, "findings", "level", "kind", "sentence", "ledger",
                                     "function", "source", "stack", "holder");
    g_autoptr(GArray) ranked =
        g_array_append_vals(SLOTS_NEW(struct finding), findings->data, findings->len);
    findings_rank(ranked);
    for (guint i = 0; i < ranked->len;) {
        const struct finding *finding = FINDING_AT(ranked, i++);
        g_autoptr(GString) text = g_string_new(finding->text);
        /* What is said of RSS is one paragraph. */
        while (finding->kind == FINDING_RESIDENT && i < ranked->len &&
               FINDING_AT(ranked, i)->kind == FINDING_RESIDENT)
            g_string_append_printf(text, " %s", FINDING_AT(ranked, i++)->text);
        table_put_texts(table, KINDS[finding->kind].level, KINDS[finding->kind].page_name,
                        text->str);
        table_put_if(table, finding->ledger, finding->ledger ? finding->ledger->id : 0);
        table_put_texts(table, finding->place.function, unless_empty(finding->place.source),
                        unless_empty(finding->place.text));
        g_autofree char *holder = finding->callers ? finding_holder_phrase(finding) : NULL;
        table_put_text(table, holder);
    }
}
