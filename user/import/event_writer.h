/* Writes events, in their order, as records: it defines the images, ledgers and strings. */
#pragma once

#include "import/event_list.h"

struct event_writer;

struct event_writer *event_writer_new(struct session_writer *session);
void event_writer_free(struct event_writer *writer);
DEFINE_OWNED(event_writer, event_writer_free)

void event_writer_put(struct event_writer *writer, const struct imported_event *event);
