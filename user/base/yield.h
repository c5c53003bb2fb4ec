/* For waits of microseconds, in which sleeping and waking would take longer than the wait. */
#pragma once

#include <stdbool.h>

/*
 * Lets other threads run, and returns true. Where all processors are busy, each yield gives a whole
 * time slice away, so for a while after a slow one it returns false at once: the caller should
 * sleep.
 */
bool yield_if_cheap(void);
