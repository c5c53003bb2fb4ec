/* Made-up records for the tests and the fuzzer's seeds, and an independent check of the rules. */
#pragma once

#include "session/bytes.h"
#include "session/record.h"

/*
 * An array of struct record: every kind with a value in every field, then `events` seeded random
 * ones that mostly behave like a heap, then RECORD_END.
 */
GArray *session_sample(uint32_t seed, size_t events);

/* Every field but the time and an allocation's duration, as text. Free it. */
char *record_text(const struct record *record);

/* Starts zeroed. */
struct record_rules {
    uint64_t time;
    uint32_t images, modules, frames, stacks, ledgers, strings;
};

/* Whether the next record of a stream keeps what reader.h pending releases. */
bool record_rules_kept(struct record_rules *rules, const struct record *record);

/* Appends `content`, packed as a chunk, to the bytes of a session file. */
void append_chunk(struct buffer *file, const void *content, size_t size);
