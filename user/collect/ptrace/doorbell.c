#include "collect/ptrace/doorbell.h"

#include <limits.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "base/units.h"

/* A sandboxed recorder cannot ring, and is looked in on. */
#define SANDBOX_PERIOD (2 * NS_PER_MS)
#define USUAL_PERIOD (200 * NS_PER_MS)

struct doorbell {
    struct recorder_process *process;
    struct recording *recording;
    GThread *thread;
    sem_t started;
    int is_stopping;
    /* In our own memory: a pthread mutex would keep these pointers where the process can write. */
    struct robust_list_head robust_head;
    struct robust_list robust_entry;
};

void futex_wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

static void take_ownership(struct doorbell *doorbell)
{
    doorbell->robust_entry.next = &doorbell->robust_head.list;
    doorbell->robust_head = (struct robust_list_head){
        .list.next = &doorbell->robust_entry,
        .futex_offset = (char *)&doorbell->process->owner - (char *)&doorbell->robust_entry,
    };
    syscall(SYS_set_robust_list, &doorbell->robust_head, sizeof doorbell->robust_head);
    __atomic_store_n(&doorbell->process->owner, gettid(), __ATOMIC_SEQ_CST);
    sem_post(&doorbell->started);
}

static void *listen_for_recorder(void *context)
{
    struct doorbell *doorbell = context;
    struct recorder_process *process = doorbell->process;
    take_ownership(doorbell);
    for (uint32_t heard = 0; !g_atomic_int_get(&doorbell->is_stopping);) {
        struct timespec period = {0, process->is_sandboxed ? SANDBOX_PERIOD : USUAL_PERIOD};
        syscall(SYS_futex, &process->doorbell, FUTEX_WAIT, heard, &period);
        uint32_t rung = __atomic_load_n(&process->doorbell, __ATOMIC_SEQ_CST);
        if (rung == heard)
            continue;
        heard = rung;
        if (__atomic_load_n(&process->asked, __ATOMIC_SEQ_CST) != process->answered)
            recording_raise_notice(doorbell->recording, ACTION_LOADER);
        else
            recording_wake(doorbell->recording);
        if (process->may_halt)
            recording_alert(doorbell->recording);
    }
    __atomic_store_n(&process->owner, 0, __ATOMIC_SEQ_CST);
    return NULL;
}

struct doorbell *doorbell_start(struct recorder_process *process, struct recording *recording)
{
    struct doorbell *doorbell = g_new(struct doorbell, 1);
    *doorbell = (struct doorbell){.process = process, .recording = recording};
    sem_init(&doorbell->started, false, 0);
    doorbell->thread = g_thread_new("doorbell", listen_for_recorder, doorbell);
    while (sem_wait(&doorbell->started) != 0)
        continue;
    return doorbell;
}

void doorbell_stop(struct doorbell *doorbell)
{
    g_atomic_int_set(&doorbell->is_stopping, true);
    __atomic_fetch_add(&doorbell->process->doorbell, 1, __ATOMIC_SEQ_CST);
    futex_wake(&doorbell->process->doorbell);
    g_thread_join(doorbell->thread);
    sem_destroy(&doorbell->started);
    g_free(doorbell);
}
