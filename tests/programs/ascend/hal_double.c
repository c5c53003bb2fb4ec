/*
 * A double of libascend_hal, after hicann/driver's src/ascend_hal/svm/. It has no cache, so each
 * block reaches the driver. DOUBLE_SVM=3 chooses that version of the driver.
 */
#include "svm.h"
#undef REFUSED /* the next header has its own */
#include "../device_double.h"

static struct block blocks[256];
static size_t block_count;
static const struct svm *svm;
static int node;

__attribute__((constructor)) static void open_driver(void)
{
    svm = strcmp(getenv("DOUBLE_SVM") ?: "", "3") ? &SVM_V2 : &SVM_V3;
    node = open_node("/dev/null");
}

static int add(void **out, struct block block)
{
    block.address = 0x500000000000 + (block_count << 32);
    block.references = 1;
    if (svm->allocate(node, &block) != 0)
        return REFUSED;
    MUST(block_count < COUNT_OF(blocks));
    blocks[block_count++] = block;
    *out = (void *)block.address;
    return 0;
}

static int allocate(void **out, uint64_t size, uint64_t flags)
{
    return add(out,
               (struct block){.size = size,
                              .device = (flags & HAL_KIND) == HAL_HOST ? HOST : flags % HAL_DEVICE,
                              .is_managed = (flags & HAL_KIND) == HAL_MANAGED});
}

/* By its address or handle, or by where it is mapped. */
static struct block *find(void *address)
{
    struct block *block = blocks;
    while (!block->references ||
           (block->address != (uint64_t)address && block->mapped_at != address))
        MUST(++block < blocks + block_count);
    return block;
}

static int drop(struct block *block)
{
    if (!--block->references)
        svm->release(node, block);
    return 0;
}

static int map(struct block *block, void *address)
{
    block->mapped_at = address;
    block->references++;
    return 0;
}

static int unmap(struct block *block)
{
    block->mapped_at = NULL;
    return drop(block);
}

static int retain(struct block *block, void **handle)
{
    *handle = (void *)block->address;
    block->references++;
    return 0;
}

static int close_device(uint32_t device)
{
    for (struct block *block = blocks; block < blocks + block_count; block++) {
        if (block->device != device || !block->references)
            continue;
        block->references = 0;
        if (!svm->close_device)
            svm->release(node, block);
    }
    if (svm->close_device)
        svm->close_device(node, device);
    return 0;
}

/* The device manager shares the node, and its commands have svm's numbers (devmng_cmd_def.h). */
static int ask_manager(void)
{
    uint64_t request[8] = {0, 0, MIB, MIB};
    return ioctl(node, _IO('M', 3), request) ?: ioctl(node, _IO('M', 50), request);
}

// clang-format off
DOES(allocate(out, size, flags), halMemAlloc, void **out, uint64_t size, uint64_t flags)
DOES(add(handle, (struct block){.size = size, .device = place->side ? place->device : HOST, .is_physical = true}), halMemCreate, void **handle, size_t size, const struct hal_place *place, uint64_t flags)
DOES(drop(find(block)), halMemFree, void *block)
DOES(drop(find(handle)), halMemRelease, void *handle)
DOES(retain(find(address), handle), halMemRetainAllocationHandle, void **handle, void *address)
DOES(map(find(handle), address), halMemMap, void *address, size_t size, size_t offset, void *handle, uint64_t flags)
DOES(unmap(find(address)), halMemUnmap, void *address)
DOES(close_device(device), drvMemDeviceClose, uint32_t device)
DOES(ask_manager(), drvGetPlatformInfo, uint32_t *info)
// clang-format on
