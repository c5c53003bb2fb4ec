/*
 * Walks the calling thread's CPython frames, for BPF, the recorder and the debugger. Freestanding.
 *
 * A thread's own frames, and their code, stand still while it is in a probed call, whether or not
 * it has the GIL. Only finalisation frees them from outside, and then nothing is walked.
 *
 * BPF cannot read a page that is being migrated, or is swapped out. A walk that misses frames for
 * that reason ends as WALK_BROKEN, even if it has none.
 *
 * The including file defines the functions declared below, and
 *   python_thread   a type with a `struct python_walk python`
 *   python_context  a type that is only passed on
 *   PYTHON_STEP     what goes before a function that BPF must verify by itself
 */
#pragma once

#include "abi/capture_state.h"
#include "abi/python_state.h"
#include "common/hash.h"

/* glibc keeps the values of the first thread-specific keys in the thread's descriptor. */
#define FIRST_KEY_VALUE (THREAD_HEADER_BYTES + 0x58)
#define KEY_VALUE_STRIDE 16
#define KEYS_IN_DESCRIPTOR 32

#define MAX_INTERPRETERS 256
#define MAX_THREAD_STATES 1024 /* of one interpreter */
#define MAX_FRAMES_TO_ENTRY 1024

#define STR_WIDTH(state) ((state) >> 2 & 7)
#define STR_IS_COMPACT 0x20
#define STR_IS_ASCII 0x40
#define REFERENCE_TAGS UINT64_C(3)

/* All or nothing, of memory that may not be there; at most a page. */
CAPTURE_INLINE bool python_read(python_thread *thread, void *to, uint64_t address, uint32_t size);
/* A word that another thread may free at this very moment; 0 if it is not there. */
CAPTURE_INLINE uint64_t python_shared_word(python_thread *thread, uint64_t address);
/* The thread pointer. Not asked for while Python is known not to have started. */
CAPTURE_INLINE uint64_t python_self(void);
CAPTURE_INLINE struct event *python_begin_event(python_thread *thread);
CAPTURE_INLINE bool python_end_event(python_context *context, python_thread *thread,
                                     const struct event *event);

/* A host that remembers code defines PYTHON_REMEMBERS_CODE, and these two. */
#ifdef PYTHON_REMEMBERS_CODE
/* The walk's code has the walk's id, and has been described. */
CAPTURE_INLINE void python_remember_code(python_thread *thread);
/* Does what python_take_frame() would, for as many frames as it can. */
CAPTURE_INLINE void python_take_known_frames(python_thread *thread);
#else
#define python_remember_code(thread) (void)0
#define python_take_known_frames(thread) (void)0
#endif

/* pthread_self() */
CAPTURE_INLINE uint64_t python_own_id(python_thread *thread)
{
    return python_self() - thread->python.runtime.descriptor_distance;
}

CAPTURE_INLINE uint64_t python_number(python_thread *thread, uint64_t address, uint32_t size)
{
    uint64_t value = 0;
    python_read(thread, &value, address, size);
    return value;
}

CAPTURE_INLINE uint64_t python_word(python_thread *thread, uint64_t address)
{
    return python_number(thread, address, 8);
}

/* A word without which frames would be missed. */
CAPTURE_INLINE uint64_t python_link(python_thread *thread, uint64_t address)
{
    uint64_t value = 0;
    if (!python_read(thread, &value, address, 8))
        thread->python.misses_frames = true;
    return value;
}

/* Finds the bytes of one part of the walk's code. */
PYTHON_STEP int python_locate(python_thread *thread, uint32_t part)
{
    if (!thread)
        return 0;
    struct python_walk *walk = &thread->python;
    const struct python_layout *layout = &walk->runtime.layout;
    uint64_t object =
        python_word(thread, walk->code + (part == PYTHON_NAME   ? layout->code_name
                                          : part == PYTHON_FILE ? layout->code_file
                                                                : layout->code_lines));
    uint64_t fields = object + layout->longer_header;
    walk->data = fields + PYTHON_BYTES_DATA;
    walk->width = 1;
    if (part != PYTHON_LINES) {
        uint64_t state =
            python_number(thread, fields + PYTHON_STR_STATE, 2) >> (layout->str_state_shift & 7);
        walk->data = object + (state & STR_IS_ASCII ? layout->ascii_data : layout->wide_data);
        walk->width = state & STR_IS_COMPACT ? STR_WIDTH(state) : 0;
    }
    walk->size = python_word(thread, fields + PYTHON_OBJECT_LENGTH) * walk->width;
    return 0;
}

