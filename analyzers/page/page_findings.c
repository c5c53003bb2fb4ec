#include "analyzers/page/page_findings.h"

struct table *page_findings_add(GPtrArray *tables)
{
    return tables_add(tables, "findings", "level", "kind", "label", "sentence", "function",
                      "source", "held", "bytes", "estimated", "headline", "remark", "lines",
                      "finding", "image", "ledger", "group", "line", "snapshot", "holder",
                      "tensors");
}

static const char *level_of(enum finding_kind kind)
{
    if (kind <= FINDING_NEARS_LIMIT)
        return "alert";
    bool is_advice = kind == FINDING_RANK || kind == FINDING_WASTE || kind == FINDING_ALLOCATOR ||
                     kind == FINDING_UNTRACED || kind == FINDING_COPY_ON_WRITE;
    return is_advice ? "advice" : "fact";
}

void page_finding_put(struct table *table, const struct finding *finding,
                      const struct page_finding *shown)
{
    const struct finding_group *group = finding->group;
    g_autofree char *held = finding_holder_phrase(finding);
    table_put_texts(table, level_of(finding->kind), finding_kind_name(finding), shown->label,
                    finding->brief ?: finding->text, finding->place.function, finding->place.source,
                    held);
    if (shown->is_change)
        table_put_change(table, (int64_t)shown->bytes);
    else
        table_put_number(table, shown->bytes);
    table_put_number(table, shown->is_estimated);
    table_put_texts(table, group ? group->headline : NULL, group ? group->remark : NULL);
    table_put_if(table, group, group ? group->lines : 0);
    const uint32_t ids[] = {shown->number, shown->image,    shown->ledger, shown->group,
                            shown->line,   shown->snapshot, shown->holder};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        table_put_if(table, ids[i], ids[i]);
    table_put_text(table, finding->tensors.phrase);
}
