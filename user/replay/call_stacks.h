/* Stacks as a report prints them. Sites and names that the replay gains later are unknown here. */
#pragma once

#include "replay/frame_rules.h"
#include "replay/replay.h"

#define CALL_STACK_SEPARATOR " <- "

struct call_stacks;

/* `rules` is borrowed, and may be NULL. */
struct call_stacks *call_stacks_new(const struct replay *replay, const struct frame_rules *rules);
void call_stacks_free(struct call_stacks *stacks);
DEFINE_OWNED(call_stacks, call_stacks_free)

/* One site that stands for all those of its ledger that print as `site` does. */
uint32_t call_stacks_leader(struct call_stacks *stacks, uint32_t site);

/*
 * The same number for all sites whose FUNCTION has one file and line; or, where it has no line,
 * one name. It is 0 for those with no stack.
 */
uint64_t call_stacks_line(struct call_stacks *stacks, uint32_t site);
uint64_t call_stacks_line_in(struct call_stacks *stacks, enum layer layer, uint32_t stack);

/*
 * Whether the site allocated while code was being loaded for its FUNCTION, by an import or dlopen,
 * or while a program or interpreter was starting with no frame of the user's on the stack. Not so
 * where the user's own module or constructor runs as it is loaded.
 */
bool call_stacks_is_loading(struct call_stacks *stacks, uint32_t site);
bool call_stacks_is_loading_in(struct call_stacks *stacks, enum layer layer, uint32_t stack);

/* What the user's own native code has to do with an allocation. */
enum ownership {
    OWNERSHIP_NONE,
    OWNERSHIP_CALLER, /* it called a library, which allocated */
    OWNERSHIP_DIRECT, /* it allocated, itself or through a wrapper or the standard library */
};

enum ownership call_stacks_ownership(struct call_stacks *stacks, enum layer layer, uint32_t stack);

struct printed_stack {
    const char *function, *module; /* of the innermost frame of those that tell the most */
    char *source;                  /* its file:line, or empty */
    char *text;
    size_t callers; /* where in `text` the frames beyond `function` begin */
};

void call_stacks_print(struct call_stacks *stacks, uint32_t site, struct printed_stack *printed);
/* For a stack that may have no site, such as a failed request's. */
void call_stacks_print_in(struct call_stacks *stacks, enum layer layer, uint32_t stack,
                          struct printed_stack *printed);
void printed_stack_clear(struct printed_stack *printed);
/* Declares one that is cleared at the end of its scope. */
#define OWNED_STACK __attribute__((cleanup(printed_stack_clear))) struct printed_stack

/* The texts last as long as `stacks`. Equal names are one pointer. */
struct printed_frame {
    const char *name, *module, *file; /* the last two may be empty */
    uint32_t line;                    /* or 0 */
    uint32_t stack;                   /* the stack whose innermost function this is, or 0 */
    bool is_python;
    bool is_wrapper; /* it lies inside the frame that FUNCTION names */
};

#define FRAME_AT(frames, index) (&g_array_index(frames, struct printed_frame, index))

/* Fills `frames` with those of CALL STACK, in its order. A mark like [depth limit] is one too. */
void call_stacks_list(struct call_stacks *stacks, enum layer layer, uint32_t stack, GArray *frames);
/* The same in a new array. Unref it. */
GArray *call_stacks_frames(struct call_stacks *stacks, enum layer layer, uint32_t stack);
/*
 * As call_stacks_list(), but it stops short of the first stack beyond FUNCTION whose entry in
 * `marks` is `mark`, and returns that stack; or 0.
 */
uint32_t call_stacks_list_until(struct call_stacks *stacks, enum layer layer, uint32_t stack,
                                const uint32_t *marks, uint32_t mark, GArray *frames);
