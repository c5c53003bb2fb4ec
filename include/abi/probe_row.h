/* What a probed function does, and where its operands are. Freestanding. */
#pragma once

#include <stdint.h>

#include "abi/layer.h"
#include "machine/constants.h"

#define MAX_PROBE_ROWS 2048
#define MAX_SELECTED_ROWS 64
#define MAX_ARGUMENTS 12

enum probe_action {
    /* Blocks. In the heap layer these are compared with the threshold. */
    ACTION_ALLOCATE,
    ACTION_RESIZE,
    ACTION_RELEASE,
    /* Ranges of pages. */
    ACTION_MAP,
    ACTION_REMAP,
    ACTION_UNMAP,
    ACTION_PROTECT,
    ACTION_BREAK,
    ACTION_ATTACH, /* of a System V segment; see segment.h */
    ACTION_DETACH,
    /* Any other call: the operands and copies mean what the row's effect makes of them. */
    ACTION_DESCRIBE,
    /* Stands for the first ACTION_DESCRIBE row after it that the second argument selects. */
    ACTION_SELECT,
    /* The rest have no layer and are seen at entry alone. */
    ACTION_CATCH,  /* an exception has landed: calls that it left are over */
    ACTION_JUMP,   /* longjmp: every open call is over */
    ACTION_LOADER, /* the list of libraries is changing */
    ACTION_SPAWN,  /* a child process is about to be made */
    ACTION_EXECUTE,
    ACTION_MOVE, /* mremap, while mappings are not recorded; see bpf/moved_code.h */
    ACTION_SYSCALL,
    ACTION_CONTROL,  /* seen by a hook in the process alone: see control.h and unwind_index.h */
    ACTION_SHUTDOWN, /* Python may have begun to shut down */
};

/* How a call says that it failed. */
enum probe_status {
    STATUS_UNSEEN,    /* it cannot, so its return is not probed */
    STATUS_NULL,      /* VALUE_ADDRESS is 0 */
    STATUS_NONZERO,   /* it returns an int other than 0 */
    STATUS_MINUS_ONE, /* it returns (void *)-1 */
    STATUS_NEGATIVE,  /* it returns an int below 0 */
    STATUS_NONE,      /* it cannot, but something is to be read at its return */
};

enum probe_flag {
    /* An exception may pass through it, so its return address must stay one that unwinds. */
    PROBE_THROWS = 1,
    PROBE_STACKLESS = 2,
    /* It is one of libmemtrace's hooks, whose first value is an enum announcement. */
    PROBE_ANNOUNCES = 4,
    /* It allocates a block, with more operands or forms than malloc's family has. */
    PROBE_EXTENDED = 8,
    /* It starts an exception. */
    PROBE_RAISES = 16,
    /* For the trapper: it yields an OpenCL buffer or a pointer to SVM, or is a kernel's code. */
    PROBE_MAKES_BUFFER = 32,
    PROBE_MAKES_POINTER = 64,
    PROBE_RUNS_KERNEL = 128,
};

/* For calls that hold no memory, such as marks. They are seen inside a call of any layer. */
#define LAYER_NONE LAYER_COUNT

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
/* With EVENT_SAMPLED: the bytes that the block stands for. */
#define VALUE_WEIGHT VALUE_OLD_SIZE
#define SAMPLE_VALUES (VALUE_WEIGHT + 1)
/* With PROBE_EXTENDED. */
#define VALUE_EXTRA VALUE_OLD_SIZE /* bytes beyond the size that the call may grant */
#define VALUE_GIVEN VALUE_FLAGS    /* a buffer to fill in place of a new block, or NULL */
#define VALUE_ARENA VALUE_OBJECT   /* the explicit heap that the block comes from */

#define SOURCE_RETURN 0xff
/* Where a function is to put the large struct that it returns. */
#define SOURCE_RESULT_ADDRESS (RESULT_ADDRESS_REGISTERS ? 0xfe : 1)
/* The registers that an engine reads at an entry: the arguments, and then that address. */
#define ENTRY_REGISTERS (REGISTER_ARGUMENTS + RESULT_ADDRESS_REGISTERS)

enum operand_form {
    FORM_PLAIN,
    FORM_EARLY,  /* read through the pointer at entry, as the call overwrites it */
    FORM_DEVICE, /* a descriptor, given as the device number of its file */
    FORM_OWN,    /* a descriptor; -1 in the child of vfork, which shares all but these */
    /* The rest are for the size of a PROBE_EXTENDED row. */
    FORM_TEXT,    /* that of the string which the call yields; the source is the one it copies */
    FORM_GRANTED, /* the call resizes in place and returns the new size, which may be too small */
    FORM_WISHED,  /* the call resizes in place, or returns NULL, which is no failure */
};

struct operand {
    uint8_t source;    /* an argument, from 1; SOURCE_RETURN; or 0 for none */
    uint8_t width : 4; /* if not 0, the source points at the value, which is read at return */
    uint8_t form : 4;  /* enum operand_form */
    uint16_t offset;   /* from that pointer */
};

#define MAX_COPIES 3
#define POINTED_COUNT 24
#define POINTED_WORDS 16

enum copy_kind {
    COPY_NONE,
    COPY_BYTES,
    COPY_TEXT,
    /* From an array of unknown length: each pointer, followed by POINTED_WORDS words at it. */
    COPY_POINTED,
};

/* Memory that goes with the event of an ACTION_DESCRIBE row. It is read just before that is sent.
 */
struct copy {
    uint8_t kind;  /* enum copy_kind */
    uint8_t value; /* the one that holds its address */
    uint16_t size; /* for COPY_BYTES */
};

struct selector {
    uint32_t mask, value;
};

struct probe_row {
    uint8_t action; /* enum probe_action */
    uint8_t layer;  /* enum layer, or LAYER_NONE */
    uint8_t status; /* enum probe_status */
    uint8_t flags;  /* enum probe_flag */
    struct operand operands[VALUE_COUNT];
    struct copy copies[MAX_COPIES];
    struct selector selector; /* the mask is 0 in a row that has a symbol of its own */
};

/* For the ACTION_SELECT row at `index`. Returns 0 if no row is selected. */
static inline uint32_t row_select(const struct probe_row *rows, uint32_t index, uint32_t argument)
{
    for (uint32_t i = 1; i <= MAX_SELECTED_ROWS; i++) {
        const struct selector *selector = &rows[(index + i) & (MAX_PROBE_ROWS - 1)].selector;
        if (!selector->mask)
            break;
        if ((argument & selector->mask) == selector->value)
            return index + i;
    }
    return 0;
}

static inline int row_is_block(const struct probe_row *row)
{
    return row->action <= ACTION_RELEASE;
}

static inline int row_has_few_values(const struct probe_row *row)
{
    return row_is_block(row) && !(row->flags & PROBE_EXTENDED);
}

static inline int row_has_layer(const struct probe_row *row)
{
    return row->action < ACTION_CATCH;
}
