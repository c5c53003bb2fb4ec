#include "target/recorder/watch.h"

#include "abi/announcement.h"
#include "target/recorder/system.h"

static void ask(struct recorder_thread *thread, enum watch_request_kind kind, uint64_t address,
                uint64_t size)
{
    thread->request.address = address;
    thread->request.size = size;
    STORE(thread->request.kind, kind);
    system_ask_for_rescan(thread->process);
    STORE(thread->request.kind, REQUEST_NONE);
}

static bool is_cleared(const struct watch_interest *interest, uint64_t ip)
{
    for (uint32_t probe = 0; probe < CLEARED_PROBES; probe++)
        if (LOAD(interest->cleared[cleared_slot(ip, probe)]) == ip)
            return true;
    return false;
}

static void keep_uncleared_frames(struct recorder_thread *thread, const uint64_t *frames,
                                  uint32_t fresh, uint32_t kept)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < fresh + kept && count < MAX_FRAMES; i++) {
        uint64_t ip = i < fresh ? frames[i] : thread->known[i - fresh].registers.ip;
        if (!is_cleared(&thread->process->watch_interest, ip))
            thread->request_frames[count++] = ip;
    }
    thread->request.frame_count = count;
    thread->request_depth = thread->capture.open_count;
}

void watch_after_event(struct recorder_thread *thread, const struct event *event,
                       uint32_t python_frames)
{
    const struct event_header *header = &event->header;
    const uint64_t *values = event->words, *frames = values + header->value_count;
    uint32_t frame_count = header->frame_count - python_frames;
    struct recorder_process *process = thread->process;
    const struct probe_row *row = &process->rows[header->row % MAX_PROBE_ROWS];
    if (!row_is_block(row))
        return;
    bool is_return = header->flags & EVENT_RETURN;
    uint64_t old_address = values[VALUE_OLD_ADDRESS];
    if (!is_return && old_address &&
        LOAD(process->watch_interest.blocks[watched_cell(old_address)]))
        ask(thread, REQUEST_RELEASING, old_address, 0);

    /* A function that throws has its stack taken at entry, and may call another allocator. */
    bool is_nested =
        thread->request.frame_count && thread->capture.open_count > thread->request_depth;
    if (!LOAD(process->watches_allocations) || is_nested ||
        (header->flags & (EVENT_WANTED | EVENT_SAMPLED)) != EVENT_WANTED)
        return;
    if (frame_count || header->kept_frames)
        keep_uncleared_frames(thread, frames, frame_count, header->kept_frames);
    if (!is_return)
        return;
    if (thread->request.frame_count && !(header->flags & EVENT_FAILED) && values[VALUE_ADDRESS])
        ask(thread, REQUEST_ALLOCATED, values[VALUE_ADDRESS], values[VALUE_SIZE]);
    thread->request.frame_count = 0;
}

bool watch_take_announcement(struct recorder_thread *thread, const struct probe_row *row,
                             const uint64_t *arguments)
{
    /* Only an announcement_hook has an operand for what is announced. */
    uint32_t what = row->operands[0].source ? (uint32_t)arguments[0] : 0;
    if (what != ANNOUNCE_HOST_WATCH && what != ANNOUNCE_HOST_UNWATCH)
        return false;
    thread->request.name = arguments[2];
    /* A watchpoint stops its thread by a signal. */
    if (!LOAD(thread->process->control.is_attached))
        system_ask(thread->process, ASK_ATTACH, 0);
    ask(thread, what == ANNOUNCE_HOST_WATCH ? REQUEST_WATCH : REQUEST_UNWATCH, arguments[3],
        arguments[4]);
    return true;
}
