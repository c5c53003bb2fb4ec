/* The functions on which memtrace times its own hooks. */
#pragma once

/* As bytes, to be hooked. One returns its first argument, and one calls its second. */
#define EMPTY_FUNCTION "\xc0\x03\x5f\xd6" /* ret */
#define CALLING_FUNCTION                          \
    "\xfe\x0f\x1f\xf8" /* str x30, [sp, #-16]! */ \
    "\x20\x00\x3f\xd6" /* blr x1 */               \
    "\xfe\x07\x41\xf8" /* ldr x30, [sp], #16 */   \
        EMPTY_FUNCTION
/* A landing, and a frame for it with `room` bytes for arguments. */
#define LANDING_CODE "\x60\x02\x3f\xd6" /* blr x19 */
#define TIMED_LANDING(room)                                                                   \
    {                                                                                         \
        .frame_size = 32 + (room), .called = 19, .slots = { [19] = 16, [29] = 32, [30] = 24 } \
    }
