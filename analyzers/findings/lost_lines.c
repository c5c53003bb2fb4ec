/*
 * The `lost` findings: one for each source line, with the blocks that are lost through its own, and
 * one for the blocks that have no stack. How much must be lost depends on whose code lost it.
 */
#include "analyzers/core/describe.h"
#include "analyzers/core/row_set.h"
#include "analyzers/snapshot/losses.h"
#include "replay/advice.h"

#define MAX_FINDINGS 50
#define REPEATED_BLOCKS 10
/* An allocator may round a request up by this much. */
#define MAX_PADDING 24

/* A loss matters if it is large, or if it is repeated and not tiny. */
static const struct least_loss {
    uint64_t bytes, blocks, repeated_bytes;
} IN_OWN_CODE = {1, 1, 0}, FOR_OWN_CODE = {64 * KIB, REPEATED_BLOCKS, 1},
  ELSEWHERE = {MIB, 100, 64 * KIB},
  /* What is left to the exit, or lost while code is loaded, does not pile up. */
    ONCE_A_RUN = {64 * MIB, UINT64_MAX, 0};

/* A line's losses in one process. Blocks with no stack are one such line. */
struct lost_line {
    struct {
        uint64_t line, image;
    } key;
    const struct loss *largest; /* its stack stands for the line */
    struct amount direct, indirect;
    uint64_t older_bytes; /* with no stack, but of the line's size */
    uint64_t bytes_per_second;
    bool is_estimated, has_other_memory, matters;
    /* Of the same line in all processes, if this one lost most. */
    unsigned processes;
    uint64_t bytes_in_all;
};

static uint64_t bytes_of(const struct lost_line *line)
{
    return line->direct.bytes + line->indirect.bytes;
}

static struct lost_line line_of(struct analysis *analysis, const struct loss *loss)
{
    uint64_t line = loss->ledger ? snapshot_line(analysis, loss->ledger->id, loss->stack) + 1 : 0;
    return (struct lost_line){{line, loss->snapshot->head.image}, .largest = loss};
}

static bool outranks(const struct held_record *held, const struct held_record *other)
{
    return (COMPARE(other->state, held->state) ?: COMPARE(held->bytes, other->bytes)) > 0;
}

static void add_loss(struct analysis *analysis, struct row_set *lines, const struct loss *loss)
{
    const struct held_record *held = loss->held;
    struct lost_line blank = line_of(analysis, loss), *line = row_set_get(lines, &blank);
    amount_add(held->state == LOST_DIRECTLY ? &line->direct : &line->indirect,
               (struct amount){held->count, held->bytes});
    line->is_estimated |= held->is_estimated;
    line->has_other_memory |=
        held->ledger && line->largest->held->ledger && held->ledger != line->largest->held->ledger;
    if (outranks(held, line->largest->held))
        line->largest = loss;
}

static const struct least_loss *least_loss(struct analysis *analysis, const struct loss *loss)
{
    enum ownership ownership =
        loss->ledger ? call_stacks_ownership(analysis->stacks, loss->ledger->layer, loss->stack)
                     : OWNERSHIP_NONE;
    if (loss->ledger &&
        call_stacks_is_loading_in(analysis->stacks, loss->ledger->layer, loss->stack))
        return &ONCE_A_RUN;
    if (ownership)
        return ownership == OWNERSHIP_DIRECT ? &IN_OWN_CODE : &FOR_OWN_CODE;
    return loss_is_at_system_exit(analysis, loss) ? &ONCE_A_RUN : &ELSEWHERE;
}

static bool is_enough(struct analysis *analysis, const struct lost_line *line)
{
    const struct least_loss *least = least_loss(analysis, line->largest);
    return bytes_of(line) >= least->bytes ||
           (line->direct.count >= least->blocks && bytes_of(line) >= least->repeated_bytes);
}

