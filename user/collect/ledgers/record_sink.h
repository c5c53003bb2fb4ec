/* The session as the recording thread writes it: a writer, a clock and the counters of ids. */
#pragma once

#include "collect/ledgers/id_table.h"
#include "collect/ledgers/notes.h"
#include "collect/ledgers/residency.h"

struct record_sink {
    struct session_writer *writer;
    uint64_t time; /* of what is being recorded, from the session's start */
    uint32_t ledger_count;
    uint64_t access_count; /* of --trace access */
    bool mem_accesses_are_cut;
    struct id_table stack_ids, string_ids;
    GHashTable *strings; /* from text to id */
    struct notes *notes;
    struct residency_log residency;
};

void record_sink_init(struct record_sink *sink, struct session_writer *writer);
void record_sink_clear(struct record_sink *sink);

uint32_t record_sink_define_ledger(struct record_sink *sink, uint32_t image, enum layer layer,
                                   const char *device);
/* The id of a string, which is defined if it is new; 0 for NULL. */
uint32_t record_sink_string(struct record_sink *sink, const char *text);
/* Forgets those that were neither asked for nor kept since the last sweep. */
void record_sink_sweep_strings(struct record_sink *sink);
/* Counts a load or store that is to be written. False past `most`, which the session is told. */
bool record_sink_admit_mem_access(struct record_sink *sink, uint64_t most);
/* Writes all notes that wait. */
void record_sink_write_notes(struct record_sink *sink);

/* record_sink_write(sink, RECORD_LOSS, loss, .count = 3) */
#define record_sink_write(record_sink, record_kind, member, ...)                               \
    session_writer_append((record_sink)->writer, &(struct record){.kind = (record_kind),       \
                                                                  .time = (record_sink)->time, \
                                                                  .member = {__VA_ARGS__}})

static inline void record_sink_allocation(struct record_sink *sink, enum record_kind kind,
                                          const struct allocation_record *allocation)
{
    session_writer_append(sink->writer,
                          &(struct record){kind, sink->time, .allocation = *allocation});
}

/* These two are for the heap and mapping layers, whose residency is measured. */
static inline void record_sink_host_block(struct record_sink *sink, enum layer layer,
                                          const struct allocation_record *block)
{
    session_writer_allocation(sink->writer, sink->time, block);
    if (G_UNLIKELY(is_measured_for_residency(layer, block->flags, block->size)))
        residency_log_add(&sink->residency, layer, sink->time, block);
}

static inline void record_sink_release(struct record_sink *sink,
                                       const struct release_record *release)
{
    session_writer_release(sink->writer, sink->time, release);
    if (G_UNLIKELY(release->size || *residency_log_cell(&sink->residency, release->address)))
        residency_log_remove(&sink->residency, release);
}
