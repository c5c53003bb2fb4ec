/* What a probed function does, and where its operands are. Freestanding. */
#pragma once

#include <stdint.h>

#include "layer.h"

#define MAX_PROBE_ROWS 1024
#define REGISTER_ARGUMENTS 6
#define MAX_ARGUMENTS 12

enum probe_action {
    /* Blocks. In the heap layer these are held against the threshold. */
    ACTION_ALLOCATE,
    ACTION_RESIZE,
    ACTION_RELEASE,
    /* Ranges of pages. */
    ACTION_MAP,
    ACTION_REMAP,
    ACTION_UNMAP,
    ACTION_PROTECT,
    ACTION_BREAK,
    /* The rest have no layer and are seen at entry alone. */
    ACTION_CATCH,  /* an exception has landed: calls that it left are over */
    ACTION_JUMP,   /* longjmp: every open call is over */
    ACTION_LOADER, /* the list of libraries is changing */
    ACTION_SPAWN,  /* a child process is about to be made */
    ACTION_EXECUTE,
    ACTION_PRCTL, /* these two can install a seccomp filter */
    ACTION_SYSCALL,
};

/* How a call says that it failed. */
enum probe_status {
    STATUS_UNSEEN,    /* it cannot, so its return is not probed */
    STATUS_NULL,      /* VALUE_ADDRESS is 0 */
    STATUS_NONZERO,   /* it returns an int other than 0 */
    STATUS_MINUS_ONE, /* it returns (void *)-1 */
};

enum probe_flag {
    /* An exception may pass through it, so its return address must stay one that unwinds. */
    PROBE_THROWS = 1,
};

/* The values of an event. Common events carry only the first few. */
enum probe_value {
    VALUE_OLD_ADDRESS, /* what the call releases or changes */
    VALUE_ADDRESS,     /* what it yields */
    VALUE_SIZE,
    VALUE_DURATION, /* as an operand: a count that multiplies the size */
    VALUE_OLD_SIZE,
    VALUE_FLAGS,
    VALUE_PROTECTION,
    VALUE_OBJECT, /* as an operand a descriptor; in the event, the shared memory behind it or 0 */
    VALUE_OFFSET,
    VALUE_COUNT,
};

#define OPERAND_COUNT VALUE_DURATION
#define BLOCK_VALUES (VALUE_DURATION + 1)

#define SOURCE_RETURN 0xff

struct operand {
    uint8_t source;  /* an argument, from 1; SOURCE_RETURN; or 0 for none */
    uint8_t width;   /* if not 0, the source points at the value, which is read at return */
    uint16_t offset; /* from that pointer */
};

struct probe_row {
    uint8_t action; /* enum probe_action */
    uint8_t layer;  /* enum layer */
    uint8_t status; /* enum probe_status */
    uint8_t flags;  /* enum probe_flag */
    struct operand operands[VALUE_COUNT];
};

static inline int row_is_block(const struct probe_row *row)
{
    return row->action <= ACTION_RELEASE;
}

static inline int row_has_layer(const struct probe_row *row)
{
    return row->action < ACTION_CATCH;
}
