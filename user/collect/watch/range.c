#include "collect/watch/range.h"

#include <errno.h>
#include <inttypes.h>

#include "process/hardware.h"

struct piece {
    uint64_t address, value;
    unsigned bytes;
    bool seems_changed; /* at the last look, with no hit since */
};

struct watched_thread {
    pid_t tid;
    int signal;
    struct hardware_point *points[HARDWARE_POINTS];
};

struct watched_range {
    const struct tracee *tracee;
    struct write_listener listener;
    unsigned piece_count;
    struct piece pieces[HARDWARE_POINTS];
    GHashTable *threads; /* by tid */
    uint64_t lost;
};

static bool read_piece(const struct watched_range *range, const struct piece *piece,
                       uint64_t *value)
{
    *value = 0;
    return tracee_read(range->tracee, piece->address, value, piece->bytes);
}

static bool cut_into_pieces(struct watched_range *range, uint64_t address, uint64_t size)
{
    while (size && range->piece_count < HARDWARE_POINTS) {
        unsigned bytes = HARDWARE_WIDEST;
        while (bytes > size || address % bytes)
            bytes /= 2;
        range->pieces[range->piece_count++] = (struct piece){.address = address, .bytes = bytes};
        address += bytes;
        size -= bytes;
    }
    return !size;
}

bool watched_range_fits(uint64_t address, uint64_t size)
{
    return cut_into_pieces(&(struct watched_range){0}, address, size);
}

static bool arm(struct watched_range *range, uint64_t address, uint64_t size, GError **error)
{
    if (!cut_into_pieces(range, address, size)) {
        error_set(error, E2BIG,
                  "the processor watches at most %d aligned pieces of up to %d bytes, and these "
                  "%" PRIu64 " bytes take more",
                  HARDWARE_POINTS, HARDWARE_WIDEST, size);
        return false;
    }
    for (struct piece *piece = range->pieces; piece < range->pieces + range->piece_count; piece++)
        if (!read_piece(range, piece, &piece->value)) {
            error_set(error, EFAULT, "the process has no memory at 0x%" PRIx64, piece->address);
            return false;
        }
    g_autoptr(GArray) threads = procfs_threads(range->tracee->pid);
    for (guint i = 0; i < threads->len; i++)
        if (!watched_range_add_thread(range, g_array_index(threads, pid_t, i), error))
            return false;
    return true;
}

struct watched_range *watched_range_open(const struct tracee *tracee, uint64_t address,
                                         uint64_t size, struct write_listener listener,
                                         GError **error)
{
    struct watched_range *range = g_new(struct watched_range, 1);
    *range = (struct watched_range){
        .tracee = tracee, .listener = listener, .threads = g_hash_table_new(NULL, NULL)};
    if (arm(range, address, size, error))
        return range;
    watched_range_close(range);
    return NULL;
}

static void choose_signal(const struct watched_range *range, struct watched_thread *thread)
{
    int signal = hardware_choose_signal(thread->tid);
    for (unsigned i = 0; i < range->piece_count && signal != thread->signal; i++)
        hardware_set_signal(thread->points[i], signal);
    thread->signal = signal;
}

static void free_thread(struct watched_thread *thread)
{
    for (unsigned i = 0; i < HARDWARE_POINTS; i++)
        g_clear_pointer(&thread->points[i], hardware_close);
    g_free(thread);
}

bool watched_range_add_thread(struct watched_range *range, pid_t tid, GError **error)
{
    if (g_hash_table_contains(range->threads, GINT_TO_POINTER(tid)))
        return true;
    struct watched_thread *thread = g_new(struct watched_thread, 1);
    *thread = (struct watched_thread){.tid = tid, .signal = -1};
    for (unsigned i = 0; i < range->piece_count; i++) {
        const struct piece *piece = &range->pieces[i];
        g_autoptr(GError) refusal = NULL;
        if ((thread->points[i] =
                 hardware_open(tid, HARDWARE_WRITE, piece->address, piece->bytes, &refusal)))
            continue;
        free_thread(thread);
        bool is_gone = refusal->code == ESRCH;
        if (!is_gone)
            g_propagate_error(error, g_steal_pointer(&refusal));
        return is_gone;
    }
    choose_signal(range, thread);
    /* With its second thread, a process gains a signal that cannot be blocked. */
    struct watched_thread *first =
        g_hash_table_lookup(range->threads, GINT_TO_POINTER(range->tracee->pid));
    if (first && first->signal != thread->signal)
        choose_signal(range, first);
    g_hash_table_insert(range->threads, GINT_TO_POINTER(tid), thread);
    return true;
}

