/* A walk that cannot read an object has all of its frames, or says that it is broken. */
#include <glib.h>
#include <string.h>

#include "abi/python_state.h"
#include "tests/unit/suite.h"

/* Each has a page of its own. */
enum object {
    NO_OBJECT,
    RUNTIME,
    DESCRIPTOR,
    STATE,
    C_FRAME,
    INNER_FRAME,
    OUTER_FRAME,
    CODE,
    CODE_TYPE,
    OBJECTS
};

#define OBJECT_BYTES UINT64_C(0x10000)
#define AT(object) ((object)*OBJECT_BYTES)
#define FINALIZING 8

typedef struct {
    struct python_walk python;
    struct event event;
    enum object absent;
    uint8_t memory[AT(OBJECTS)];
} python_thread;
typedef void python_context;
#define PYTHON_STEP static inline

#include "unwind/python_walk.h"

#define SELF (AT(DESCRIPTOR) - FIRST_KEY_VALUE)

CAPTURE_INLINE bool python_read(python_thread *thread, void *to, uint64_t address, uint32_t size)
{
    uint64_t object = address / OBJECT_BYTES;
    if (object == NO_OBJECT || object == thread->absent || address + size > AT(OBJECTS))
        return false;
    memcpy(to, thread->memory + address, size);
    return true;
}

CAPTURE_INLINE uint64_t python_shared_word(python_thread *thread, uint64_t address)
{
    return python_word(thread, address);
}

CAPTURE_INLINE uint64_t python_self(void)
{
    return SELF;
}

CAPTURE_INLINE struct event *python_begin_event(python_thread *thread)
{
    return &thread->event;
}

CAPTURE_INLINE bool python_end_event(G_GNUC_UNUSED python_context *context,
                                     G_GNUC_UNUSED python_thread *thread,
                                     G_GNUC_UNUSED const struct event *event)
{
    return true;
}

static void put(python_thread *thread, uint64_t address, uint64_t word)
{
    memcpy(thread->memory + address, &word, sizeof word);
}

/* Of Python 3.11, with two frames. Its first key holds a number, and its second the state. */
static python_thread *new_thread(enum object absent)
{
    const struct python_layout *layout = python_layout_of(11, false);
    python_thread *thread = g_new0(python_thread, 1);
    thread->absent = absent;
    thread->python.runtime =
        (struct python_runtime){AT(RUNTIME), AT(RUNTIME) + FINALIZING, .layout = *layout};
    put(thread, AT(RUNTIME), 1);
    put(thread, AT(DESCRIPTOR), 16);
    put(thread, AT(DESCRIPTOR) + KEY_VALUE_STRIDE, AT(STATE));
    put(thread, AT(STATE) + layout->thread_id, SELF);
    put(thread, AT(STATE) + layout->thread_frame, AT(C_FRAME));
    put(thread, AT(C_FRAME) + layout->cframe_frame, AT(INNER_FRAME));
    put(thread, AT(INNER_FRAME) + layout->frame_previous, AT(OUTER_FRAME));
    put(thread, AT(INNER_FRAME) + layout->frame_code, AT(CODE));
    put(thread, AT(OUTER_FRAME) + layout->frame_code, AT(CODE));
    put(thread, AT(CODE) + PYTHON_OBJECT_TYPE, AT(CODE_TYPE));
    put(thread, AT(CODE_TYPE) + PYTHON_TYPE_SIZE, layout->code_size);
    return thread;
}

START_TEST(missed_frames_are_told)
{
    g_autofree python_thread *thread = new_thread(_i);
    const struct python_walk *walk = &thread->python;
    python_take_stack(NULL, thread, MAX_PYTHON_FRAMES);
    ck_assert_uint_eq(walk->count, _i == NO_OBJECT || _i == RUNTIME || _i == OUTER_FRAME ? 2 : 1);
    uint64_t last = python_frame_code(walk->frames[walk->count - 1]);
    if (_i == NO_OBJECT || _i == RUNTIME)
        ck_assert_uint_ge(last, PYTHON_FIRST_CODE);
    else
        ck_assert_uint_eq(last, WALK_BROKEN);
}
END_TEST

START_TEST(a_thread_without_a_state_is_not_broken)
{
    g_autofree python_thread *thread = new_thread(_i);
    put(thread, AT(DESCRIPTOR) + KEY_VALUE_STRIDE, 0);
    python_take_stack(NULL, thread, MAX_PYTHON_FRAMES);
    ck_assert_uint_eq(thread->python.count, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, missed_frames_are_told, NO_OBJECT, OBJECTS);
    tcase_add_loop_test(tests, a_thread_without_a_state_is_not_broken, NO_OBJECT, RUNTIME + 1);
}
