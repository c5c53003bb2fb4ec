/* A version, and then an interpreter's memory: its frames are walked, and their lines looked up. */
#include "process/python_code.h"
#include "tests/fuzz/fuzz.h"

typedef struct {
    struct input memory;
    struct python_walk python;
    struct event event;
} python_thread;
typedef struct python_codes python_context;
#define PYTHON_STEP static inline

#include "unwind/python_walk.h"

/* Where the seeds have things. The thread's keys lie at the start. */
#define SELF (-(uint64_t)FIRST_KEY_VALUE)
enum {
    FINALIZING = 8,
    STATE = 16,
    TYPE = 208,
    FRAME = 272,
    CODE = 384,
    TEXT = 560,
    LINES = 640,
    END = 696
};

CAPTURE_INLINE bool python_read(python_thread *thread, void *to, uint64_t address, uint32_t size)
{
    if (address > thread->memory.size || size > thread->memory.size - address)
        return false;
    memcpy(to, thread->memory.bytes + address, size);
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

CAPTURE_INLINE bool python_end_event(python_context *context, G_GNUC_UNUSED python_thread *thread,
                                     const struct event *event)
{
    g_assert_true(event->header.frame_count <= MAX_FRAMES);
    python_codes_add(context, event);
    return true;
}

static void run(struct input input)
{
    struct python_layout layout = PYTHON_LAYOUTS[input_byte(&input) % G_N_ELEMENTS(PYTHON_LAYOUTS)];
    python_thread thread = {input,
                            .python.runtime = {0, FINALIZING, .layout = layout,
                                               .interpreter_next = 8, .interpreter_threads = 16}};
    struct python_codes *codes = python_codes_new();
    python_take_stack(codes, &thread, MAX_PYTHON_FRAMES);
    g_assert_true(thread.python.count <= MAX_PYTHON_WORDS);
    for (uint32_t i = 0; i < MIN(thread.python.count, 8); i++) {
        struct source_location place;
        python_codes_locate(codes, layout.minor, thread.python.frames[i], &place);
        g_assert_true(g_utf8_validate(place.function, -1, NULL) &&
                      g_utf8_validate(place.file, -1, NULL));
        source_location_clear(&place);
    }
    python_codes_free(codes);
}

static void seed_version(uint8_t number)
{
    const struct python_layout *layout = &PYTHON_LAYOUTS[number];
    unsigned more = layout->longer_header;
    const uint64_t words[][2] = {
        {0, STATE},
        {STATE + layout->thread_id, SELF},
        /* A _PyCFrame is the word that holds the frame's address. */
        {STATE + layout->thread_frame,
         layout->minor == 11 || layout->minor == 12 ? TYPE - layout->cframe_frame : FRAME},
        {TYPE, FRAME},
        {TYPE + more + PYTHON_TYPE_SIZE, layout->code_size},
        {FRAME + layout->frame_code, CODE},
        {FRAME + layout->frame_instruction, layout->minor > 10 ? CODE + layout->code_size + 6 : 3},
        {CODE + more + PYTHON_OBJECT_TYPE, TYPE},
        {CODE + layout->code_name, TEXT},
        {CODE + layout->code_file, TEXT},
        {CODE + layout->code_lines, LINES},
        {TEXT + more + PYTHON_OBJECT_LENGTH, 4},
        {TEXT + more + PYTHON_STR_STATE, (STR_IS_COMPACT | STR_IS_ASCII | 1 << 2)
                                             << layout->str_state_shift},
        {TEXT + layout->ascii_data, 0x6e69616d},
        {LINES + more + PYTHON_OBJECT_LENGTH, 8},
        {LINES + more + PYTHON_BYTES_DATA,
         layout->minor > 10 ? 0x80f8d80141f002e8 : 0xff02800202020102},
    };
    uint8_t seed[1 + END] = {number};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        memcpy(seed + 1 + words[i][0], &words[i][1], sizeof(uint64_t));
    seed_add(seed, sizeof seed);
}

static void seed(G_GNUC_UNUSED char **files)
{
    for (size_t i = 0; i < G_N_ELEMENTS(PYTHON_LAYOUTS); i++)
        seed_version(i);
}

const struct fuzz_target python_target = {run, .seed = seed};
