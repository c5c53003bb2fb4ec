/* Gives each distinct frame and stack an id, and writes it to the session when first met. */
#pragma once

#include "base/address_map.h"
#include "collect/ledgers/record_sink.h"
#include "collect/ledgers/symbolizer_thread.h"
#include "process/native_stack.h"
#include "process/python_code.h"

struct stack_table;

/* What one image's addresses mean. */
struct code_view {
    pid_t pid;
    GArray *code;               /* struct code_range */
    struct address_map *frames; /* from address to frame id */
    struct shortcut *shortcuts;
    unsigned shortcut_bits, misses;
    const struct code_range *python;   /* in `code`; or NULL */
    struct python_codes *python_codes; /* made when first needed */
    uint32_t serial;                   /* for a stack_memo to name this `code` by; 0 until needed */
    /* These two are made at the first frame that is in no file. */
    struct generated_code *generated; /* the symbolizer thread's */
    struct address_map *generated_frames;
};

struct stack_table *stack_table_new(struct record_sink *sink,
                                    struct symbolizer_thread *symbolizer_thread);
void stack_table_free(struct stack_table *table);

/* Takes `code`, which may be NULL to free the view. */
void code_view_set(struct code_view *view, GArray *code);

/* At the end of the image, when its perf map is complete. */
void stack_table_end_view(struct stack_table *table, struct code_view *view);

/* For an event of PYTHON_CODE_ROW. */
void stack_table_add_python_code(struct stack_table *table, struct code_view *view,
                                 const struct event *event);

/* The id of the event's stack. Call it for every event of a source that has one, in order. */
uint32_t stack_table_intern(struct stack_table *table, struct code_view *view,
                            struct stack_memo *memo, const struct event *event);
/* A stack of one frame in no module, such as a device's instruction, with the names given. */
uint32_t stack_table_add_named(struct stack_table *table, uint64_t address,
                               const struct source_location *locations, uint32_t count);
/* Whether a device's runtime or pool made the call, itself or through libc or the C++ library. */
bool stack_table_is_runtimes(const struct stack_table *table, uint32_t stack);

/* For a module that is in no view's code any more. Its id goes with its last frame. */
void stack_table_drop_module(struct stack_table *table, uint32_t module);
/*
 * Forgets the stacks that were neither looked up nor kept (in the sink's `stack_ids`) since the
 * last sweep, and are no caller of one that was; and the frames and modules that only they had.
 */
void stack_table_sweep(struct stack_table *table);
/* For each view, straight after that. */
void stack_table_sweep_view(struct stack_table *table, struct code_view *view);
