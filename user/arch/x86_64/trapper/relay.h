/*
 * Makes the program's system calls where pages are closed by mprotect().
 *
 * A quick call is made in place, with its memory open. So is any call of a single thread. A call
 * that may block is given copies of its memory, as other threads must run meanwhile and may close
 * any page. A call that is not known is made in place, with all pages open.
 *
 * With a key, only the waits that may have to be restarted come here.
 */
#pragma once

#include "trapper/trapper.h"

#pragma GCC visibility push(hidden)

#define CALL_ARGUMENTS 6
#define SMALL_COPIES_BYTES 768

struct futex_waiter {
    struct futex_waiter *next;
    uint64_t address; /* 0 if it is not in use */
    uint32_t bits, is_woken;
};

struct call {
    /* entry.S knows these. */
    uint64_t number, arguments[CALL_ARGUMENTS], mask;
    long result;

    struct context *context;   /* of the program, at the call */
    const uint64_t *wait_mask; /* the call's own; or NULL */
    bool has_copies;
    struct futex_waiter waiter;
    int woken; /* waiters that the kernel does not know of */
    struct piece *pieces, **pieces_end;
    struct chunk *chunks;
    uint64_t room, room_end, copied_bytes;
    uint64_t small_copies[SMALL_COPIES_BYTES / 8];
};

/* entry.S. Makes the call under its mask. A signal can come only between the two labels. */
void relay_unblocked(struct call *call);
extern const char relay_start[], relay_call[], relay_end[];

/* relay.c */
bool relay_is_needed(uint64_t number);
void relay_make(struct context *context, const uint64_t *arguments, const uint64_t *wait_mask);
/*
 * If the signal came in relay_unblocked(), ends the call and makes `context` the program's. Returns
 * the mask that the signal came under.
 */
uint64_t relay_leave(struct context *context);

/* operands.c */
enum operand_kind {
    OPERAND_NONE,
    OPERAND_READ,    /* by the kernel */
    OPERAND_UPDATED, /* it may read and write any of it */
    OPERAND_FILLED,  /* it writes as many units as the result says */
    OPERAND_WORD,    /* a futex, which cannot be copied */
    OPERAND_PATH,
    OPERAND_ADDRESS, /* a socket's, whose length the next argument points to */
    OPERAND_BITS,    /* an fd_set */
    OPERAND_READ_VECTOR,
    OPERAND_FILLED_VECTOR,
    OPERAND_SENT_MESSAGES,
    OPERAND_RECEIVED_MESSAGES,
};

/* Memory that an argument points to: `bytes`, and `unit` for each that another argument counts. */
struct call_operand {
    uint8_t kind, argument, count_argument, unit;
    uint16_t bytes;
};

#define MAX_OPERANDS 4

struct signature {
    enum __attribute__((packed)) {
        CALL_UNKNOWN,
        CALL_QUICK,
        CALL_BLOCKING
    } kind;
    struct call_operand operands[MAX_OPERANDS];
};

void operands_open(struct call *call, const struct signature *signature);
/* Points the arguments at copies. False if that cannot be done, and they are then as they were. */
bool operands_copy(struct call *call, const struct signature *signature);
/* Stores what the kernel has written, if the call was made, and frees the copies. */
void operands_finish(struct call *call, bool was_made);

/* signatures.c */
struct signature signature_of(const struct call *call);

/* futexes.c. False if the call already has its result. */
bool futexes_prepare(struct call *call);
/* False if the call is to be made again. */
bool futexes_finish(struct call *call, bool was_made);
/* At lifting. */
void futexes_end(void);
void futexes_enter_fork(void);

#pragma GCC visibility pop
