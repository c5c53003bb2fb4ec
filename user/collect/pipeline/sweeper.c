#include "collect/pipeline/sweeper.h"

#include "base/units.h"

/* Well under a millisecond's work. */
#define BLOCKS_PER_TURN 8192
/* Cycles get about 1 part in this many of the thread's time. */
#define REST_FACTOR 20
/* Events and snapshots that were under way as a cycle began should be over by its end. */
#define SHORTEST_CYCLE (250 * NS_PER_MS)

void sweeper_take_turn(struct sweeper *sweeper, struct record_sink *sink,
                       struct interpreter *interpreter, const struct merge *merge)
{
    uint32_t segment = session_writer_segment(sink->writer);
    if (segment != sweeper->segment) {
        sweeper->segment = segment;
        sweeper->is_due = true;
        notes_forget(sink->notes);
    }
    if (!sweeper->is_marking && !(sweeper->is_due && monotonic_ns() >= sweeper->rest_until))
        return;

    uint64_t start = thread_cpu_time();
    if (!sweeper->is_marking) {
        interpreter_sweep(interpreter);
        record_sink_sweep_strings(sink);
        interpreter_keep_roots(interpreter);
        merge_keep_stacks(merge, &sink->stack_ids);
        sweeper->is_due = false;
        sweeper->rest_until = monotonic_ns() + SHORTEST_CYCLE;
    }
    sweeper->is_marking = interpreter_keep_heap_stacks(interpreter, BLOCKS_PER_TURN);
    sweeper->rest_until += (thread_cpu_time() - start) * REST_FACTOR;
}
