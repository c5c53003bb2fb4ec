/* Places in the stopped process, as users type them. */
#pragma once

#include "debug/debugger.h"

#define EVENT_BLOCK "$block"
#define LOCATION_HELP                                                     \
    "ADDRESS is a number, a global variable, a function, or " EVENT_BLOCK \
    " for the block of this stop.\n"                                      \
    "*NAME is where a pointer points, and +OFFSET or -OFFSET may follow."

struct location {
    uint64_t address;
    uint64_t bytes; /* from there to the end of the variable or block that was named; or 0 */
};

/*
 * A number, a variable or function, or EVENT_BLOCK; with `*` before it for the pointer that is
 * stored there, and with +OFFSET or -OFFSET after all that. `&` before a name changes nothing.
 */
bool location_parse(struct debugger *debugger, const char *text, struct location *location,
                    GError **error);
/* Decimal, or hexadecimal after 0x. */
bool location_parse_number(const char *text, uint64_t *number, GError **error);

/* "NAME+OFFSET in FILE" for the variable or function that holds the address, or NULL. Free it. */
char *location_describe(struct debugger *debugger, uint64_t address);
