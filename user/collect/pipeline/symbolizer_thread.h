/* Names frames on a thread of its own, as reading DWARF can take seconds and events cannot wait. */
#pragma once

#include "collect/ledgers/record_sink.h"
#include "process/module.h"

struct namer;

struct namer *namer_new(void);
void namer_free(struct namer *namer);

/* Queues an ELF address of `module` as the name of `frame`. */
void namer_ask(struct namer *namer, uint32_t frame, const struct module *module, uint64_t address);
/* Writes the names that are ready; with `wait`, all that were asked for. */
void namer_deliver(struct namer *namer, struct journal *journal, bool wait);
/* Whether all that were asked for are written. */
bool namer_is_idle(const struct namer *namer);
