/* Which kernel driver a device number belongs to, by /sys/dev/char and /proc/devices. */
#pragma once

#include <stdint.h>

enum driver {
    DRIVER_OTHER,
    DRIVER_DRM,
    DRIVER_KFD,
    DRIVER_DMA_HEAP,
    DRIVER_DEVMM,
    DRIVER_NVIDIA,
    DRIVER_UVM,
};

struct node {
    enum driver driver;
    char device[64]; /* "drm:card0" or "dma-heap:system"; empty for the other drivers */
    char module[32]; /* what drives a DRM node: "amdgpu" */
};

/* `number` is from device_number(). */
struct node node_identify(uint64_t number);
