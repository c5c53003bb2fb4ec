/* Turns events, already in time order, into the session's records. On the recording thread. */
#pragma once

#include "collect/ledgers/record_sink.h"
#include "collect/ledgers/spool.h"
#include "collect/ledgers/symbolizer_thread.h"
#include "collect/pipeline/source.h"
#include "collect/probes/table.h"
#include "process/native_stack.h"
#include "snapshot/model/heap.h"

/* An image as recording finds it. */
struct image_start {
    struct image_start_record record;
    GArray *regions; /* struct region */
    uint64_t start_brk;
};

/* An engine's filter (see event.h). `release`, if any, is called once the image has ended. */
struct filter {
    uint32_t *cells;
    GDestroyNotify release;
    void *owner;
    uint32_t *trap_halt;         /* in the same memory, for the trapper (trap.h); or NULL */
    uint32_t *python_generation; /* there too; see python_layout.h */
};

/* A write that a watch saw. The record's `watch` and `stack` are made from the rest. */
struct watched_mem_access {
    struct mem_access_record record;
    const char *watch;
    const struct native_stack *stack; /* or NULL */
};

struct interpreter;

struct interpreter *interpreter_new(struct record_sink *sink,
                                    struct symbolizer_thread *symbolizer_thread,
                                    const struct probe_table *table,
                                    const struct collect_options *options);
/* After the last event, and before the session's end. */
void interpreter_close(struct interpreter *interpreter);
void interpreter_free(struct interpreter *interpreter);

void interpreter_start_image(struct interpreter *interpreter, const struct image_start *start);
void interpreter_set_filter(struct interpreter *interpreter, uint32_t id,
                            const struct filter *filter);
/* Takes `code` (struct code_range). */
void interpreter_set_code(struct interpreter *interpreter, uint32_t id, GArray *code);
/* See stack_table_drop_module(). */
void interpreter_drop_module(struct interpreter *interpreter, uint32_t module);
void interpreter_set_spool(struct interpreter *interpreter, struct spool_folder folder);
/* Writes the image's RECORD_SHUTDOWN, unless it has one. */
void interpreter_shut_down(struct interpreter *interpreter, uint32_t id);
bool interpreter_has_shut_down(const struct interpreter *interpreter, uint32_t id);
/* See residency_log_offer(). */
void interpreter_offer_scan(struct interpreter *interpreter, uint32_t id, struct page_scan *scan,
                            uint64_t start_time, bool is_last);
/* Whether any block of the image is live, leaving mappings aside. */
bool interpreter_has_blocks(const struct interpreter *interpreter, uint32_t id);
/* Fills in all of `recorded`. */
void interpreter_list_blocks(struct interpreter *interpreter, uint32_t id,
                             struct recorded_blocks *recorded);
void interpreter_end_image(struct interpreter *interpreter, const struct image_end_record *end);

void interpreter_mem_access(struct interpreter *interpreter,
                            const struct watched_mem_access *access);
void interpreter_apply(struct interpreter *interpreter, struct event_source *source);
/* A mask of 1 << action, for the events without a layer since the last call. */
unsigned interpreter_take_notices(struct interpreter *interpreter);

/* For sweeper.h. The last keeps those of up to `most` blocks, and is false once all are done. */
void interpreter_sweep(struct interpreter *interpreter);
void interpreter_keep_roots(struct interpreter *interpreter);
bool interpreter_keep_heap_stacks(struct interpreter *interpreter, size_t most);
