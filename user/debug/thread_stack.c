#include "debug/thread_stack.h"

#include <sys/ptrace.h>
#include <sys/user.h>

#include "binary/eh_frame.h"
#include "binary/x86_stubs.h"
#include "collect/recording/python_code.h"
#include "collect/recording/python_merge.h"
#include "debug/recorder_frames.h"

#define MOST_STEPS (8 * MAX_FRAMES)

typedef struct {
    const struct objects *objects;
    struct python_walk python;
    struct event event;
} python_thread;
typedef struct python_codes python_context;
#define PYTHON_STEP static inline

#include "unwind/python_walk.h"

static uint64_t walked_fs_base;

CAPTURE_INLINE bool python_read(python_thread *thread, void *to, uint64_t address, uint32_t size)
{
    return objects_read(thread->objects, address, to, size);
}

CAPTURE_INLINE uint64_t python_self(void)
{
    return walked_fs_base;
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

static unwind_rule rule_in(const struct object *object, uint64_t address)
{
    g_autoptr(GArray) stubs = unwind_stubs_find(object->file);
    for (guint i = 0; i < stubs->len; i++) {
        const struct unwind_stub *stub = &g_array_index(stubs, struct unwind_stub, i);
        if (address - object->bias >= stub->start && address - object->bias < stub->end)
            return stub->rule;
    }
    return cfi_rule_at(&eh_frame_of(object->file)->source, address - object->bias);
}

/* A placed debug file has no rules, but the mapped file beneath it has. */
static unwind_rule find_rule(const struct objects *objects, uint64_t address)
{
    const GArray *list = objects_list(objects);
    unwind_rule rule = RULE_MISSING;
    for (guint i = list->len; rule == RULE_MISSING && i-- > 0;) {
        const struct object *object = &g_array_index(list, struct object, i);
        if (address >= object->start && address < object->end)
            rule = rule_in(object, address);
    }
    return rule;
}

static enum walk_end walk_native(const struct objects *objects,
                                 const struct user_regs_struct *registers, uint32_t depth,
                                 struct event *stack)
{
    struct frame_registers frame = {registers->rip | FRAME_IS_EXACT, registers->rsp,
                                    registers->rbp};
    struct recorder_frames own;
    recorder_frames_init(&own, objects, registers->gs_base);
    enum walk_end end = WALK_NOT_ENDED;
    for (unsigned steps = 0; !end; steps++) {
        if (stack->header.frame_count == depth || steps == MOST_STEPS) {
            end = WALK_TOO_DEEP;
        } else if (!recorder_frames_skip(&own, &frame, &end)) {
            stack->words[stack->header.frame_count++] = frame.ip;
            end = walk_step(&frame, find_rule(objects, walk_rule_address(frame.ip)),
                            read_stack_word, (void *)objects);
        }
    }
    recorder_frames_clear(&own);
    return end;
}

static const struct object *find_python(const struct objects *objects)
{
    const GArray *list = objects_list(objects);
    for (guint i = 0; i < list->len; i++)
        if (g_array_index(list, struct object, i).python)
            return &g_array_index(list, struct object, i);
    return NULL;
}

static enum walk_end walk_with_python(const struct objects *objects, const struct object *python,
                                      const struct user_regs_struct *registers, GArray *frames)
{
    struct python_codes *codes = python_codes_new();
    g_autofree python_thread *thread = g_new0(python_thread, 1);
    struct python_walk *walk = &thread->python;
    thread->objects = objects;
    walk->runtime = python->python->runtime;
    walk->runtime.interpreters += python->bias;
    walk->runtime.finalizing += python->bias;
    walked_fs_base = registers->fs_base;
    python_take_stack(codes, thread, MAX_PYTHON_FRAMES);

    struct event stack = {0};
    stack.header.flags =
        walk_native(objects, registers, python_leaves_depth(walk->count, MAX_FRAMES), &stack)
        << EVENT_WALK_SHIFT;
    for (uint32_t i = 0; i < walk->count; i++)
        stack.words[stack.header.frame_count++] = walk->frames[i];

    struct module module = {.python = (struct cpython *)python->python};
    struct code_range range = {python->start, python->end, python->bias, .module = &module};
    struct merged_stack merged;
    python_merge(&range, &(struct stack_memo){0}, &stack, &merged);
    for (uint32_t i = 0; i < merged.count; i++) {
        struct python_place place = {0};
        bool is_shown =
            !(merged.frames[i] & FRAME_IS_PYTHON) ||
            python_codes_locate(codes, walk->runtime.layout.minor, merged.frames[i], &place);
        struct thread_frame frame = {merged.frames[i], place.function, place.file, place.line};
        g_array_append_val(frames, frame);
        g_array_set_size(frames, frames->len - !is_shown);
    }
    python_codes_free(codes);
    return merged.end;
}

static void clear_frame(void *pointer)
{
    struct thread_frame *frame = pointer;
    g_free(frame->function);
    g_free(frame->file);
}

GArray *thread_stack_take(const struct objects *objects, pid_t tid, enum walk_end *end,
                          GError **error)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, 0, &registers) != 0) {
        error_set_errno(error, "cannot read the registers of thread %d", tid);
        return NULL;
    }
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct thread_frame));
    g_array_set_clear_func(frames, clear_frame);
    const struct object *python = find_python(objects);
    if (python) {
        *end = walk_with_python(objects, python, &registers, frames);
        return frames;
    }
    struct event stack = {0};
    *end = walk_native(objects, &registers, MAX_FRAMES, &stack);
    for (uint32_t i = 0; i < stack.header.frame_count; i++)
        g_array_append_vals(frames, &(struct thread_frame){.ip = stack.words[i]}, 1);
    return frames;
}

unsigned thread_stack_count_own(const struct objects *objects, pid_t tid)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, 0, &registers) != 0)
        return 0;
    struct frame_registers frame = {registers.rip | FRAME_IS_EXACT, registers.rsp, registers.rbp};
    struct recorder_frames own;
    recorder_frames_init(&own, objects, registers.gs_base);
    unsigned count = 0;
    enum walk_end end = WALK_NOT_ENDED;
    while (!end && count < MAX_FRAMES && recorder_frames_skip(&own, &frame, &end))
        count++;
    recorder_frames_clear(&own);
    return count;
}
