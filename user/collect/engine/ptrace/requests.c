#include "collect/engine/ptrace/requests.h"

#include "collect/engine/ptrace/doorbell.h"
#include "collect/engine/ptrace/link.h"
#include "collect/engine/ptrace/recorder_instance.h"

static struct recorder_process *process_of(const struct image *image)
{
    const struct installation *installation = image->installation;
    return installation && installation->channel ? installation->channel->process : NULL;
}

union control_request request_read(const struct image *image, unsigned index)
{
    const struct recorder_process *process = process_of(image);
    return (union control_request){
        process ? __atomic_load_n(&process->control.requests[index].word, __ATOMIC_SEQ_CST) : 0};
}

void request_answer(const struct image *image, unsigned index, union control_request request)
{
    struct recorder_process *process = process_of(image);
    if (!process)
        return;
    /* A thread that gave up has withdrawn it, and another may have taken its place. */
    union control_request *place = &process->control.requests[index];
    __atomic_compare_exchange_n(&place->word, &request.word, 0, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    futex_wake(&place->futex);
}

static bool take_flag(uint32_t *flag)
{
    return __atomic_load_n(flag, __ATOMIC_RELAXED) &&
           __atomic_exchange_n(flag, false, __ATOMIC_SEQ_CST);
}

struct missed_requests requests_take_missed(const struct image *image)
{
    struct recorder_process *process = process_of(image);
    if (!process)
        return (struct missed_requests){0};
    struct control *control = &process->control;
    return (struct missed_requests){take_flag(&control->missed_rescan),
                                    take_flag(&control->has_given_up),
                                    take_flag(&control->has_unseen_child)};
}

void requests_set_attached(const struct image *image, bool is_attached)
{
    struct recorder_process *process = process_of(image);
    if (!process)
        return;
    __atomic_store_n(&process->control.is_attached, is_attached, __ATOMIC_SEQ_CST);
    if (image->installation->recorder)
        link_write(image, image->installation);
}

bool requests_can_be_made(const struct image *image)
{
    const struct recorder_process *process = process_of(image);
    uint64_t address = 0;
    return process && !process->is_sandboxed &&
           image_read(image, image->installation->channel->address, &address, sizeof address) &&
           address == image->installation->channel->address;
}
