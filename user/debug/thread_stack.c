#include "debug/thread_stack.h"

#include <string.h>

#include "process/python_code.h"
#include "process/python_merge.h"

typedef struct {
    const struct objects *objects;
    struct python_walk python;
    struct event event;
} python_thread;
typedef struct python_codes python_context;
#define PYTHON_STEP static inline

#include "unwind/python_walk.h"

static uint64_t walked_thread_pointer;

CAPTURE_INLINE bool python_read(python_thread *thread, void *to, uint64_t address, uint32_t size)
{
    return objects_read(thread->objects, address, to, size);
}

CAPTURE_INLINE uint64_t python_shared_word(python_thread *thread, uint64_t address)
{
    return python_word(thread, address);
}

CAPTURE_INLINE uint64_t python_self(void)
{
    return walked_thread_pointer;
}

CAPTURE_INLINE struct event *python_begin_event(python_thread *thread)
{
    return &thread->event;
}

CAPTURE_INLINE bool python_end_event(python_context *context, G_GNUC_UNUSED python_thread *thread,
                                     const struct event *event)
{
    python_codes_add(context, event);
    return true;
}

static enum walk_end walk_with_python(const struct objects *objects,
                                      const struct code_range *python,
                                      const struct thread_registers *registers, GArray *frames)
{
    struct python_codes *codes = python_codes_new();
    g_autofree python_thread *thread = g_new0(python_thread, 1);
    struct python_walk *walk = &thread->python;
    thread->objects = objects;
    walk->runtime = python->module->python->runtime;
    walk->runtime.interpreters += python->bias;
    walk->runtime.finalizing += python->bias;
    walked_thread_pointer = registers->thread_pointer;
    python_take_stack(codes, thread, MAX_PYTHON_FRAMES);

    struct native_stack native;
    objects_walk(objects, registers, python_leaves_depth(walk->count, MAX_FRAMES), &native);
    struct event stack = {
        .header = {.frame_count = native.count, .flags = native.end << EVENT_WALK_SHIFT}};
    memcpy(stack.words, native.frames, native.count * sizeof *native.frames);
    for (uint32_t i = 0; i < walk->count; i++)
        stack.words[stack.header.frame_count++] = walk->frames[i];

    struct merged_stack merged;
    python_merge(python, &(struct stack_memo){0}, &stack, &merged);
    for (uint32_t i = 0; i < merged.count; i++) {
        struct thread_frame frame = {.ip = merged.frames[i]};
        bool is_shown =
            !(merged.frames[i] & FRAME_IS_PYTHON) ||
            python_codes_locate(codes, walk->runtime.layout.minor, merged.frames[i], &frame.python);
        g_array_append_val(frames, frame);
        g_array_set_size(frames, frames->len - !is_shown);
    }
    python_codes_free(codes);
    return merged.end;
}

GArray *thread_stack_take(const struct objects *objects, pid_t tid, enum walk_end *end,
                          GError **error)
{
    struct thread_registers registers;
    if (THREAD_GET_ALL(tid, &registers) != 0) {
        error_set_errno(error, "cannot read the registers of thread %d", tid);
        return NULL;
    }
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct thread_frame));
    g_array_set_clear_func(frames, source_location_clear);
    const struct code_range *python = objects_python(objects);
    if (python) {
        *end = walk_with_python(objects, python, &registers, frames);
        return frames;
    }
    struct native_stack stack;
    objects_walk(objects, &registers, MAX_FRAMES, &stack);
    *end = stack.end;
    for (uint32_t i = 0; i < stack.count; i++)
        g_array_append_vals(frames, &(struct thread_frame){.ip = stack.frames[i]}, 1);
    return frames;
}

unsigned thread_stack_count_own(const struct objects *objects, pid_t tid)
{
    struct thread_registers registers;
    if (THREAD_GET_ALL(tid, &registers) != 0)
        return 0;
    struct native_stack stack;
    return objects_walk(objects, &registers, 1, &stack);
}
