/* Follows running processes through /proc, never stopping them, and so reports what comes late. */
#pragma once

#include "collect/supervisor/tracer.h"

struct proc_poller;

struct proc_poller *proc_poller_new(struct tracer *tracer, const struct engine_context *context);
void proc_poller_free(struct proc_poller *poller);

bool proc_poller_attach(struct proc_poller *poller, pid_t pid, GError **error);
/* Call it on every tick, and with the recording's notices. */
void proc_poller_poll(struct proc_poller *poller, unsigned notices);
/* Ends the images, each with a snapshot of the running process. */
void proc_poller_leave(struct proc_poller *poller);
