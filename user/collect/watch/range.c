#include "collect/watch/range.h"

#include <errno.h>
#include <inttypes.h>

#include "base/numbers.h"
#include "process/hardware.h"
#include "process/hardware_step.h"

/* No instruction stores more: a vector of SVE, or a cache line of zeros. */
#define MAX_STORE_BYTES 256

struct piece {
    uint64_t address, value;
    unsigned bytes;
    bool seems_changed; /* at the last look, with no hit since */
    bool is_stale;      /* the next change is that of a write which was reported without values */
};

struct watched_thread {
    pid_t tid;
    int signal;
    struct hardware_point *points[HARDWARE_POINTS];
    /* A store that it was stopped before, and the breakpoint that stops it afterwards. */
    struct hardware_point *after;
    struct piece *awaited; /* or NULL */
    uint64_t awaited_ip;
    bool is_stuck; /* it cannot be stopped, and its store fails for as long as it is watched */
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
    g_clear_pointer(&thread->after, hardware_close);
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
    piece->seems_changed = piece->is_stale = false;
}

/* `registers` are given if the thread has not run on from the store. */
static void report(struct watched_range *range, pid_t tid, struct piece *piece, uint64_t ip,
                   bool with_values, const struct thread_registers *registers)
{
    struct native_stack stack;
    struct seen_write write = {
        tid, piece->address, piece->bytes, .stack = &stack, .ip = ip, .is_stopped_at = registers};
    stack.end = WALK_BROKEN;
    stack.count = 1;
    stack.frames[0] = ip;
    if (with_values)
        take_value(range, piece, &write);
    if (registers)
        stack_walk(range->tracee, NULL, registers, MAX(range->listener.stack_depth, 1), &stack);
    /* As a return address is, it is named by the instruction before it. */
    if (registers && stack.frames[0] == (registers->ip | FRAME_IS_EXACT))
        stack.frames[0] = ip;
    range->listener.seen(range->listener.context, &write);
}

static bool is_writing(const struct watched_range *range, const struct watched_thread *thread,
                       unsigned piece)
{
    bool found = thread->awaited || hardware_has_hit(thread->points[piece]);
    for (unsigned i = 0; HARDWARE_STEP_BYTES && i < range->piece_count; i++)
        found |= hardware_has_hit(thread->points[i]);
    return found;
}

/* Whether it differs from its last known value, and no thread's hit will account for that. */
static bool has_changed_unseen(struct watched_range *range, unsigned index, uint64_t *value)
{
    struct piece *piece = &range->pieces[index];
    if (!read_piece(range, piece, value) || *value == piece->value)
        return false;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, range->threads);
    for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);)
        if (is_writing(range, thread, index))
            return false;
    if (!piece->is_stale)
        return true;
    piece->value = *value;
    piece->is_stale = false;
    return false;
}

