#include "analyzers/device/overhead.h"

#include "session/layers.h"

void overheads_add_finding(struct analysis *analysis, const char *label, overhead_measure *measure,
                           void *state)
{
    const struct replay *replay = analysis->replay;
    const struct ledger *largest = NULL;
    uint64_t held = 0, at_peak = 0, at_end = 0;
    for (guint id = 1; id < replay->ledgers->len; id++) {
        struct overhead each;
        if (!measure(state, replay, replay_ledger(replay, id), &each) || !each.is_known)
            continue;
        if (holdings_excess(each.at_peak) > at_peak ||
            (!at_peak && holdings_excess(each.at_end) > at_end)) {
            largest = replay_ledger(replay, id);
            held = each.at_peak.held;
            at_peak = holdings_excess(each.at_peak);
            at_end = holdings_excess(each.at_end);
        }
    }
    if (!largest)
        return;
    struct finding finding = {FINDING_OTHER, TOPIC_OVERHEADS, .bytes = at_peak};
    findings_add(analysis->findings, finding, "%s: %s of %s at the %s %s peak, %s at the end.",
                 label, SIZE_TEXT(at_peak), SIZE_TEXT(held), layer_name(largest->layer),
                 largest->device, SIZE_TEXT(at_end));
}
