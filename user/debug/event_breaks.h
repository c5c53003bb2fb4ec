/*
 * Breakpoints on recorded events. The recorder halts a thread after any event that may be one, and
 * the event's records, once they reach the live replay, say whether it is.
 */
#pragma once

#include "debug/debugger.h"
#include "debug/event_spec.h"

struct event_breaks *event_breaks_new(struct debugger *debugger);
void event_breaks_free(struct event_breaks *breaks);

/* Takes `spec`. */
bool event_breaks_add(struct event_breaks *breaks, struct event_spec *spec, const char *text,
                      GError **error);
/* Requests the stops that the events so far call for. If there are none, halted threads go on. */
void event_breaks_serve(struct event_breaks *breaks, bool is_held);
