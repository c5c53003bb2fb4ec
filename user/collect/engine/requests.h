/* The supervisor's end of abi/control.h. Each does nothing for an image with no recorder. */
#pragma once

#include "abi/control.h"
#include "process/tracee.h"

/* Gives the request at `index`, below CONTROL_REQUESTS; its word is 0 if there is none. */
union control_request request_read(const struct tracee *tracee, unsigned index);
void request_answer(const struct tracee *tracee, unsigned index, union control_request request);

/* What the process has done unseen since the last call. */
struct missed_requests {
    bool rescan, has_given_up, child;
};

struct missed_requests requests_take_missed(const struct tracee *tracee);
/* Tells the hooks that all threads are attached, or that they must ask again. */
void requests_set_attached(const struct tracee *tracee, bool is_attached);
/* False once a process could not ask: its channel is unmapped, or it is under a seccomp filter. */
bool requests_can_be_made(const struct tracee *tracee);
/* Has the process ask ASK_CLEANUP. */
void requests_ask_at_cleanup(const struct tracee *tracee);
/* While this is set, a thread that asks stays awake for a moment, and does not ring. */
void requests_set_polled(const struct tracee *tracee, bool is_polled);
