/* Breakpoints on functions and lines. They are the processor's, so the code is left as it is. */
#pragma once

#include "debug/debugger.h"

struct code_breaks *code_breaks_new(struct debugger *debugger);
void code_breaks_free(struct code_breaks *breaks);

/* `place` is FUNCTION or FILE:LINE. */
bool code_breaks_add(struct code_breaks *breaks, const char *place, GError **error);
/* Brings them to every thread and library that there is now. */
void code_breaks_arm(struct code_breaks *breaks);
void code_breaks_disarm(struct code_breaks *breaks);
/* After that, if no thread has run. One that was stopped at a breakpoint is not stopped again. */
void code_breaks_rearm(struct code_breaks *breaks);

bool code_breaks_have_hit(const struct code_breaks *breaks, pid_t tid);
/* Requests a stop for each breakpoint that a thread has hit. */
void code_breaks_serve(struct code_breaks *breaks);

/* "function (file:line)", or as much as is known; NULL outside the image's files. Free it. */
char *code_breaks_describe(struct code_breaks *breaks, uint32_t image, uint64_t address);
