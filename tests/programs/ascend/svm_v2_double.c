/*
 * The ioctls of svm 2, as hicann/driver makes them in src/ascend_hal/svm/v2/devmm/
 * (devmm_virt_interface.c, devmm_svm.c), and answers them in src/sdk_driver/svm/v2/
 * (command/ioctl/svm_ioctl.h, master/comm/devmm_proc_info.c).
 */
#include <errno.h>

#include "svm.h"

#define FIRST_PHYSICAL 8 /* as in a container */

enum advice {
    HUGE_PAGES = 0x4,
    POPULATE = 0x8,
    LOCK_DEVICE = 0x80,
    ON_HOST = 0x200,
};

struct request {
    uint32_t logical_device, device, function;
    union {
        struct {
            uint64_t address, size;
            uint32_t advice;
        } pages;
        struct {
            uint32_t id, numa_node;
            uint64_t size, flags;
            uint32_t side;
        } create;
        struct {
            uint32_t id, side;
        } release;
        uint64_t others[40];
    };
};

#define WRITE(number) _IOW('M', number, struct request)
#define EXCHANGE(number) _IOWR('M', number, struct request)

static int create(int node, struct block *block)
{
    static uint32_t ids[HOST + 1];
    struct request request = {.device = block->device,
                              .create = {.size = block->size, .side = block->device != HOST}};
    struct request reply = request;
    reply.logical_device = block->device;
    reply.device += block->device == HOST ? 0 : FIRST_PHYSICAL;
    reply.create.id = block->id = ids[block->device]++;
    double_will(block->size > CARD_BYTES ? (struct answer){.error = ENOMEM}
                                         : (struct answer){&reply, sizeof reply, 0, NULL});
    return ioctl(node, EXCHANGE(50), &request);
}

static void release(int node, const struct block *block)
{
    struct request pages = {.pages = {.address = block->address}};
    struct request piece = {.device = block->device, .release = {block->id, block->device != HOST}};
    if (block->is_physical)
        ACCEPTED(node, EXCHANGE(51), piece);
    else
        ACCEPTED(node, WRITE(4), pages);
}

static int allocate(int node, struct block *block)
{
    if (block->is_physical)
        return create(node, block);
    struct request request = {.pages = {block->address, block->size, 0}};
    ACCEPTED(node, WRITE(3), request);
    request.device = block->device == HOST ? 0 : block->device;
    request.pages.advice = block->is_managed       ? HUGE_PAGES
                           : block->device == HOST ? ON_HOST
                                                   : HUGE_PAGES | POPULATE | LOCK_DEVICE;
    double_will((struct answer){.error = block->size > CARD_BYTES ? ENOMEM : 0});
    int result = ioctl(node, WRITE(13), &request);
    if (result)
        release(node, block);
    return result;
}

static void close_device(int node, uint32_t device)
{
    struct request request = {.device = device};
    ACCEPTED(node, WRITE(42), request);
}

const struct svm SVM_V2 = {allocate, release, close_device};
