/* Names frames on a thread of its own, as reading DWARF can take seconds and events cannot wait. */
#pragma once

#include "collect/ledgers/generated_code.h"
#include "collect/ledgers/record_sink.h"
#include "process/module.h"

struct symbolizer_thread;

struct symbolizer_thread *symbolizer_thread_new(void);
void symbolizer_thread_free(struct symbolizer_thread *thread);

/* Queues an ELF address of `module` as the name of `frame`. */
void symbolizer_thread_ask(struct symbolizer_thread *thread, uint32_t frame,
                           const struct module *module, uint64_t address);
/* Names its frames now and then, until it is dropped; and then a last time, after which it is
 * freed. */
void symbolizer_thread_follow(struct symbolizer_thread *thread, struct generated_code *code);
void symbolizer_thread_drop(struct symbolizer_thread *thread, struct generated_code *code);
/* Writes the names that are ready; with `wait`, all that were asked for. */
void symbolizer_thread_deliver(struct symbolizer_thread *thread, struct record_sink *sink,
                               bool wait);
/* Whether all that were asked for are written. */
bool symbolizer_thread_is_idle(const struct symbolizer_thread *thread);
