#include "debug/recorder_frames.h"

#include "base/embed.h"
#include "binary/eh_frame.h"
#include "recorder_memory.h"

/* More than a moved prologue or a wrapper's arguments take, unless it makes room for an array. */
#define MOST_SCANNED_WORDS 128
#define LONGEST_CALL 7

EMBED_FILE(recorder_file, "recorder.elf");

bool read_stack_word(void *objects, uint64_t address, uint64_t *value)
{
    return objects_read(objects, address, value, sizeof *value);
}

struct elf_file *recorder_file_open(void)
{
    return elf_file_from_memory(recorder_file_start, recorder_file_end - recorder_file_start,
                                "the recorder", NULL);
}

void recorder_frames_init(struct recorder_frames *frames, const struct objects *objects,
                          uint64_t gs_base)
{
    *frames = (struct recorder_frames){
        .objects = objects,
        .recorder = recorder_file_open(),
        .base = objects_recorder(objects),
    };
    struct recorder_thread thread;
    if (!objects_read(objects, gs_base, &thread, offsetof(struct recorder_thread, random)) ||
        (uint64_t)thread.self != gs_base)
        return;
    for (uint32_t i = 0; i < MIN(thread.capture.open_count, MAX_OPEN_CALLS); i++) {
        const struct frame_registers *caller = &thread.capture.open[i].caller;
        /* A call that an exception has left stays open until the thread's next. */
        uint64_t returns_to;
        if (!read_stack_word((void *)objects, caller->sp - 8, &returns_to) ||
            returns_to != caller->ip)
            continue;
        frames->wrapper_sp[frames->count] = thread.wrapper_sp[i];
        frames->callers[frames->count++] = *caller;
    }
}

void recorder_frames_clear(struct recorder_frames *frames)
{
    g_clear_pointer(&frames->recorder, elf_file_unref);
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

static bool follows_call(const struct objects *objects, uint64_t address)
{
    uint8_t before[LONGEST_CALL];
    if ((!objects_find(objects, address) && !objects_own_area(objects, address)) ||
        !objects_read(objects, address - sizeof before, before, sizeof before))
        return false;
    for (size_t size = 2; size <= sizeof before; size++) {
        const uint8_t *call = before + sizeof before - size;
        if (size == 5 ? call[0] == 0xe8 : call[0] == 0xff && (call[1] & 0x38) == 0x10)
            return true;
    }
    return false;
}

/* A hook's own few instructions have no rules, but keep little above the return address. */
static enum walk_end leave_hook(const struct recorder_frames *frames, struct frame_registers *frame)
{
    void *objects = (void *)frames->objects;
    for (uint64_t slot = frame->sp, word; slot < frame->sp + MOST_SCANNED_WORDS * sizeof word;
         slot += sizeof word) {
        if (!read_stack_word(objects, slot, &word))
            break;
        if (!follows_call(objects, word) && !wrapper_caller(frames, slot + sizeof word, false))
            continue;
        if (frame->bp == slot - sizeof word)
            read_stack_word(objects, frame->bp, &frame->bp);
        frame->ip = word;
        frame->sp = slot + sizeof word;
        return WALK_NOT_ENDED;
    }
    return WALK_BROKEN;
}

/* RULE_MISSING in the hooks, and in a recorder that another version of memtrace has left. */
static unwind_rule recorder_rule(const struct recorder_frames *frames, uint64_t address)
{
    return frames->recorder && frames->base
               ? cfi_rule_at(&eh_frame_of(frames->recorder)->source, address - frames->base)
               : RULE_MISSING;
}

bool recorder_frames_skip(const struct recorder_frames *frames, struct frame_registers *frame,
                          enum walk_end *end)
{
    uint64_t address = walk_rule_address(frame->ip);
    uint64_t area = objects_own_area(frames->objects, address);
    unwind_rule rule = area ? recorder_rule(frames, address) : RULE_MISSING;
    const struct frame_registers *caller = wrapper_caller(frames, frame->sp, area);
    if (rule != RULE_MISSING) {
        *end = walk_step(frame, rule, read_stack_word, (void *)frames->objects);
    } else if (caller) {
        *frame = *caller;
        *end = WALK_NOT_ENDED;
    } else if (area) {
        *end = leave_hook(frames, frame);
    }
    return area || caller;
}
