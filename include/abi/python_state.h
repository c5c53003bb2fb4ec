/* How Python frames travel in events, and what their walk keeps for each thread. Freestanding. */
#pragma once

#include "abi/event.h"
#include "abi/python_layout.h"

/*
 * A frame is one word: this flag, the id of its code, and 1 more than the index of its instruction.
 * They follow an event's native frames, from the innermost outward.
 */
#define FRAME_IS_PYTHON (UINT64_C(1) << 62)
/* The last of those that one native frame of the interpreter runs. */
#define PYTHON_ENTRY (UINT64_C(1) << 61)
#define PYTHON_INSTRUCTION_BITS 19
#define PYTHON_INSTRUCTIONS (UINT64_C(1) << PYTHON_INSTRUCTION_BITS)
#define PYTHON_CODE_BITS 42
#define MAX_PYTHON_WORDS (MAX_PYTHON_FRAMES + 8)

/* Ids that stand for no code. An enum walk_end may end the frames too. */
#define PYTHON_NO_CODE 0
#define PYTHON_FIRST_CODE 4

/* The depth that is left to native frames beside these words. */
static inline uint32_t python_leaves_depth(uint32_t words, uint32_t depth)
{
    return depth < MAX_FRAMES - words ? depth : MAX_FRAMES - words;
}

static inline uint64_t python_frame_code(uint64_t frame)
{
    return frame >> PYTHON_INSTRUCTION_BITS & ((UINT64_C(1) << PYTHON_CODE_BITS) - 1);
}

/*
 * Code may be gone when the collector gets to it, so a thread describes it before its first use, in
 * events of this row. Their values are as follows, and a piece of the code takes the frames' place.
 */
#define PYTHON_CODE_ROW UINT16_MAX

enum python_value {
    PYTHON_VALUE_CODE,
    PYTHON_VALUE_FIRST_LINE,
    PYTHON_VALUE_PART,
    PYTHON_VALUE_WIDTH, /* of a character */
    PYTHON_VALUE_OFFSET,
    PYTHON_VALUE_SIZE,
    PYTHON_VALUES,
};

enum python_part {
    PYTHON_NAME,
    PYTHON_FILE,
    PYTHON_LINES,
    PYTHON_PARTS,
};

#define PYTHON_MAX_PIECES 64 /* of a part; each has up to MAX_COPY_BYTES */
#define PYTHON_DESCRIBED_SETS 512
#define PYTHON_DIGESTED_WORDS 16
#define PYTHON_MAX_CALLERS 4 /* interpreters that wait for another in one thread */

struct python_walk {
    struct python_runtime runtime;
    uint64_t time;         /* for descriptions */
    uint64_t salt;         /* of ids */
    uint64_t frame;        /* the next to take */
    uint64_t state, entry; /* the thread's current state, and the last entry frame taken */
    /* Its states in other interpreters, and a hash of `state` and `entry` when these were found. */
    uint64_t callers[PYTHON_MAX_CALLERS], callers_key;
    uint64_t listed; /* the next state in the list that is searched for those */
    uint64_t found;  /* by python_find_entry() */
    uint64_t code, id;
    uint64_t data, size, width; /* of one part of that code */
    uint32_t count, depth_left;
    uint32_t has_callers;   /* they are up to date in this walk */
    uint32_t misses_frames; /* a word that leads to them could not be read */
    uint64_t digested[PYTHON_DIGESTED_WORDS];
    uint64_t frames[MAX_PYTHON_WORDS];
    uint32_t described[PYTHON_DESCRIBED_SETS][2];
};
