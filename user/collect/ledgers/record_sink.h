/* The session as the recording thread writes it: a writer, a clock and the counters of ids. */
#pragma once

#include "session/writer.h"

struct journal {
    struct session_writer *writer;
    uint64_t time; /* of what is being recorded, from the session's start */
    uint32_t ledger_count;
    uint64_t touch_count; /* of --trace access */
    bool touches_are_cut;
    GHashTable *strings;  /* from text to id */
    GHashTable *warnings; /* those that have been printed */
};

void journal_init(struct journal *journal, struct session_writer *writer);
void journal_clear(struct journal *journal);

uint32_t journal_define_ledger(struct journal *journal, uint32_t image, enum layer layer,
                               const char *device);
/* The id of a string, which is defined if it is new; 0 for NULL. */
uint32_t journal_string(struct journal *journal, const char *text);
/* Counts a load or store that is to be written. False past `most`, which the session is told. */
bool journal_admit_touch(struct journal *journal, uint64_t most);
/* A gap is also printed, once for each text. `image` may be 0. */
G_GNUC_PRINTF(4, 5)
void journal_note(struct journal *journal, enum note_kind kind, uint32_t image, const char *format,
                  ...);

/* journal_write(journal, RECORD_LOSS, loss, .count = 3) */
#define journal_write(journal, record_kind, member, ...) \
    session_writer_append(                               \
        (journal)->writer,                               \
        &(struct record){.kind = (record_kind), .time = (journal)->time, .member = {__VA_ARGS__}})

static inline void journal_allocation(struct journal *journal, enum record_kind kind,
                                      const struct allocation_record *allocation)
{
    session_writer_append(journal->writer,
                          &(struct record){kind, journal->time, .allocation = *allocation});
}
