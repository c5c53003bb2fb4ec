#include "collect/engine/ptrace/doorbell.h"

#include <limits.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "base/units.h"

/* For recorders that are not waited on, and for sandboxed ones, which cannot wake us. */
#define POLL_PERIOD NS_PER_MS
#define IDLE_PERIOD (200 * NS_PER_MS)

/* futex_waitv(), of Linux 5.16, for headers that are older. */
#define WAITV_CALL 449
#define WAITV_WORDS 128
#define WAITV_32_BITS 2

struct awaited_word {
    uint64_t value, address;
    uint32_t flags, reserved;
};

struct doorbell {
    struct recording *recording;
    GThread *thread;
    sem_t started;
    pid_t tid; /* 0 if it cannot own futexes */
    bool has_waitv;

    GMutex lock;    /* guards the rest */
    GQueue entries; /* the one that rang last comes first */
    struct robust_list_head robust_head;
    uint32_t changes; /* a futex */
    bool is_stopping;
};

void futex_wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

static struct doorbell_entry *entry_of(struct recorder_process *process)
{
    return (struct doorbell_entry *)((char *)process - DOORBELL_ENTRY_OFFSET);
}

static bool wants_supervisor(const struct recorder_process *process)
{
    bool wants = process->may_halt || process->control.has_unseen_child;
    for (int i = 0; i < CONTROL_REQUESTS; i++)
        wants |= __atomic_load_n(&process->control.requests[i].word, __ATOMIC_SEQ_CST) != 0;
    return wants;
}

static void answer_rings(struct doorbell *doorbell)
{
    for (GList *each = doorbell->entries.head, *next; each; each = next) {
        next = each->next;
        struct recorder_process *process = each->data;
        struct doorbell_entry *entry = entry_of(process);
        if (entry->needs_heartbeat)
            process->heartbeat++;
        uint32_t rung = __atomic_load_n(&process->doorbell, __ATOMIC_SEQ_CST);
        if (rung == entry->heard)
            continue;
        entry->heard = rung;
        g_queue_unlink(&doorbell->entries, each);
        g_queue_push_head_link(&doorbell->entries, each);
        bool alerts = wants_supervisor(process);
        if (alerts)
            recording_alert(doorbell->recording);
        if (!alerts || process->may_halt)
            recording_wake(doorbell->recording);
    }
}

/* Lists as many words as the kernel can wait on. Returns how long the others may go unread. */
static uint64_t choose_words(const struct doorbell *doorbell, struct awaited_word *words,
                             unsigned *count)
{
    bool polls = !doorbell->has_waitv;
    *count = 0;
    for (const GList *each = doorbell->entries.head; each; each = each->next) {
        struct recorder_process *process = each->data;
        polls |= process->is_sandboxed || *count == WAITV_WORDS - 1;
        if (*count < WAITV_WORDS - 1)
            words[(*count)++] = (struct awaited_word){
                entry_of(process)->heard, (uintptr_t)&process->doorbell, WAITV_32_BITS, 0};
    }
    words[(*count)++] =
        (struct awaited_word){doorbell->changes, (uintptr_t)&doorbell->changes, WAITV_32_BITS, 0};
    return polls ? POLL_PERIOD : IDLE_PERIOD;
}

/* A word may be unmapped meanwhile, which only ends the wait. */
static void await_words(struct doorbell *doorbell, const struct awaited_word *words, unsigned count,
                        uint64_t period)
{
    if (!doorbell->has_waitv) {
        syscall(SYS_futex, words->address, FUTEX_WAIT, words->value,
                &(struct timespec){0, (long)period});
        return;
    }
    uint64_t end = monotonic_ns() + period;
    struct timespec deadline = {(time_t)(end / NS_PER_SECOND), (long)(end % NS_PER_SECOND)};
    if (syscall(WAITV_CALL, words, count, 0, &deadline, CLOCK_MONOTONIC) < 0 &&
        (errno == ENOSYS || errno == EPERM))
        doorbell->has_waitv = false;
}