/* A store is in memory a moment before its hit is known, so a change must be seen twice. */
static void find_changes(struct watched_range *range, bool is_once_enough)
{
    for (unsigned i = 0; i < range->piece_count; i++) {
        struct piece *piece = &range->pieces[i];
        uint64_t value;
        bool has_changed = has_changed_unseen(range, i, &value);
        bool is_certain = has_changed && (piece->seems_changed || is_once_enough);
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

/* The thread is before the store, or between it and the end of the kernel's step. */
static void await_store(struct watched_range *range, struct watched_thread *thread,
                        struct piece *piece, uint64_t ip, const struct thread_registers *registers)
{
    /* If there is one still, a signal handler has come before its store, which will hit again. */
    thread->awaited = NULL;
    if (registers->ip != ip)
        find_changes(range, true);
    if (hardware_break_after(range->tracee, thread->tid, ip, &thread->after)) {
        hardware_set_signal(thread->after, thread->signal);
        thread->awaited = piece;
        thread->awaited_ip = ip;
        return;
    }
    if (thread->after)
        hardware_disable(thread->after);
    thread->is_stuck |= hardware_repeats_store(range->tracee, ip);
    piece->is_stale = registers->ip != ip;
    report(range, thread->tid, piece, ip, !piece->is_stale, registers);
}

/* Of hits that the thread has run on from, only the place is known, and the value after the last.
 */
static bool take_hits(struct watched_range *range, struct watched_thread *thread,
                      const struct thread_registers *registers)
{
    bool has_written = false;
    for (unsigned i = 0; i < range->piece_count; i++) {
        struct piece *piece = &range->pieces[i];
        bool is_last = false;
        for (uint64_t ip; !is_last && hardware_take_hit(thread->points[i], &ip);) {
            is_last = !hardware_has_hit(thread->points[i]);
            bool is_there = is_last && registers && ip - registers->ip <= HARDWARE_STEP_BYTES;
            if (is_there && HARDWARE_STEP_BYTES) {
                await_store(range, thread, piece, ip, registers);
                has_written |= !thread->awaited;
            } else if (!is_last || !registers || !hardware_is_before_step(registers)) {
                thread->is_stuck |= !is_there && hardware_repeats_store(range->tracee, ip);
                report(range, thread->tid, piece, ip, is_last, is_there ? registers : NULL);
                has_written = true;
            }
        }
    }
    return has_written;
}

static bool finish_store(struct watched_range *range, struct watched_thread *thread,
                         const struct thread_registers *registers, struct finished_store *store)
{
    uint64_t ip;
    if (!thread->awaited || !hardware_take_hit(thread->after, &ip))
        return false;
    hardware_disable(thread->after);
    /* There are more if it blocked the signal, and ran on. */
    while (hardware_take_hit(thread->after, &(uint64_t){0})) {
    }
    *store = (struct finished_store){thread->awaited->address, thread->awaited_ip};
    hardware_end_store(thread->tid);
    report(range, thread->tid, g_steal_pointer(&thread->awaited), thread->awaited_ip, true,
           registers && registers->ip == ip ? registers : NULL);
    return true;
}

bool watched_range_serve(struct watched_range *range, pid_t tid, struct finished_store *store)
{
    struct watched_thread *thread = g_hash_table_lookup(range->threads, GINT_TO_POINTER(tid));
    struct thread_registers registers;
    if (!thread || THREAD_GET_ALL(tid, &registers) != 0)
        return false;
    bool has_finished = finish_store(range, thread, &registers, store);
    return take_hits(range, thread, &registers) || has_finished;
}

bool watched_range_share(struct watched_range *range, pid_t tid, const struct finished_store *store)
{
    bool has_written = false;
    for (unsigned i = 0; i < range->piece_count; i++) {
        struct thread_registers registers;
        if (magnitude(range->pieces[i].address - store->address) >= MAX_STORE_BYTES ||
            !has_changed_unseen(range, i, &(uint64_t){0}) || THREAD_GET_ALL(tid, &registers) != 0)
            continue;
        report(range, tid, &range->pieces[i], store->ip, true, &registers);
        has_written = true;
    }
    return has_written;
}

static void retire_thread(struct watched_range *range, struct watched_thread *thread)
{
    /* A store that it is still stopped before comes after the watch. */
    struct thread_registers registers;
    bool is_stopped = HARDWARE_STEP_BYTES && THREAD_GET_ALL(thread->tid, &registers) == 0;
    finish_store(range, thread, is_stopped ? &registers : NULL, &(struct finished_store){0});
    bool is_overdue = thread->awaited && hardware_repeats_store(range->tracee, thread->awaited_ip);
    take_hits(range, thread, is_stopped ? &registers : NULL);
    if (is_stopped)
        hardware_end_store(thread->tid);
    range->lost += is_overdue || thread->is_stuck;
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
        if (thread->is_stuck)
            watched_range_remove_thread(range, thread->tid);
    }
    find_changes(range, is_last);
}

void watched_range_look(struct watched_range *range)
{
    look(range, false);
}

void watched_range_settle(struct watched_range *range)
{
    look(range, true);
}
