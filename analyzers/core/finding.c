#include "analyzers/core/finding.h"

#include "base/numbers.h"
#include "session/layers.h"

static const struct {
    const char *name;  /* KIND; where it is NULL, the analysis gives it */
    const char *label; /* in the summary */
} KINDS[] = {
    [FINDING_INCOMPLETE] = {NULL, NULL},
    [FINDING_OOM_KILL] = {"out of memory", "OOM kill"},
    [FINDING_FAILURE] = {"out of memory", "Failed"},
    [FINDING_CORRUPTION] = {"watch", "Watch"},
    [FINDING_STEP_LEAK] = {"step leak", "Step leak"},
    [FINDING_MARK_LEAK] = {"mark leak", "Mark leak"},
    [FINDING_LOST] = {"lost", "Lost"},
    [FINDING_GROWING] = {"growing", "Growing"},
    [FINDING_NEARS_LIMIT] = {"out of memory", "Limit"},
    [FINDING_RANK] = {"rank", "Rank"},
    [FINDING_WASTE] = {NULL, "Waste"},
    [FINDING_PEAK] = {"peak", "Peak"},
    [FINDING_HOLDER] = {"holder", "In use"},
    [FINDING_ALLOCATOR] = {"allocator", "Allocator"},
    [FINDING_UNTRACED] = {"untraced", "Untraced"},
    [FINDING_COPY_ON_WRITE] = {"copy-on-write", "Copied"},
    [FINDING_LEFT] = {"live at end", "Not freed"},
    [FINDING_OTHER] = {NULL, NULL},
    [FINDING_NO_LEAK] = {NULL, NULL},
    [FINDING_RESIDENT] = {NULL, NULL},
    [FINDING_NOTE] = {NULL, NULL},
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

const char *finding_kind_name(const struct finding *finding)
{
    return KINDS[finding->kind].name ?: finding->analysis ?: "other";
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
                   "LAYER", "DEVICE", "BYTES", "BYTES PER SECOND", "ESTIMATED", "HELD BY",
                   "MODULE PATH", "OPERATOR", "TENSOR");
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = FINDING_AT(findings, i);
        const struct ledger *ledger = finding->ledger;
        if (!finding_has_row(finding))
            continue;
        table_put_texts(table, finding->text, finding->place.function, finding->place.source);
        uint32_t image = ledger ? ledger->image : finding->image;
        table_put_if(table, image, catalog_image(catalog, image)->pid);
        table_put_texts(table, finding->place.text, finding_kind_name(finding),
                        ledger ? layer_name(ledger->layer) : NULL, ledger ? ledger->device : NULL);
        table_put_numbers(table, finding->bytes, finding->bytes_per_second);
        table_put_flag(table, finding->is_estimated);
        table_put_text(table, finding->held_by);
        table_put_texts(table, finding->tensors.module_path, finding->tensors.operator_name,
                        finding->tensors.type);
    }
}
