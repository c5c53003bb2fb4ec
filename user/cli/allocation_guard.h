/*
 * Turns a failed allocation, in memtrace or in any library, into a message and an exit. GLib would
 * abort, and json-c, PCRE and libdw would carry on and leave things out of the result.
 */
#pragma once

/* Not while threads run, nor while tracing: memtrace must let go of a program before it exits. */
void allocation_guard_on(int exit_status);
