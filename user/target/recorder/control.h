/* The control hooks; see abi/control.h. */
#pragma once

#include "recorder/link.h"
#include "target/recorder/system.h"

/* Such a process still has its parent's slots, and must not write to them. */
static inline bool control_is_unseen_child(void)
{
    const volatile uint8_t *marker = control_link()->fork_marker;
    return !marker || !*marker;
}

/* At the entry of the site's function. Returns true if it has made the call, with the result 0. */
bool control_enter(const struct recorder_site *site, const uint64_t *arguments);
/* For a hook whose thread has no slot of this recorder. */
void control_notice_foreign_slot(const struct recorder_site *site);
void control_notice_unseen_child(struct recorder_process *process);
/* Before a call that changes these pages. False if they are the recorder's, which has then left. */
bool control_guard_memory(struct recorder_process *process, uint64_t address, uint64_t size);
