/*
 * A child that only takes note of its signals. One that it gets too was sent to memtrace's whole
 * process group, so the launched program has it already and must not be sent it again.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct group_listener;

/* For the signals of a signalfd, which are blocked. Call it before any thread starts. */
struct group_listener *group_listener_start(int signal_fd, GError **error);
void group_listener_stop(struct group_listener *listener);

bool group_listener_has_heard(const struct group_listener *listener, int signal, uint64_t since);
