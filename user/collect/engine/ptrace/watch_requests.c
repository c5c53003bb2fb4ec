#include "collect/engine/watch_requests.h"

#include <string.h>

#include "collect/engine/ptrace/recorder_instance.h"

void watch_requests_serve(const struct tracee *tracee, watch_request_server *serve, void *context)
{
    GHashTableIter slots;
    g_hash_table_iter_init(&slots, tracee->recorder_instance->slots);
    for (void *slot; g_hash_table_iter_next(&slots, NULL, &slot);) {
        struct recorder_thread *thread = ((struct thread_slot *)slot)->thread;
        if (!__atomic_load_n(&thread->request.kind, __ATOMIC_ACQUIRE))
            continue;
        struct watch_request request = thread->request;
        __atomic_signal_fence(__ATOMIC_SEQ_CST); /* so that the copy is what gets checked */
        uint64_t frames[MAX_FRAMES];
        request.frame_count = MIN(request.frame_count, MAX_FRAMES);
        memcpy(frames, thread->request_frames, request.frame_count * sizeof *frames);
        serve(&request, frames, context);
        __atomic_store_n(&thread->request.kind, REQUEST_NONE, __ATOMIC_RELEASE);
    }
}

void watch_requests_want_allocations(const struct tracee *tracee)
{
    struct recorder_process *process = recorder_process_of(tracee);
    if (process->watches_allocations)
        memset(process->watch_interest.cleared, 0, sizeof process->watch_interest.cleared);
    process->watches_allocations = process->has_watches = true;
}

void watch_requests_clear_frame(const struct tracee *tracee, uint64_t ip)
{
    uint64_t *cleared = recorder_process_of(tracee)->watch_interest.cleared;
    uint32_t probe = 0;
    while (probe < CLEARED_PROBES - 1 && cleared[cleared_slot(ip, probe)] &&
           cleared[cleared_slot(ip, probe)] != ip)
        probe++;
    __atomic_store_n(&cleared[cleared_slot(ip, probe)], ip, __ATOMIC_RELEASE);
}

void watch_requests_count_block(const struct tracee *tracee, uint64_t block, int change)
{
    struct recorder_process *process = recorder_process_of(tracee);
    __atomic_fetch_add(&process->watch_interest.blocks[watched_cell(block)], change,
                       __ATOMIC_SEQ_CST);
    filter_change(process, block, change);
    process->has_watches = true;
}
