#include "collect/pipeline/merge.h"

#define BATCH_EVENTS 2048

struct merge {
    GPtrArray *sources;
    GPtrArray *heap;      /* those that have an event, the earliest first */
    uint64_t lost_events; /* of sources that have ended */
    uint64_t applied;
};

static void free_source(void *pointer)
{
    struct event_source *source = pointer;
    source->free(source);
}

struct merge *merge_new(void)
{
    struct merge *merge = g_new(struct merge, 1);
    *merge = (struct merge){.sources = g_ptr_array_new_with_free_func(free_source),
                            .heap = g_ptr_array_new()};
    return merge;
}

void merge_free(struct merge *merge)
{
    g_ptr_array_unref(merge->sources);
    g_ptr_array_unref(merge->heap);
    g_free(merge);
}

void merge_add(struct merge *merge, struct event_source *source)
{
    g_ptr_array_add(merge->sources, source);
}

static uint64_t time_at(const GPtrArray *heap, guint index)
{
    return index < heap->len ? ((struct event_source *)heap->pdata[index])->current.time
                             : UINT64_MAX;
}

static void sift_down(GPtrArray *heap, guint index)
{
    for (;;) {
        guint child = 2 * index + 1;
        child += time_at(heap, child + 1) < time_at(heap, child);
        if (time_at(heap, child) >= time_at(heap, index))
            return;
        void *parent = heap->pdata[index];
        heap->pdata[index] = heap->pdata[child];
        heap->pdata[child] = parent;
        index = child;
    }
}

void merge_refill(struct merge *merge, uint64_t horizon, bool *busy)
{
    g_ptr_array_set_size(merge->heap, 0);
    for (guint i = merge->sources->len; i-- > 0;) {
        struct event_source *source = merge->sources->pdata[i];
        bool open = source->refill(source, horizon);
        bool has_event = source->current.event || source->advance(source);
        *busy |= source->is_busy;
        if (has_event) {
            g_ptr_array_add(merge->heap, source);
        } else if (!open) {
            merge->lost_events += source->lost_events;
            g_ptr_array_remove_index_fast(merge->sources, i);
        }
    }
    for (guint i = merge->heap->len / 2; i-- > 0;)
        sift_down(merge->heap, i);
}

static inline void advance_earliest(GPtrArray *heap)
{
    struct event_source *source = heap->pdata[0];
    if (!source->advance(source))
        g_ptr_array_remove_index_fast(heap, 0);
    if (heap->len > 1)
        sift_down(heap, 0);
}

bool merge_apply(struct merge *merge, uint64_t limit, uint64_t start, struct record_sink *sink,
                 struct interpreter *interpreter)
{
    GPtrArray *heap = merge->heap;
    while (heap->len && time_at(heap, 0) <= limit) {
        struct event_source *source = heap->pdata[0];
        /* An event whose thread was preempted before sending it comes late. */
        if (source->current.time > start + sink->time)
            sink->time = source->current.time - start;
        interpreter_apply(interpreter, source);
        advance_earliest(heap);
        if (++merge->applied % BATCH_EVENTS == 0)
            return true;
    }
    return false;
}

void merge_discard(struct merge *merge, uint64_t limit)
{
    while (merge->heap->len && time_at(merge->heap, 0) <= limit)
        advance_earliest(merge->heap);
}

uint64_t merge_take_losses(struct merge *merge)
{
    uint64_t lost = merge->lost_events;
    merge->lost_events = 0;
    for (guint i = 0; i < merge->sources->len; i++) {
        struct event_source *source = merge->sources->pdata[i];
        lost += source->lost_events;
        source->lost_events = 0;
    }
    return lost;
}

void merge_keep_stacks(const struct merge *merge, const struct id_table *stacks)
{
    for (guint i = 0; i < merge->sources->len; i++) {
        const struct stack_memo *memo = &((struct event_source *)merge->sources->pdata[i])->memo;
        for (uint32_t depth = 0; depth <= memo->depth; depth++)
            id_table_keep(stacks, memo->stacks[depth]);
        for (unsigned slot = 0; slot < STACK_SLOTS; slot++)
            id_table_keep(stacks, memo->slots[slot]);
    }
}
