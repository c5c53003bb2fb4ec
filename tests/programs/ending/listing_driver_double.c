/* A CUDA driver that, as a real one does, keeps a list of the buffers that it has given out. */
#define DOUBLE_STATUS int
#include "../device_double.h"

struct buffer {
    struct buffer *next;
    uint64_t address;
};

int cuMemAlloc_v2(uint64_t *address, size_t size);

struct buffer *driver_buffers;
uint64_t driver_latest;

SITE int cuMemAlloc_v2(uint64_t *address, size_t size)
{
    struct buffer *buffer = malloc(sizeof *buffer);
    int status = take_from(UINT64_C(0x6a3c51200000), &buffer->address, size);
    buffer->next = driver_buffers;
    driver_buffers = buffer;
    *address = driver_latest = buffer->address;
    return pass_on(status);
}
