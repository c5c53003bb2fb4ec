/*
 * Makes up for what msMemScope's files leave unsaid: the settings, which block a release or an
 * access means, which range ends, and the reserves and owners that ride on allocations.
 */
#pragma once

#include "import/event_writer.h"

/* `list` is in order. `start` is when its time 0 was. */
void msmemscope_write(const struct event_list *list, uint64_t start, struct session_writer *session,
                      struct event_writer *writer);
