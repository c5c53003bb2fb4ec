/*
 * The collector that a running program starts for itself, with `-p PID --handshake` and a socket as
 * standard input; the other side is the Python package's _collector.py. They take turns:
 *
 *   collector  its PID, then variables as for a launch, then an empty text; each ends in NUL
 *   program    a byte, once it has loaded the library and allowed that PID to trace it
 *   collector  a byte, once it records
 *
 * SIGINT ends the recording. The socket closes when the collector exits.
 */
#pragma once

#include "collect/launch/launch.h"

/* Returns in a new process, which is no child of the program. Call it before any thread starts. */
bool handshake_begin(struct launch *launch, GError **error);
/* After the variables have been set. */
bool handshake_await_program(const struct launch *launch, GError **error);
void handshake_confirm(const struct launch *launch);
