/* Gives each stopped thread its slot, by way of its slot register (see THIS_THREAD). */
#pragma once

#include "collect/engine/ptrace/channel.h"

/* Fails if the program itself uses that register. `regions` holds struct region. */
bool thread_check_slot_register(const struct tracee *tracee, pid_t tid, const GArray *regions,
                                const GArray *areas, GError **error);
/* `regions` tells the recorder which pages are the thread's stack; without it, it finds out. */
bool thread_enter_slot(pid_t tid, const struct thread_slot *slot, const GArray *regions,
                       GError **error);
void thread_mute(pid_t tid, const struct channel *channel);
/* Points it at `inert`, memory that stays readable, unless the program has changed it. */
void thread_leave_channel(pid_t tid, const struct channel *channel, uint64_t inert);