/* Adds a part's place, size and last bytes to the id. */
PYTHON_STEP int python_digest(python_thread *thread, uint32_t part)
{
    if (!thread)
        return 0;
    struct python_walk *walk = &thread->python;
    python_locate(thread, part);
    uint64_t sum = hash_more(walk->size, walk->data), size = walk->size;
    if (size > sizeof walk->digested)
        size = sizeof walk->digested;
    /* Whole words are quicker to read. The data is aligned, so they end in the same page. */
    uint64_t spare = -size & 7, padded = size + spare;
    PIN(padded);
    if (padded && padded <= sizeof walk->digested &&
        python_read(thread, walk->digested, walk->data + walk->size - size, padded)) {
        walk->digested[(padded / 8 - 1) % PYTHON_DIGESTED_WORDS] <<= 8 * spare;
        /* No product waits for the one before it. */
        for (uint64_t i = 0; i < padded / 8; i++)
            sum = (sum << 23 | sum >> 41) + hash_more(0, walk->digested[i]);
    }
    walk->id = hash_more(walk->id, sum);
    return 0;
}

/* New code often gets the very addresses of dead code, so they alone do not tell the two apart. */
CAPTURE_INLINE void python_identify(python_thread *thread)
{
    struct python_walk *walk = &thread->python;
    const struct python_layout *layout = &walk->runtime.layout;
    uint64_t serial =
        layout->code_version ? python_number(thread, walk->code + layout->code_version, 4) : 0;
    walk->id = hash_more(walk->salt | (uint64_t)walk->runtime.generation << 32, walk->code);
    if (!serial) {
        serial = python_number(thread, walk->code + layout->code_first_line, 4);
        for (uint32_t part = 0; part < PYTHON_PARTS; part++)
            python_digest(thread, part);
    }
    walk->id = hash_more(walk->id, serial) >> (64 - PYTHON_CODE_BITS);
    if (walk->id < PYTHON_FIRST_CODE)
        walk->id = PYTHON_FIRST_CODE;
}

/* False if it was lost. What cannot be read is sent as empty. */
PYTHON_STEP int python_send_piece(python_context *context, python_thread *thread, uint32_t part,
                                  uint64_t offset)
{
    struct event *event = thread ? python_begin_event(thread) : 0;
    if (!event)
        return false;
    struct python_walk *walk = &thread->python;
    uint64_t size = walk->size - offset;
    PIN(size);
    if (size > MAX_COPY_BYTES)
        size = MAX_COPY_BYTES;
    if (!python_read(thread, &event->words[PYTHON_VALUES], walk->data + offset, size))
        size = walk->size = 0;
    event->header = (struct event_header){.time = walk->time,
                                          .row = PYTHON_CODE_ROW,
                                          .frame_count = (size + 7) / 8,
                                          .value_count = PYTHON_VALUES};
    event->words[PYTHON_VALUE_CODE] = walk->id;
    event->words[PYTHON_VALUE_FIRST_LINE] =
        python_number(thread, walk->code + walk->runtime.layout.code_first_line, 4);
    event->words[PYTHON_VALUE_PART] = part;
    event->words[PYTHON_VALUE_WIDTH] = walk->width;
    event->words[PYTHON_VALUE_OFFSET] = offset;
    event->words[PYTHON_VALUE_SIZE] = size;
    return python_end_event(context, thread, event);
}