/* The line that explains most of what the line of `finding` has lost, which is `*bytes`. */
static struct lost_line *find_cause(struct analysis *analysis, struct row_set *lines,
                                    const struct finding *finding, uint64_t *bytes)
{
    uint64_t line = snapshot_line(analysis, finding->ledger->id, finding->stack);
    const struct loss *largest = NULL;
    for (guint i = 0; i < analysis->losses->all->len; i++) {
        const struct loss *loss = LOSS_AT(analysis->losses, i);
        const struct held_record *held = loss->held;
        if (loss->snapshot->head.image != finding->ledger->image || !held->ledger ||
            !loss_is_certain(loss) || snapshot_line(analysis, held->ledger, held->stack) != line)
            continue;
        *bytes += held->bytes;
        largest = !largest || held->bytes > largest->held->bytes ? loss : largest;
    }
    struct lost_line blank = largest ? line_of(analysis, largest) : (struct lost_line){0};
    return largest ? row_set_find(lines, &blank) : NULL;
}

/* A line that grows because its blocks get lost has one finding, which says both. */
static void take_over_growth(struct analysis *analysis, struct row_set *lines)
{
    for (guint i = analysis->findings->len; i-- > 0;) {
        const struct finding *finding = FINDING_AT(analysis->findings, i);
        uint64_t lost = 0;
        struct lost_line *cause =
            finding->kind == FINDING_GROWING ? find_cause(analysis, lines, finding, &lost) : NULL;
        if (!cause || !cause->key.line || lost < finding->bytes / 2)
            continue;
        cause->matters = true;
        cause->bytes_per_second += finding->bytes_per_second;
        g_array_remove_index(analysis->findings, i);
    }
}

/* The only line that matters and loses blocks of that size in the same process; or NULL. */
static struct lost_line *line_of_size(const GPtrArray *rows, const struct loss *loss)
{
    struct lost_line *found = NULL;
    for (guint i = 0; loss->held->size && i < rows->len; i++) {
        struct lost_line *line = rows->pdata[i];
        uint64_t size = line->direct.bytes / MAX(line->direct.count, 1);
        if (!line->matters || line->key.image != loss->snapshot->head.image ||
            loss->held->size < size || loss->held->size - size > MAX_PADDING)
            continue;
        if (found)
            return NULL;
        found = line;
    }
    return found;
}

static void add_unrecorded(struct analysis *analysis, struct row_set *lines)
{
    guint recorded = lines->rows->len;
    for (guint i = 0; i < analysis->losses->all->len; i++) {
        const struct loss *loss = LOSS_AT(analysis->losses, i);
        if (!loss_is_certain(loss) || loss->ledger)
            continue;
        struct lost_line *alike = analysis->is_attached ? line_of_size(lines->rows, loss) : NULL;
        if (alike)
            alike->older_bytes += loss->held->bytes;
        else
            add_loss(analysis, lines, loss);
    }
    for (guint i = recorded; i < lines->rows->len; i++) {
        struct lost_line *line = lines->rows->pdata[i];
        line->matters = is_enough(analysis, line);
    }
}

static void append_remarks(struct analysis *analysis, GString *text, const struct lost_line *line)
{
    const struct held_record *largest = line->largest->held;
    if (line->processes > 1 && line->key.line)
        g_string_append_printf(text, " It is lost in %u processes, %s together.", line->processes,
                               SIZE_TEXT(line->bytes_in_all));
    else if (line->processes > 1)
        g_string_append_printf(text, " %u processes lost %s together.", line->processes,
                               SIZE_TEXT(line->bytes_in_all));
    if (line->older_bytes)
        g_string_append_printf(text, " Another %s of that size is lost, from before the attach.",
                               SIZE_TEXT(line->older_bytes));
    if (!line->key.line && largest->size && largest->bytes == bytes_of(line) && largest->count > 1)
        g_string_append_printf(text, " Each has %s.", SIZE_TEXT(largest->size));
    else if (!line->key.line && largest->size && largest->count > 1)
        g_string_append_printf(text, " Of those, %s have %s each.", COUNT_TEXT(largest->count),
                               SIZE_TEXT(largest->size));
    if (!line->key.line)
        g_string_append(text, analysis->is_only_snapshots
                                  ? " To find the line, record the program while it loses more."
                              : analysis->is_attached
                                  ? " They are from before the attach, so they have no stack."
                                  : advice_after(" They have no stack.", &analysis->replay->catalog,
                                                 NEED_SMALL_BLOCKS));
    if (!replay_saw_every_release(analysis->replay))
        g_string_append(text, " This is uncertain, as events are missing.");
}