static void *listen_for_recorders(void *context)
{
    struct doorbell *doorbell = context;
    if (syscall(SYS_set_robust_list, &doorbell->robust_head, sizeof doorbell->robust_head) == 0)
        doorbell->tid = gettid();
    sem_post(&doorbell->started);
    for (bool is_stopping = false; !is_stopping;) {
        struct awaited_word words[WAITV_WORDS];
        unsigned count;
        g_mutex_lock(&doorbell->lock);
        answer_rings(doorbell);
        uint64_t period = choose_words(doorbell, words, &count);
        is_stopping = doorbell->is_stopping;
        g_mutex_unlock(&doorbell->lock);
        if (!is_stopping)
            await_words(doorbell, words, count, period);
    }
    return NULL;
}

struct doorbell *doorbell_start(struct recording *recording, GError **error)
{
    struct doorbell *doorbell = g_new(struct doorbell, 1);
    *doorbell = (struct doorbell){
        .recording = recording,
        .has_waitv = true,
        .robust_head.list.next = &doorbell->robust_head.list,
        .robust_head.futex_offset =
            DOORBELL_ENTRY_OFFSET + offsetof(struct recorder_process, owner),
    };
    g_mutex_init(&doorbell->lock);
    sem_init(&doorbell->started, false, 0);
    doorbell->thread = g_thread_try_new("doorbell", listen_for_recorders, doorbell, NULL);
    while (doorbell->thread && sem_wait(&doorbell->started) != 0)
        continue;
    if (doorbell->tid)
        return doorbell;
    error_set(error, 0, "%s",
              doorbell->thread ? "robust futexes do not work here, so the recorder could not tell "
                                 "if memtrace died"
                               : "memtrace cannot start a thread; raise 'ulimit -u'");
    doorbell_stop(doorbell);
    return NULL;
}

static void tell_of_change(struct doorbell *doorbell)
{
    doorbell->changes++;
    futex_wake(&doorbell->changes);
}

void doorbell_stop(struct doorbell *doorbell)
{
    g_mutex_lock(&doorbell->lock);
    doorbell->is_stopping = true;
    tell_of_change(doorbell);
    g_mutex_unlock(&doorbell->lock);
    if (doorbell->thread)
        g_thread_join(doorbell->thread);
    sem_destroy(&doorbell->started);
    g_mutex_clear(&doorbell->lock);
    g_free(doorbell);
}

uint32_t doorbell_owner(const struct doorbell *doorbell)
{
    return doorbell->tid;
}

/* The kernel clears the first 2048 futexes of the list. Later ones go by the heartbeat. */
void doorbell_add(struct doorbell *doorbell, struct recorder_process *process, bool has_rings)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&doorbell->lock);
    struct doorbell_entry *entry = entry_of(process);
    struct robust_list *head = &doorbell->robust_head.list;
    *entry = (struct doorbell_entry){
        .robust.next = head->next, .link.data = process, .needs_heartbeat = !has_rings};
    __atomic_store_n(&head->next, &entry->robust, __ATOMIC_SEQ_CST);
    __atomic_store_n(&process->owner, doorbell->tid, __ATOMIC_SEQ_CST);
    g_queue_push_head_link(&doorbell->entries, &entry->link);
    tell_of_change(doorbell);
}

void doorbell_remove(struct doorbell *doorbell, struct recorder_process *process)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&doorbell->lock);
    struct doorbell_entry *entry = entry_of(process);
    __atomic_store_n(&process->owner, 0, __ATOMIC_SEQ_CST);
    struct robust_list *before = &doorbell->robust_head.list;
    while (before->next != &entry->robust)
        before = before->next;
    __atomic_store_n(&before->next, entry->robust.next, __ATOMIC_SEQ_CST);
    g_queue_unlink(&doorbell->entries, &entry->link);
}
