/* dma-buf heaps. Each buffer is a file of its own. */
#include "collect/probes/drivers/driver.h"

static void allocate(struct device_state *state, const struct call *call, struct driver_file *heap)
{
    struct node node = heap->node;
    struct driver_file *buffer =
        call_failed(call) ? heap : driver_new_file(state, call, (int)ioctl_u32(call, 8));
    driver_allocate(state, call, buffer, WHOLE_FILE, node.device, ioctl_u64(call, 0), false);
}

static const struct command ALLOCATE = {DRIVER_DMA_HEAP, "DMA_HEAP_IOCTL_ALLOC",
                                        .decode = allocate};
static const struct probe PROBES[] = {IOCTL_ROWS(READ_WRITE('H', 0, 24), ALLOCATE, WITH_STACK)};

const struct probe_list DMA_HEAP_PROBES = DRIVER_LIST(PROBES);