static void add_finding(struct analysis *analysis, const struct lost_line *line)
{
    const struct loss *loss = line->largest;
    struct finding finding =
        analysis_finding(analysis, FINDING_LOST, loss->ledger, loss->stack, bytes_of(line));
    finding.image = line->key.image;
    finding.bytes_per_second = line->bytes_per_second;
    finding.is_estimated = line->is_estimated;
    finding.weight = line->bytes_in_all + line->older_bytes;
    /* What keeps piling up comes before what was lost once. */
    if (!line->bytes_per_second && line->direct.count < REPEATED_BLOCKS)
        finding.weight = finding.weight / 64 + 1;

    uint64_t count = line->direct.count + line->indirect.count;
    bool is_heap = !line->has_other_memory && (!loss->ledger || loss->ledger->layer == LAYER_HEAP);
    GString *text = g_string_new(describe_size(analysis, finding.bytes, line->is_estimated));
    g_string_append_printf(text, " in %s %sblock%s", COUNT_TEXT(count), is_heap ? "heap " : "",
                           plural(count));
    if (!is_heap && !line->has_other_memory)
        g_string_append_printf(text, " of %s memory",
                               describe_memory(analysis, loss->ledger->total));
    g_string_append(text, describe_process(analysis, finding.image));
    if (line->direct.count && line->indirect.count)
        g_string_append_printf(text, " (%s directly, %s indirectly)", SIZE_TEXT(line->direct.bytes),
                               SIZE_TEXT(line->indirect.bytes));
    if (line->bytes_per_second)
        g_string_append_printf(text, ", +%s/s", SIZE_TEXT(line->bytes_per_second));
    g_string_append_c(text, '.');
    append_remarks(analysis, text, line);
    finding.brief = ANALYSIS_KEEP(analysis, g_string_free(text, FALSE), g_free);
    findings_add(analysis->findings, finding, "%s %s",
                 loss->ledger ? "This line lost" : "Nothing points to", finding.brief);
}

static int largest_first(const void *left, const void *right)
{
    return COMPARE(bytes_of(*(struct lost_line *const *)right),
                   bytes_of(*(struct lost_line *const *)left));
}

static void add_findings(struct analysis *analysis, GPtrArray *rows)
{
    g_ptr_array_sort(rows, largest_first);
    g_autoptr(GHashTable) firsts = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < rows->len; i++) {
        struct lost_line *line = rows->pdata[i];
        if (!line->matters)
            continue;
        struct lost_line *first = g_hash_table_lookup(firsts, &line->key.line) ?: line;
        g_hash_table_insert(firsts, &first->key.line, first);
        first->processes++;
        first->bytes_in_all += bytes_of(line);
    }
    for (guint i = 0, count = 0; i < rows->len && count < MAX_FINDINGS; i++) {
        const struct lost_line *line = rows->pdata[i];
        count += line->processes > 0;
        if (line->processes)
            add_finding(analysis, line);
    }
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    struct row_set *lines = ANALYSIS_KEEP(analysis, ROW_SET_NEW(struct lost_line), row_set_free);
    for (guint i = 0; i < analysis->losses->all->len; i++) {
        const struct loss *loss = LOSS_AT(analysis->losses, i);
        if (loss_is_certain(loss) && loss->ledger)
            add_loss(analysis, lines, loss);
    }
    for (guint i = 0; i < lines->rows->len; i++) {
        struct lost_line *line = lines->rows->pdata[i];
        line->matters = is_enough(analysis, line);
    }
    take_over_growth(analysis, lines);
    add_unrecorded(analysis, lines);
    add_findings(analysis, lines->rows);
}

const struct analyzer lost_lines_analyzer = {.finish = finish};
