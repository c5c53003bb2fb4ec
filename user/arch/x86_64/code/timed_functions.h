/* The functions on which memtrace times its own hooks. */
#pragma once

/* As bytes, to be hooked. One returns its first argument, and one calls its second. */
#define EMPTY_FUNCTION "\x48\x89\xf8\xc3"       /* mov %rdi, %rax; ret */
#define CALLING_FUNCTION "\x51\xff\xd6\x59\xc3" /* push %rcx; call *%rsi; pop %rcx; ret */
/* A landing, and a frame for it with `room` bytes for arguments. */
#define LANDING_CODE "\xff\xd3" /* call *%rbx */
#define TIMED_LANDING(room)                             \
    {                                                   \
        .frame_size = 16 + (room), .saved = { {3, 16} } \
    }
