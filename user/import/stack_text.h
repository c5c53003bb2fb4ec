/*
 * A stack as two cells, a line for each function from the innermost outward:
 *
 *     FILE(LINE): FUNCTION                     Python
 *     MODULE(FUNCTION) [0xADDRESS] FILE:LINE   C; [inlined] for a function inside the next one
 *
 * Among the C lines, "[python:N] INTERPRETER" stands for the next N Python lines, so the merged
 * order is kept.
 */
#pragma once

#define INLINED_MARK "inlined"
#define PYTHON_RUN_START "[python:"
#define BROKEN_LINE "[unwinding failed]"
#define TOO_DEEP_LINE "[depth limit]"