PYTHON_STEP int python_send_part(python_context *context, python_thread *thread, uint32_t part)
{
    if (!thread)
        return false;
    python_locate(thread, part);
    for (uint64_t offset = 0;
         offset < (uint64_t)PYTHON_MAX_PIECES * MAX_COPY_BYTES && offset < thread->python.size;
         offset += MAX_COPY_BYTES)
        if (!python_send_piece(context, thread, part, offset))
            return false;
    return true;
}

/* Gives the walk's code its id, and describes it unless that was done lately. False if no code. */
PYTHON_STEP int python_meet_code(python_context *context, python_thread *thread)
{
    if (!thread)
        return false;
    struct python_walk *walk = &thread->python;
    python_identify(thread);
    uint32_t *set = walk->described[walk->id % PYTHON_DESCRIBED_SETS];
    uint32_t tag = walk->id / PYTHON_DESCRIBED_SETS;
    if (set[0] == tag || set[1] == tag) {
        python_remember_code(thread);
        return true;
    }

    const struct python_layout *layout = &walk->runtime.layout;
    uint64_t type = python_word(thread, walk->code + layout->longer_header + PYTHON_OBJECT_TYPE);
    if (python_word(thread, type + layout->longer_header + PYTHON_TYPE_SIZE) != layout->code_size)
        return false;
    for (uint32_t part = 0; part < PYTHON_PARTS; part++)
        if (!python_send_part(context, thread, part))
            return true;
    set[1] = set[0];
    set[0] = tag;
    return true;
}

/* Where the instructions that the walk's frame runs begin, from 3.11. */
CAPTURE_INLINE uint64_t python_bytecode(python_thread *thread)
{
    const struct python_walk *walk = &thread->python;
    const struct python_layout *layout = &walk->runtime.layout;
    uint64_t copy =
        layout->frame_copy ? python_number(thread, walk->frame + layout->frame_copy, 4) : 0;
    if (!copy)
        return walk->code + layout->code_size;
    uint64_t copies = python_word(thread, walk->code + layout->code_copies);
    return python_word(thread, copies + PYTHON_COPIES_DATA + 8 * copy);
}

/* The low bits of a frame's word, from its `frame_instruction`. `bytecode` matters from 3.11. */
CAPTURE_INLINE uint64_t python_place(const struct python_layout *layout, int64_t at,
                                     uint64_t bytecode)
{
    int64_t index = layout->minor > 10    ? (at - (int64_t)bytecode) >> 1
                    : layout->minor == 10 ? (int32_t)at
                                          : (int32_t)at >> 1;
    return (uint64_t)index + 1 < PYTHON_INSTRUCTIONS ? (uint64_t)index + 1
                                                     : PYTHON_INSTRUCTIONS - 1;
}

CAPTURE_INLINE uint64_t python_instruction(python_thread *thread)
{
    const struct python_walk *walk = &thread->python;
    const struct python_layout *layout = &walk->runtime.layout;
    int64_t at = (int64_t)python_word(thread, walk->frame + layout->frame_instruction);
    return python_place(layout, at, python_bytecode(thread));
}

CAPTURE_INLINE uint64_t *python_slot(struct python_walk *walk, uint64_t index)
{
    PIN(index);
    if (index >= MAX_PYTHON_WORDS)
        return 0;
    PIN(index);
    return &walk->frames[index];
}

CAPTURE_INLINE bool python_is_entry(python_thread *thread, uint64_t frame)
{
    const struct python_layout *layout = &thread->python.runtime.layout;
    return python_number(thread, frame + layout->frame_entry, 1) >= layout->least_entry;
}

/* Sets `found` to the innermost entry frame of a state, if the state is this thread's. */
PYTHON_STEP int python_find_entry(python_thread *thread, uint64_t state)
{
    if (!thread)
        return false;
    struct python_walk *walk = &thread->python;
    const struct python_layout *layout = &walk->runtime.layout;
    if (python_word(thread, state + layout->thread_id) != python_own_id(thread))
        return false;
    walk->found = python_word(thread, state + layout->thread_frame);
    for (int i = 0; i < MAX_FRAMES_TO_ENTRY && walk->found; i++) {
        if (python_is_entry(thread, walk->found))
            return true;
        walk->found = python_word(thread, walk->found + layout->frame_previous);
    }
    return false;
}

