/*
 * The C library's descriptor of a thread, struct pthread. It lies next to the thread-local
 * variables, and both lie at the end of the stack of any thread but the first.
 */
#pragma once

#include "abi/control.h"
#include "base/units.h"
#include "snapshot/model/address_space.h"

#define MIN_STACK_BYTES (16 * KIB)

/* These count from the start of a descriptor. */
struct thread_layout {
    uint64_t below, above; /* it and the variables reach no further */
    uint64_t thread_pointer;
};

struct thread_layout thread_layout_of(struct address_space *space);

/* Its thread pointer, if there is none. */
uint64_t descriptor_of(struct address_space *space, const struct stopped_thread *thread);
/* That of a stack which ends at `end`; or 0. */
uint64_t descriptor_before(struct address_space *space, const struct thread_layout *layout,
                           uint64_t end);
/* The memory that holds it and its thread's stack. False for the first thread's. */
bool descriptor_stack(struct address_space *space, const struct thread_layout *layout,
                      uint64_t descriptor, struct address_span *block);