static void take_value(const struct watched_range *range, struct piece *piece,
                       struct seen_write *write)
{
    write->old_value = piece->value;
    write->has_values = read_piece(range, piece, &write->new_value);
    if (write->has_values)
        piece->value = write->new_value;
    piece->seems_changed = false;
}

/* Of hits that the thread has run on from, only the place is known, and the value after the last.
 */
static bool take_hits(struct watched_range *range, const struct watched_thread *thread,
                      const struct thread_registers *registers)
{
    struct native_stack stack;
    bool has_written = false;
    for (unsigned i = 0; i < range->piece_count; i++) {
        struct piece *piece = &range->pieces[i];
        bool is_last = false;
        for (uint64_t ip; !is_last && hardware_take_hit(thread->points[i], &ip);) {
            struct seen_write write = {thread->tid, piece->address, piece->bytes, .stack = &stack,
                                       .ip = ip};
            is_last = !hardware_has_hit(thread->points[i]);
            write.is_stopped_at = is_last && registers && registers->ip == ip;
            stack.end = WALK_BROKEN;
            stack.count = 1;
            stack.frames[0] = ip;
            if (is_last)
                take_value(range, piece, &write);
            if (registers && write.is_stopped_at)
                stack_walk(range->tracee, NULL, registers, MAX(range->listener.stack_depth, 1),
                           &stack);
            /* As a return address is, it is named by the instruction before it. */
            if (stack.frames[0] == (ip | FRAME_IS_EXACT))
                stack.frames[0] = ip;
            range->listener.seen(range->listener.context, &write);
            has_written = true;
        }
    }
    return has_written;
}

bool watched_range_serve(struct watched_range *range, pid_t tid)
{
    const struct watched_thread *thread = g_hash_table_lookup(range->threads, GINT_TO_POINTER(tid));
    struct thread_registers registers;
    return thread && THREAD_GET_ALL(tid, &registers) == 0 && take_hits(range, thread, &registers);
}

static void retire_thread(struct watched_range *range, struct watched_thread *thread)
{
    take_hits(range, thread, NULL);
    for (unsigned i = 0; i < range->piece_count; i++)
        range->lost += hardware_count_missed(thread->points[i]);
    free_thread(thread);
}

void watched_range_remove_thread(struct watched_range *range, pid_t tid)
{
    void *thread;
    if (g_hash_table_steal_extended(range->threads, GINT_TO_POINTER(tid), NULL, &thread))
        retire_thread(range, thread);
}

uint64_t watched_range_close(struct watched_range *range)
{
    g_autoptr(GList) threads = g_hash_table_get_values(range->threads);
    for (const GList *each = threads; each; each = each->next)
        retire_thread(range, each->data);
    uint64_t lost = range->lost;
    g_hash_table_unref(range->threads);
    g_free(range);
    return lost;
}

static bool has_hit(const GList *threads, unsigned piece)
{
    for (; threads; threads = threads->next)
        if (hardware_has_hit(((const struct watched_thread *)threads->data)->points[piece]))
            return true;
    return false;
}

/* A store is in memory a moment before its hit is known, so a change must be seen twice. */
static void find_changes(struct watched_range *range, const GList *threads, bool is_last_look)
{
    for (unsigned i = 0; i < range->piece_count; i++) {
        struct piece *piece = &range->pieces[i];
        uint64_t value;
        bool has_changed =
            read_piece(range, piece, &value) && value != piece->value && !has_hit(threads, i);
        bool is_certain = has_changed && (piece->seems_changed || is_last_look);
        piece->seems_changed = has_changed && !is_certain;
        if (!is_certain)
            continue;
        struct seen_write write = {.address = piece->address,
                                   .bytes = piece->bytes,
                                   .has_values = true,
                                   .old_value = piece->value,
                                   .new_value = value};
        piece->value = value;
        range->listener.seen(range->listener.context, &write);
    }
}

static void look(struct watched_range *range, bool is_last)
{
    g_autoptr(GList) threads = g_hash_table_get_values(range->threads);
    for (const GList *each = threads; each; each = each->next) {
        struct watched_thread *thread = each->data;
        bool was_silent = !thread->signal;
        if (!is_last && (was_silent || thread->signal == SIGURG))
            choose_signal(range, thread);
        if (was_silent || !thread->signal)
            take_hits(range, thread, NULL);
    }
    find_changes(range, threads, is_last);
}

void watched_range_look(struct watched_range *range)
{
    look(range, false);
}

void watched_range_settle(struct watched_range *range)
{
    look(range, true);
}