/* Adds the `listed` state to the callers if it is one, and moves on. False at the list's end. */
PYTHON_STEP int python_take_listed(python_thread *thread)
{
    if (!thread || !thread->python.listed)
        return false;
    struct python_walk *walk = &thread->python;
    const struct python_layout *layout = &walk->runtime.layout;
    uint64_t state = walk->listed;
    walk->listed = python_shared_word(thread, state + PYTHON_NEXT_THREAD);
    if (state != walk->state &&
        python_shared_word(thread, state + layout->thread_id) == python_own_id(thread) &&
        python_shared_word(thread, state + layout->thread_frame)) {
        for (int i = PYTHON_MAX_CALLERS - 1; i > 0; i--)
            walk->callers[i] = walk->callers[i - 1];
        walk->callers[0] = state;
    }
    return true;
}

PYTHON_STEP int python_search_interpreter(python_thread *thread, uint64_t interpreter)
{
    if (!thread)
        return 0;
    struct python_walk *walk = &thread->python;
    walk->listed = python_shared_word(thread, interpreter + walk->runtime.interpreter_threads);
    for (int i = 0; i < MAX_THREAD_STATES; i++)
        if (!python_take_listed(thread))
            break;
    return 0;
}

/* The search is slow, so it is repeated only when the thread has entered an interpreter anew. */
PYTHON_STEP int python_find_callers(python_thread *thread)
{
    if (!thread)
        return 0;
    struct python_walk *walk = &thread->python;
    uint64_t key = hash_more(hash_more(walk->salt, walk->state), walk->entry);
    for (int i = 0; key == walk->callers_key && i < PYTHON_MAX_CALLERS; i++)
        if (walk->callers[i] && !python_find_entry(thread, walk->callers[i]))
            walk->callers_key = 0;
    if (key == walk->callers_key)
        return 0;
    walk->callers_key = key;
    __builtin_memset(walk->callers, 0, sizeof walk->callers);
    uint64_t interpreter = python_word(thread, walk->runtime.interpreters);
    for (int i = 0; i < MAX_INTERPRETERS && interpreter; i++) {
        python_search_interpreter(thread, interpreter);
        interpreter = python_shared_word(thread, interpreter + walk->runtime.interpreter_next);
    }
    return 0;
}

/*
 * A thread has a state in each interpreter that it has entered, and nothing links them. But entry
 * frames lie on its native stack, so the state that called has the next higher one.
 */
PYTHON_STEP int python_move_to_caller(python_thread *thread)
{
    if (!thread)
        return false;
    struct python_walk *walk = &thread->python;
    uint64_t list = walk->runtime.interpreters, nearest = UINT64_MAX;
    if (walk->frame || walk->misses_frames || !walk->state || !walk->runtime.interpreter_threads ||
        python_word(thread, list) == python_word(thread, list + PYTHON_MAIN_INTERPRETER))
        return false;
    if (!walk->has_callers)
        python_find_callers(thread);
    walk->has_callers = true;
    for (int i = 0; i < PYTHON_MAX_CALLERS; i++) {
        if (walk->callers[i] && python_find_entry(thread, walk->callers[i]) &&
            walk->found > walk->entry && walk->found < nearest) {
            nearest = walk->found;
            walk->frame = python_word(thread, walk->callers[i] + walk->runtime.layout.thread_frame);
        }
    }
    return walk->frame != 0;
}

