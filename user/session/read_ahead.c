#include "session/read_ahead.h"

#include "session/fields.h"

#define BATCHES 4
#define BATCH_RECORDS 8192
#define BATCH_OTHERS 2048

struct read_ahead {
    struct session_reader *reader;
    GThread *thread; /* NULL if none could be made: the caller then reads for itself */
    GAsyncQueue *empty, *filled;
    struct record_batch batches[BATCHES], *in_use;
};

static void fill(struct record_batch *batch, struct session_reader *reader)
{
    g_ptr_array_set_size(batch->texts, 0);
    batch->count = 0;
    for (struct record *other = batch->others;
         batch->count < BATCH_RECORDS && other < batch->others + BATCH_OTHERS;) {
        size_t read = session_reader_read_packed(reader, batch->packed + batch->count,
                                                 BATCH_RECORDS - batch->count, other);
        if (!read)
            break;
        batch->count += read;
        if (batch->packed[batch->count - 1].kind == PACKED_OTHER)
            record_copy_texts(batch->texts, other++);
    }
    batch->progress = session_reader_progress(reader);
}

/* An empty batch comes last. */
static void *fill_all(void *state)
{
    struct read_ahead *ahead = state;
    for (bool has_more = true; has_more;) {
        struct record_batch *batch = g_async_queue_pop(ahead->empty);
        fill(batch, ahead->reader);
        has_more = batch->count;
        g_async_queue_push(ahead->filled, batch);
    }
    return NULL;
}

struct read_ahead *read_ahead_start(struct session_reader *reader)
{
    struct read_ahead *ahead = g_new(struct read_ahead, 1);
    *ahead =
        (struct read_ahead){reader, .empty = g_async_queue_new(), .filled = g_async_queue_new()};
    for (size_t i = 0; i < BATCHES; i++) {
        ahead->batches[i] = (struct record_batch){g_new(struct packed_record, BATCH_RECORDS),
                                                  .others = g_new(struct record, BATCH_OTHERS),
                                                  .texts = g_ptr_array_new_with_free_func(g_free)};
        g_async_queue_push(ahead->empty, &ahead->batches[i]);
    }
    ahead->thread = g_thread_try_new("read", fill_all, ahead, NULL);
    return ahead;
}

struct record_batch *read_ahead_next(struct read_ahead *ahead)
{
    if (ahead->thread) {
        if (ahead->in_use)
            g_async_queue_push(ahead->empty, ahead->in_use);
        ahead->in_use = g_async_queue_pop(ahead->filled);
    } else {
        ahead->in_use = ahead->batches;
        fill(ahead->in_use, ahead->reader);
    }
    if (ahead->in_use->count)
        return ahead->in_use;

    if (ahead->thread)
        g_thread_join(ahead->thread);
    for (size_t i = 0; i < BATCHES; i++) {
        g_free(ahead->batches[i].packed);
        g_free(ahead->batches[i].others);
        g_ptr_array_unref(ahead->batches[i].texts);
    }
    g_async_queue_unref(ahead->empty);
    g_async_queue_unref(ahead->filled);
    g_free(ahead);
    return NULL;
}
