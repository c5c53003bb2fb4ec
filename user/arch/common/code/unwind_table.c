#include "code/unwind_table.h"

#include "binary/debug_frame.h"
#include "code/stubs.h"

struct builder {
    GArray *rows, *stubs;
    unsigned next_stub;
    uint64_t end; /* of what the rows cover */
    unwind_rule last_rule;
};

static void start_rule(struct builder *builder, unwind_rule rule)
{
    if (rule == builder->last_rule)
        return;
    struct unwind_row row = {(uint32_t)builder->end, rule};
    g_array_append_val(builder->rows, row);
    builder->last_rule = rule;
}

/* What is covered already keeps its rule. */
static void cover(struct builder *builder, uint64_t start, uint64_t end, unwind_rule rule)
{
    if (end <= MAX(start, builder->end) || end > UINT32_MAX)
        return;
    if (start > builder->end) {
        start_rule(builder, RULE_MISSING);
        builder->end = start;
    }
    start_rule(builder, rule);
    builder->end = end;
}

static bool add_row(uint64_t start, uint64_t end, unwind_rule rule, void *context)
{
    struct builder *builder = context;
    for (; builder->next_stub < builder->stubs->len; builder->next_stub++) {
        const struct unwind_stub *stub =
            &g_array_index(builder->stubs, struct unwind_stub, builder->next_stub);
        if (stub->start >= end)
            break;
        cover(builder, start, stub->start, rule);
        cover(builder, stub->start, stub->end, stub->rule);
    }
    cover(builder, start, end, rule);
    return true;
}

GArray *unwind_table_build(struct elf_file *file)
{
    const struct cfi_source *source = unwind_source_of(file);
    g_autoptr(GArray) stubs = unwind_stubs_find(file);
    struct builder builder = {.rows = g_array_new(false, false, sizeof(struct unwind_row)),
                              .stubs = stubs};
    /* Only damaged entries overlap, and they must not make the work quadratic. */
    uint64_t bytes_run = 0;
    for (uint64_t i = 0; i < source->table_count && bytes_run <= source->frames_size; i++) {
        struct cfi_fde fde;
        if (!cfi_table_fde(source, i, &fde))
            continue;
        cfi_each_row(&fde, add_row, &builder);
        bytes_run += cursor_left(&fde.instructions);
    }
    add_row(UINT64_MAX, UINT64_MAX, RULE_MISSING, &builder); /* the stubs after the last entry */
    start_rule(&builder, RULE_MISSING);
    return builder.rows;
}
