/*
 * Turns a failed allocation, in memtrace or in any library, into a message and an exit. GLib would
 * abort, and json-c, PCRE and libdw would carry on and leave things out of the result.
 */
#pragma once

/* The guard is on from the start, with EXIT_BAD_INPUT. Neither is for use while threads run. */
void allocation_guard_on(int exit_status);
/* For a command that traces: it must let go of the program before it exits. */
void allocation_guard_off(void);
