/* Gives each stopped thread its slot (see thread/slot.h). */
#pragma once

#include "collect/engine/ptrace/channel.h"

/* Fails if the program itself uses the register that is to point at it. `regions` holds struct
 * region. */
bool thread_check_slot_register(const struct tracee *tracee, pid_t tid, const GArray *regions,
                                const GArray *areas, GError **error);
/* `regions` tells the recorder which pages are the thread's stack; without it, it finds out. */
bool thread_enter_slot(pid_t tid, const struct thread_slot *slot, const GArray *regions,
                       GError **error);
/* For a thread that has ended. */
void thread_leave_slot(struct thread_slot *slot);
void thread_mute(pid_t tid, const struct channel *channel);
/* Points it at `inert`, memory that stays readable, unless the program has changed it. */
void thread_leave_channel(pid_t tid, const struct channel *channel, uint64_t inert);
