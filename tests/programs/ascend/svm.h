/* What the HAL's double asks of either version of the memory driver. /dev/null is its node. */
#pragma once

#include <stdbool.h>

#include "../drivers/kernel_double.h"
#include "ascend.h"

#define HOST 65
#define CARD_BYTES (1024 * MIB)

struct block {
    uint64_t address, size;
    uint32_t device; /* the HAL's number, or HOST */
    bool is_physical, is_managed;
    uint32_t id, references;
    void *mapped_at;
};

struct svm {
    int (*allocate)(int node, struct block *block);
    void (*release)(int node, const struct block *block);
    /* If there is none, the HAL releases each of the device's blocks. */
    void (*close_device)(int node, uint32_t device);
};

extern const struct svm SVM_V2, SVM_V3;
