/* Brings all traced processes to a stop, and says where and why. */
#pragma once

#include "debug/breakpoints.h"

/* Then the replay is up to date, and every stop that is due is requested. False if none is left. */
bool stopping_hold_all(struct debugger *debugger);
/* Turns to a thread of a held process, or with 0 to its first. False if it has gone. */
bool stopping_select(struct debugger *debugger, uint32_t image, pid_t tid);
/* Where a held thread is. Free it. */
char *stopping_locate(struct debugger *debugger, uint32_t image, pid_t tid);

/* Each of these sets the phase. The first returns false if no requested stop is left. */
bool stopping_show_next(struct debugger *debugger);
void stopping_show_start(struct debugger *debugger);
void stopping_show_interruption(struct debugger *debugger);
