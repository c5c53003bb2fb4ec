#include "process/recorder_frames.h"

#include <string.h>

#include "abi/recorder_memory.h"
#include "abi/unwind_index.h"
#include "binary/eh_frame.h"
#include "code/decoder.h"
#include "process/code_areas.h"
#include "process/recorder_blob.h"
#include "thread/slot.h"
#include "unwind/walk.h"

/* More than a moved prologue or a wrapper's arguments take, unless it makes room for an array. */
#define MAX_SCANNED_WORDS 128
#define MAX_HOOK_RULE_BYTES (1 << 20)

bool read_stack_word(void *tracee, uint64_t address, uint64_t *value)
{
    return tracee_read(tracee, address, value, sizeof *value);
}

uint64_t recorder_find(const struct tracee *tracee)
{
    const GArray *areas = tracee->own_areas;
    struct blob blob = blob_get();
    g_autofree uint8_t *present = g_malloc(blob.size);
    for (guint i = 0; i < areas->len; i++) {
        uint64_t base = g_array_index(areas, struct code_area, i).start + RECORDER_ALIGNMENT;
        if (tracee_read(tracee, base, present, blob.size) &&
            !memcmp(present, blob.bytes, blob.size))
            return base;
    }
    return 0;
}

void recorder_frames_init(struct recorder_frames *frames, const struct tracee *tracee,
                          const struct thread_registers *registers)
{
    uint64_t thread_slot = slot_find(tracee->memory_fd, tracee->slot_table, registers);
    *frames = (struct recorder_frames){.tracee = tracee, .slot = thread_slot};
    struct recorder_thread thread;
    if (!tracee->own_areas ||
        !tracee_read(tracee, thread_slot, &thread, offsetof(struct recorder_thread, random)) ||
        (uint64_t)thread.self != thread_slot)
        return;
    for (uint32_t i = 0; i < MIN(thread.capture.open_count, MAX_OPEN_CALLS); i++) {
        const struct frame_registers *caller = &thread.capture.open[i].caller;
        /* A call that an exception has left stays open until the thread's next. */
        uint64_t returns_to;
        if (!read_stack_word((void *)tracee, caller->sp - HOOK_RETURN_SLOT, &returns_to) ||
            code_address(returns_to) != caller->ip)
            continue;
        frames->wrapper_sp[frames->count] = thread.wrapper_sp[i];
        frames->callers[frames->count++] = *caller;
    }
}

static bool is_own_code(const struct recorder_frames *frames, uint64_t address)
{
    return code_areas_hold(frames->tracee->own_areas, address);
}

/* A wrapper may return through the program's own code, so only its place on the stack shows it. */
static const struct frame_registers *wrapper_caller(const struct recorder_frames *frames,
                                                    uint64_t sp, bool is_in_hook)
{
    for (uint32_t i = frames->count; i-- > 0;)
        if (sp == frames->wrapper_sp[i] ||
            (is_in_hook && sp > frames->wrapper_sp[i] && sp < frames->callers[i].sp))
            return frames->callers[i].sp > sp ? &frames->callers[i] : NULL;
    return NULL;
}

static bool follows_call(const struct recorder_frames *frames, uint64_t address)
{
    uint8_t before[MAX_CALL_SIZE];
    return (code_range_at(frames->tracee->code, address) || is_own_code(frames, address)) &&
           tracee_read(frames->tracee, address - sizeof before, before, sizeof before) &&
           code_ends_in_call(before);
}

/* For a moved prologue, and the hooks of another version. They keep little on the stack. */
static enum walk_end scan_past_hook(const struct recorder_frames *frames,
                                    struct frame_registers *frame)
{
    void *tracee = (void *)frames->tracee;
    for (uint64_t slot = frame->sp, word; slot < frame->sp + MAX_SCANNED_WORDS * sizeof word;
         slot += sizeof word) {
        if (!read_stack_word(tracee, slot, &word))
            break;
        if (!follows_call(frames, word) && !wrapper_caller(frames, slot + sizeof word, false))
            continue;
        if (frame->bp == slot - sizeof word)
            read_stack_word(tracee, frame->bp, &frame->bp);
        frame->ip = word;
        frame->sp = slot + sizeof word;
        return WALK_NOT_ENDED;
    }
    return WALK_BROKEN;
}

/* RULE_MISSING in the hooks, and in a recorder that another version of memtrace has left. */
static unwind_rule recorder_rule(const struct recorder_frames *frames, uint64_t address)
{
    uint64_t base = recorder_find(frames->tracee);
    return base && blob_file() ? cfi_rule_at(&eh_frame_of(blob_file())->source, address - base)
                               : RULE_MISSING;
}

/* By the .eh_frame that follows the hooks, which has one entry. */
static unwind_rule hook_rule(const struct recorder_frames *frames, uint64_t address)
{
    const struct tracee *tracee = frames->tracee;
    uint64_t recorder = recorder_find(tracee);
    struct unwind_index index;
    if (!recorder || !tracee_read(tracee, recorder + blob_get().size, &index, sizeof index))
        return RULE_MISSING;
    for (const struct indexed_area *area = index.areas; area < index.areas + index.count; area++) {
        uint64_t size = area->end - area->eh_frame;
        if (address < area->start || address >= area->eh_frame || size > MAX_HOOK_RULE_BYTES)
            continue;
        g_autofree uint8_t *bytes = g_malloc(size);
        const struct cfi_source source = {.frames = bytes, size, area->eh_frame};
        struct cfi_fde fde;
        if (tracee_read(tracee, area->eh_frame, bytes, size) &&
            cfi_scan_fde(&source, &(uint64_t){0}, &fde))
            return cfi_fde_rule_at(&fde, address);
    }
    return RULE_MISSING;
}

static enum walk_end leave_hook(const struct recorder_frames *frames, struct frame_registers *frame)
{
    unwind_rule rule = hook_rule(frames, walk_rule_address(frame->ip));
    return rule_kind(rule) == RULE_SP || rule_kind(rule) == RULE_BP
               ? walk_step(frame, rule, read_stack_word, (void *)frames->tracee)
               : scan_past_hook(frames, frame);
}

bool recorder_frames_skip(const struct recorder_frames *frames, struct frame_registers *frame,
                          enum walk_end *end)
{
    uint64_t address = walk_rule_address(frame->ip);
    bool is_own = is_own_code(frames, address);
    unwind_rule rule = is_own ? recorder_rule(frames, address) : RULE_MISSING;
    const struct frame_registers *caller = wrapper_caller(frames, frame->sp, is_own);
    if (rule != RULE_MISSING) {
        *end = walk_step(frame, rule, read_stack_word, (void *)frames->tracee);
    } else if (caller) {
        *frame = *caller;
        *end = WALK_NOT_ENDED;
    } else if (is_own) {
        *end = leave_hook(frames, frame);
    }
    return is_own || caller;
}
