/* Follows running processes through /proc, never stopping them, and so reports what comes late. */
#pragma once

#include "collect/supervisor/tracer.h"

struct observer;

struct observer *observer_new(struct tracer *tracer, const struct engine_context *context);
void observer_free(struct observer *observer);

bool observer_attach(struct observer *observer, pid_t pid, GError **error);
/* Call it on every tick, and with the recording's notices. */
void observer_poll(struct observer *observer, unsigned notices);
