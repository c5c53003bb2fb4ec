#include "analyzers/check/lost_bytes.h"

#include "analyzers/core/row_set.h"
#include "analyzers/snapshot/losses.h"

struct line_sum {
    struct {
        uint64_t ledger, line;
    } key;
    uint64_t bytes;
};

/* What is lost indirectly counts for the line that explains it, if that is in the same ledger. */
static void add_to_line(struct analysis *analysis, struct row_set *sums, const struct loss *loss,
                        const struct ledger *ledger)
{
    if (loss->ledger != ledger && !loss->held->ledger)
        return;
    uint32_t stack = loss->ledger == ledger ? loss->stack : loss->held->stack;
    struct line_sum blank = {.key = {ledger->id, snapshot_line(analysis, ledger->id, stack)}};
    ((struct line_sum *)row_set_get(sums, &blank))->bytes += loss->held->bytes;
}

struct lost_sums lost_bytes_sum(struct analysis *analysis, uint64_t *lines)
{
    const struct replay *replay = analysis->replay;
    struct lost_sums sums = {
        ANALYSIS_KEEP(analysis, g_new0(struct lost_bytes, replay->ledgers->len), g_free),
        ANALYSIS_KEEP(analysis, g_new0(struct lost_bytes, replay->catalog.images->len), g_free)};
    struct row_set *by_line = ANALYSIS_KEEP(analysis, ROW_SET_NEW(struct line_sum), row_set_free);
    for (guint i = 0; i < analysis->losses->all->len; i++) {
        const struct loss *loss = LOSS_AT(analysis->losses, i);
        const struct heap_snapshot_record *head = &loss->snapshot->head;
        const struct ledger *ledger = loss_own_ledger(analysis, loss);
        struct lost_bytes *sum = ledger ? &sums.ledgers[ledger->id] : &sums.images[head->image];
        uint64_t bytes = loss->held->bytes;
        if (!loss_is_certain(loss)) {
            sum->uncertain += bytes;
            continue;
        }
        sum->certain += bytes;
        sum->estimated += head->lacks_blocks && loss->held->is_estimated ? bytes : 0;
        sum->unrecorded += loss->ledger || loss->held->ledger ? 0 : bytes;
        if (ledger)
            add_to_line(analysis, by_line, loss, ledger);
    }
    for (guint i = 0; by_line->rows->len && i < analysis->lines->all->len; i++) {
        const struct source_line *line = LINE_AT(analysis->lines, i);
        struct line_sum blank = {
            .key = {line->ledger->id, call_stacks_line(analysis->stacks, line->site)}};
        const struct line_sum *sum = row_set_find(by_line, &blank);
        lines[i] = sum ? sum->bytes : 0;
    }
    return sums;
}
