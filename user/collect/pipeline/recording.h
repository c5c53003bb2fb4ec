/*
 * The thread that drains the engine and writes the session, so that it never waits for the work of
 * placing probes. The controlling thread calls these; each takes effect at its place in time among
 * the events.
 */
#pragma once

#include "collect/pipeline/interpreter.h"
#include "collect/pipeline/memory_guard.h"

struct recording;

struct recording_status {
    uint64_t lost_events;
    bool is_full, has_failed;
    bool is_too_large; /* the collector, for its memory limit */
};

/* All three must outlast the recording. */
struct recording *recording_start(struct session_writer *writer, const struct probe_table *table,
                                  const struct collect_options *options, GError **error);
/* Records all that was sent, closes the session and frees `recording`. */
bool recording_finish(struct recording *recording, struct recording_status *status, GError **error);

/* Takes `source`. */
void recording_add_source(struct recording *recording, struct event_source *source);
/* Has the sources drained at once. From any thread. */
void recording_wake(struct recording *recording);
/* Returns once all that has been sent is recorded. From any thread. */
void recording_catch_up(struct recording *recording);
/* Returns once the frames that are recorded have their names too. From any thread. */
void recording_await_names(struct recording *recording);
/* Returns once a reader of the session would find all that has been sent. From any thread. */
void recording_flush(struct recording *recording);

G_GNUC_PRINTF(3, 4)
void recording_info(struct recording *recording, const char *key, const char *format, ...);
/* They last as long as the recording. */
struct notes *recording_notes(struct recording *recording);
void recording_module(struct recording *recording, const struct module *module);
/* For one that no image has any more. Takes a reference. */
void recording_drop_module(struct recording *recording, const struct module *module);
void recording_start_image(struct recording *recording, const struct image_start *start);
void recording_set_filter(struct recording *recording, uint32_t image, const struct filter *filter);
void recording_set_code(struct recording *recording, uint32_t image, GArray *code);
void recording_set_spool(struct recording *recording, struct spool_folder folder);
void recording_process_memory(struct recording *recording,
                              const struct process_memory_record *memory);
/* Takes `scan`. */
void recording_page_scan(struct recording *recording, uint32_t image, struct page_scan *scan,
                         bool is_last);
void recording_mem_access(struct recording *recording, const struct watched_mem_access *access);
void recording_shut_down(struct recording *recording, uint32_t image);
void recording_end_image(struct recording *recording, const struct image_end_record *end);
/* Gives this moment a name, as the program's own memtrace_snapshot() does. */
void recording_name_moment(struct recording *recording, uint32_t image, const char *name);
/* A snapshot's records (struct record), whose times it sets. From any thread. */
void recording_append(struct recording *recording, GArray *records);

/* These two wait until all that has been sent is recorded. See interpreter.h. */
bool recording_has_blocks(struct recording *recording, uint32_t image);
/* Returns the session's time. `recorded` is ready only after a recording_catch_up(). */
uint64_t recording_list_blocks(struct recording *recording, uint32_t image,
                               struct recorded_blocks *recorded);

/* Readable when there are notices, or when the session can take no more. */
int recording_alert_fd(const struct recording *recording);
/* These two from any thread. */
void recording_alert(struct recording *recording);
void recording_raise_notice(struct recording *recording, enum probe_action action);
/* A mask of 1 << action; clears the alert. */
unsigned recording_take_notices(struct recording *recording);

/* Others may take the room too; the recording notices only its own growth by itself. */
void recording_check_memory(struct recording *recording, struct memory_budget budget);
/* Whether the session can take more. */
bool recording_is_open(struct recording *recording);
struct recording_status recording_status(struct recording *recording);
