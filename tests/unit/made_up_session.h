/* A double for a recording: feeds made-up records to a replay and its analyzers. */
#pragma once

#include "analyzers/core/registry.h"
#include "tests/unit/table_cells.h"

struct made_up_session {
    struct replay *replay;
    struct analysis *analysis;
    struct analysis_options options; /* no cutoff, unless changed */
    uint64_t time;
};

/* With `page`, the analyzers of the page run too. */
struct made_up_session *made_up_new_with(struct window window, bool page);
#define made_up_new(...) made_up_new_with(__VA_ARGS__, false)
void made_up_free(struct made_up_session *session);
DEFINE_OWNED(made_up_session, made_up_free)

void made_up_feed(struct made_up_session *session, struct record record);
void made_up_info(struct made_up_session *session, const char *key, const char *value);
uint32_t made_up_image(struct made_up_session *session, uint32_t pid, enum image_origin origin);
void made_up_end_image(struct made_up_session *session, uint32_t image, enum end_reason end_reason);
uint32_t made_up_ledger(struct made_up_session *session, uint32_t image, enum layer layer);
/*
 * From "function#12 <- libc.so.6!function <- libc.so.6!". Unless they are given, the module is
 * "app" and the line is 7. A Python frame is "function@file".
 */
uint32_t made_up_stack(struct made_up_session *session, const char *text, enum stack_root root);
void made_up_allocate(struct made_up_session *session, struct allocation_record allocation);
void made_up_release(struct made_up_session *session, uint32_t ledger, uint64_t address);

/* The first call ends the recording. */
const struct table *made_up_table(struct made_up_session *session, const char *title);
/* Free it. */
char *made_up_summary(struct made_up_session *session);
