/*
 * How a traced thread gets the supervisor's attention. Freestanding.
 *
 * A thread that is attached with ptrace is woken by signals that it ignores, and cannot be debugged
 * or checked by LeakSanitizer. So the supervisor stays detached, and *control hooks* in libc make a
 * thread ask, and wait for the answer, before it does anything that the supervisor must see.
 *
 * The hooks find the shared memory through a word before the recorder's code, and not through gs,
 * which the uprobe engine leaves alone and a program may take over.
 */
#pragma once

#include <stdint.h>

#define CONTROL_REQUESTS 16
#define MAX_KEPT_SPANS 128

enum request_kind {
    ASK_RESCAN = 1,  /* its libraries are changing, or it has a watch_request */
    ASK_SAMPLE,      /* the recorder is about to make more of its own memory resident */
    ASK_SPAWN,       /* it will make a thread or a process */
    ASK_EXEC,        /* it will replace the program */
    ASK_THREAD_EXIT, /* it is the first thread, and will exit alone */
    ASK_EXIT,        /* it will end the process, with the argument as the status */
    ASK_ABORT,
    ASK_ATTACH,      /* later requests may be impossible, so all threads must stay attached */
    ASK_CREDENTIALS, /* it will change its user or group */
    ASK_SLOT_TAKEN,  /* it has taken the slot register, so the hooks must go */
    ASK_UNMAP,       /* it will unmap the recorder's memory, so the hooks must go */
    ASK_SHUTDOWN,    /* its Python has begun to shut down, and has freed nothing yet */
    ASK_CLEANUP,     /* it is the first thread, and will run the exit handlers */
};

/* The thread writes it in one step, and the supervisor answers by clearing it. */
union control_request {
    uint64_t word;
    uint32_t futex;
    struct {
        uint32_t tid : 24; /* in its own PID namespace; 0 if it may make no system call */
        uint32_t kind : 8; /* enum request_kind */
        uint32_t argument;
    };
};

struct address_span {
    uint64_t start, end;
};

struct control_state {
    union control_request requests[CONTROL_REQUESTS];
    uint32_t is_attached; /* the supervisor sees all new and ended threads unasked */
    uint32_t is_polled;   /* it is awake, and will see a request without the doorbell */
    /* A thread went on with no answer: to ASK_RESCAN, or to a request that recording depends on. */
    uint32_t missed_rescan, has_given_up;
    uint32_t has_unseen_child; /* one that was forked without libc */
    uint32_t has_shut_down;    /* ASK_SHUTDOWN was asked */
    uint32_t wants_cleanup;    /* ASK_CLEANUP is to be asked */
    uint32_t is_adding;        /* the loader's last call was passed over */
    const int *loader_state;   /* r_state in glibc's struct r_debug; or NULL */
    /* The pages that hold probes, in rising order. MADV_DONTNEED would drop the probes. */
    uint32_t kept_count;
    struct address_span kept[MAX_KEPT_SPANS];
};

/* What a control hook's function does: a system call's number, or one of these. */
enum control_call {
    CALL_BY_NUMBER = 0x10000, /* syscall() */
    CALL_LOADER,
    CALL_ABORT,
    CALL_SHUTDOWN,
    CALL_CLEANUP,
};

/*
 * Lies in the process's private memory, just before the recorder's code. Control hooks use it in
 * place of the slot register, which the uprobe engine leaves alone and a program may take over.
 */
struct recorder_link {
    uint64_t magic;
    struct recorder_process *process; /* NULL when there is no channel */
    const uint8_t *fork_marker;       /* 1, on a page that fork wipes; NULL without slots */
    uint64_t may_be_unmapped;         /* no hook on munmap guards `process` */
};

#define RECORDER_LINK_MAGIC UINT64_C(0x316b6e696c6d656d)
