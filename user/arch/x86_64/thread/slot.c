#include "thread/slot.h"

#include <errno.h>
#include <glib.h>

#include "machine/cpu.h"

bool slot_assign(G_GNUC_UNUSED struct slot_table *table, const struct slot_owner *owner)
{
    THREAD_SET(owner->tid, slot, owner->address);
    /* With any other value there, its first hook would crash. A killed thread runs none. */
    errno = 0;
    return (uint64_t)THREAD_GET(owner->tid, slot) == owner->address || errno == ESRCH;
}

void slot_withdraw(G_GNUC_UNUSED struct slot_table *table, G_GNUC_UNUSED uint32_t index)
{
}

uint64_t slot_find(G_GNUC_UNUSED int memory_fd, G_GNUC_UNUSED uint64_t table,
                   const struct thread_registers *registers)
{
    return registers->slot;
}

bool slot_swap_own(G_GNUC_UNUSED struct slot_table *table, uint64_t *address)
{
    uint64_t wanted = *address;
    return !system_call6(__NR_arch_prctl, ARCH_GET_GS, (uint64_t)address, 0, 0, 0, 0) &&
           !system_call6(__NR_arch_prctl, ARCH_SET_GS, wanted, 0, 0, 0, 0);
}
