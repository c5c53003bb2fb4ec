/* Where CPython keeps what a stack walk needs, in 64-bit builds. Freestanding. */
#pragma once

#include <stdint.h>

#define OLDEST_PYTHON 9 /* minor versions of Python 3 */
#define NEWEST_PYTHON 14

/* Alike in all of them, but for the layout's `longer_header`. */
#define PYTHON_OBJECT_TYPE 8
#define PYTHON_OBJECT_LENGTH 16 /* of str and bytes */
#define PYTHON_TYPE_SIZE 32
#define PYTHON_BYTES_DATA 32
#define PYTHON_STR_STATE 32
/* Alike in all that use them. */
#define PYTHON_COPIES_DATA 8
#define PYTHON_NEXT_THREAD 8
#define PYTHON_MAIN_INTERPRETER 8 /* after the head of their list */
/* From 3.13, _PyRuntime begins with a table of its own offsets, which patch releases change. */
#define PYTHON_TABLE_FREE_THREADED 16
#define PYTHON_TABLE_FINALIZING 32
#define PYTHON_TABLE_INTERPRETERS 40
#define PYTHON_TABLE_NEXT_INTERPRETER 64
#define PYTHON_TABLE_THREADS 72

struct python_layout {
    uint8_t minor;
    uint8_t runtime_finalizing, runtime_interpreters; /* up to 3.12 */
    uint8_t thread_id, thread_frame;
    uint8_t cframe_frame; /* in 3.11 and 3.12, where `thread_frame` leads to a _PyCFrame */
    uint8_t frame_previous, frame_code, frame_instruction;
    /* From 3.11: a byte that is at least `least_entry` where C code called the interpreter. */
    uint8_t frame_entry, least_entry;
    uint8_t code_name, code_file, code_lines, code_first_line;
    uint8_t code_version; /* from 3.12: a serial number */
    uint8_t code_size;    /* from 3.11 the instructions follow */
    uint8_t ascii_data, wide_data;
    /* The rest are 0 in builds with the GIL. */
    uint8_t longer_header; /* of an object, in bytes */
    uint8_t str_state_shift;
    /* From 3.14 each thread may run its own copy of the instructions: their array, and an index. */
    uint8_t code_copies, frame_copy;
};

/* tests/programs/python/layout.c compares a row with that version's headers. */
static const struct python_layout PYTHON_LAYOUTS[] = {
    {9, 16, 32, 176, 24, 0, 24, 32, 104, 0, 0, 112, 104, 120, 40, 0, 176, 48, 72, 0, 0, 0, 0},
    {10, 16, 32, 176, 24, 0, 24, 32, 96, 0, 0, 112, 104, 120, 40, 0, 176, 48, 72, 0, 0, 0, 0},
    {11, 24, 40, 152, 56, 8, 48, 32, 56, 68, 1, 128, 112, 136, 72, 0, 184, 48, 72, 0, 0, 0, 0},
    {12, 24, 40, 136, 56, 0, 8, 0, 56, 70, 3, 128, 112, 136, 68, 92, 192, 40, 56, 0, 0, 0, 0},
    {13, 0, 0, 152, 72, 0, 8, 0, 56, 70, 3, 128, 112, 136, 68, 92, 200, 40, 56, 0, 0, 0, 0},
    {14, 0, 0, 152, 72, 0, 8, 0, 56, 74, 3, 128, 112, 136, 68, 92, 208, 40, 56, 0, 0, 0, 0},
    {13, 0, 0, 152, 72, 0, 8, 0, 56, 70, 3, 144, 128, 152, 84, 108, 216, 56, 72, 16, 0, 0, 0},
    {14, 0, 0, 152, 72, 0, 8, 0, 56, 78, 3, 144, 128, 152, 84, 108, 232, 56, 72, 16, 6, 224, 72},
};

/* NULL for a build that has no row. */
static inline const struct python_layout *python_layout_of(unsigned minor, int is_free_threaded)
{
    for (unsigned i = 0; i < sizeof PYTHON_LAYOUTS / sizeof *PYTHON_LAYOUTS; i++)
        if (PYTHON_LAYOUTS[i].minor == minor &&
            !PYTHON_LAYOUTS[i].longer_header == !is_free_threaded)
            return &PYTHON_LAYOUTS[i];
    return 0;
}

/* The interpreter of one process. */
struct python_runtime {
    uint64_t interpreters; /* the address of their list; 0 if the process has no Python */
    uint64_t finalizing;   /* the address of a word that is not 0 from then on */
    uint64_t shutdown;     /* the same, if the image is to end then; or 0 */
    struct python_layout layout;
    uint16_t interpreter_next, interpreter_threads; /* offsets, from 3.13; or 0 */
    uint16_t descriptor_distance; /* of what pthread_self() returns, below the thread pointer */
    uint32_t generation; /* when it changes, so do all ids of code, which is then described again */
};
