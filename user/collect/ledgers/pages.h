/* Records an image's mapping layer: follows its address space, and writes the pages that count. */
#pragma once

#include "collect/ledgers/call.h"
#include "collect/ledgers/record_sink.h"

struct page_ledger;

/* `regions` (struct region) and `start_brk` describe the image as recording finds it. */
struct page_ledger *page_ledger_new(struct record_sink *sink, uint32_t id, const GArray *regions,
                                    uint64_t start_brk);
void page_ledger_free(struct page_ledger *ledger);

void page_ledger_apply(struct page_ledger *ledger, const struct call *call);
/* Appends a struct recorded_block for each run of pages that counts. */
void page_ledger_list(const struct page_ledger *ledger, GArray *blocks);
/* For sweeper.h. */
void page_ledger_keep_ids(const struct page_ledger *ledger);