/* Adds a word for the walk's frame, and moves to its caller. False at the end. */
PYTHON_STEP int python_take_frame(python_context *context, python_thread *thread)
{
    if (!thread || !thread->python.frame)
        return false;
    struct python_walk *walk = &thread->python;
    const struct python_layout *layout = &walk->runtime.layout;
    bool is_entry = python_is_entry(thread, walk->frame);
    if (is_entry)
        walk->entry = walk->frame;
    uint64_t word = FRAME_IS_PYTHON | (is_entry ? PYTHON_ENTRY : 0);
    enum walk_end end = WALK_NOT_ENDED;
    walk->code = python_word(thread, walk->frame + layout->frame_code) & ~REFERENCE_TAGS;
    bool is_last_word = walk->count == MAX_PYTHON_WORDS - 1;
    if (is_entry && layout->minor >= 12 && !is_last_word) {
        /* There it is a frame of its own that runs nothing, so it mostly needs no word. */
        const uint64_t *last = python_slot(walk, (uint64_t)walk->count - 1);
        if (last && !(*last & PYTHON_ENTRY)) {
            word |= *last;
            walk->count--;
        }
    } else if (is_last_word || !walk->depth_left--) {
        end = WALK_TOO_DEEP;
    } else if (python_meet_code(context, thread)) {
        word |= walk->id << PYTHON_INSTRUCTION_BITS | python_instruction(thread);
    } else {
        end = WALK_BROKEN;
    }
    uint64_t *slot = python_slot(walk, walk->count);
    if (!slot)
        return false;
    *slot = word | (uint64_t)end << PYTHON_INSTRUCTION_BITS;
    walk->count++;
    if (end)
        return false;
    walk->frame = python_link(thread, walk->frame + layout->frame_previous);
    return !walk->misses_frames;
}

/*
 * The thread's state is the value of one of its keys. Where _PyRuntime says which, varies with the
 * patch release; but a state names its thread.
 */
PYTHON_STEP int python_try_key(python_thread *thread, uint64_t self, uint64_t key)
{
    if (!thread)
        return false;
    const struct python_layout *layout = &thread->python.runtime.layout;
    uint64_t state = python_link(thread, self + FIRST_KEY_VALUE + key * KEY_VALUE_STRIDE);
    uint64_t owner = 0;
    /* Other libraries' keys may hold numbers. */
    if (state && !python_read(thread, &owner, state + layout->thread_id, 8))
        thread->python.misses_frames |= state % 8 == 0 && is_user_address(state);
    if (!state || owner != self)
        return false;
    thread->python.misses_frames = false;
    uint64_t frame = python_link(thread, state + layout->thread_frame);
    bool has_cframe = layout->minor == 11 || layout->minor == 12;
    thread->python.frame =
        has_cframe && frame ? python_link(thread, frame + layout->cframe_frame) : frame;
    thread->python.state = state;
    return true;
}

/* Fills the walk's `frames` and `count`, given its `runtime`, `time` and `salt`. */
PYTHON_STEP int python_take_stack(python_context *context, python_thread *thread, uint32_t depth)
{
    if (!thread)
        return 0;
    struct python_walk *walk = &thread->python;
    walk->count = walk->has_callers = walk->misses_frames = walk->frame = walk->state =
        walk->entry = 0;
    walk->depth_left = depth;
    /* If this cannot be read, only a state shows that Python has started. */
    uint64_t interpreters = 0;
    bool has_started = python_read(thread, &interpreters, walk->runtime.interpreters, 8);
    if ((has_started && !interpreters) || python_word(thread, walk->runtime.finalizing))
        return 0;
    uint64_t self = python_own_id(thread);
    for (uint64_t key = 0; key < KEYS_IN_DESCRIPTOR; key++)
        if (python_try_key(thread, self, key))
            break;
    walk->misses_frames &= has_started || walk->state;
    for (int i = 0; i < 2 * MAX_PYTHON_WORDS; i++) {
        python_take_known_frames(thread);
        /* With no branch between the two: Linux 6.1 refuses a loop that is entered midway. */
        int goes_on = python_take_frame(context, thread);
        if (!(goes_on | python_move_to_caller(thread)))
            break;
    }
    uint64_t *slot = python_slot(walk, walk->count);
    if (slot && walk->misses_frames) {
        *slot = FRAME_IS_PYTHON | (uint64_t)WALK_BROKEN << PYTHON_INSTRUCTION_BITS;
        walk->count++;
    }
    return 0;
}
