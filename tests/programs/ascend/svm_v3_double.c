/*
 * The requests of svm 3, as hicann/driver makes them in src/ascend_hal/svm/v3/ (assign/mpl_client/
 * mpl_client.c, assign/mpl/mpl_user.c, umc/umc_client.c): an ioctl for the host's memory, and a
 * message for a device's.
 */
#include "svm.h"

#define DRIVER_EVENT 27
#define OUT_OF_MEMORY 6

enum subevent {
    FILL = 128,
    POPULATE = 130,
    DEPOPULATE,
};

struct pages {
    uint64_t address, size, flags, reserved;
};

struct message {
    uint64_t header;
    struct pages pages;
};

struct host_pages {
    struct pages pages;
    uint64_t further_addresses[5];
};

/* The call succeeds even if the device refuses. */
SITE int halEschedSubmitEventSync(uint32_t device, struct event *event, int timeout,
                                  struct event_reply *reply)
{
    MUST(device < HOST && timeout);
    const struct message *message = event->message;
    *(int *)reply->buffer = message->pages.size > CARD_BYTES ? OUT_OF_MEMORY : 0;
    reply->size = reply->room;
    return 0;
}

static int send_message(const struct block *block, enum subevent subevent)
{
    struct message message = {.pages = {.address = block->address, .size = block->size}};
    int answer[1 + sizeof message.pages / sizeof(int)];
    struct event event = {
        .id = DRIVER_EVENT, .subevent = subevent, .size = sizeof message, .message = &message};
    return halEschedSubmitEventSync(block->device, &event, -1,
                                    &(struct event_reply){answer, sizeof answer, 0})
               ?: answer[0];
}

static int allocate(int node, struct block *block)
{
    struct host_pages request = {.pages = {.address = block->address, .size = block->size}};
    if (block->device == HOST)
        return ioctl(node, _IOW('U', 30, request), &request);
    return send_message(block, POPULATE) ?: send_message(block, FILL);
}

static void release(int node, const struct block *block)
{
    struct host_pages request = {.pages = {.address = block->address, .size = block->size}};
    if (block->device == HOST)
        ACCEPTED(node, _IOW('U', 31, request), request);
    else
        MUST(send_message(block, DEPOPULATE) == 0);
}

const struct svm SVM_V3 = {allocate, release, NULL};
