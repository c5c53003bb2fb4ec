/* python_walk.h, hosted in the traced process. */
#include "target/recorder/python.h"

#include "target/recorder/host.h"

typedef struct recorder_thread python_thread;
typedef void python_context;
#define PYTHON_STEP static inline

#include "unwind/python_walk.h"

static __attribute__((noinline)) bool try_page(const struct recorder_process *process,
                                               uint64_t address, uint64_t *known, uint64_t entry)
{
    if (!system_can_read(process, address & ~UINT64_C(7)))
        return false;
    STORE(*known, entry);
    return true;
}

/* The kernel is asked once for each page, and again after any unmapping. */
CAPTURE_INLINE bool is_readable(struct recorder_process *process, uint64_t address)
{
    uint64_t page = address >> PAGE_BITS, *known = &process->python_pages[page % PYTHON_PAGES];
    uint64_t entry = page | process->python_epoch << (ADDRESS_BITS - PAGE_BITS);
    return page - 1 < (UINT64_C(1) << (ADDRESS_BITS - PAGE_BITS)) - 1 &&
           (LIKELY(*known == entry) || try_page(process, address, known, entry));
}

CAPTURE_INLINE bool python_read(python_thread *thread, void *to, uint64_t address, uint32_t size)
{
    uint64_t last = address + size - 1;
    if (!is_readable(thread->process, address) ||
        (UNLIKELY((address ^ last) >> PAGE_BITS) && !is_readable(thread->process, last)))
        return false;
    if (__builtin_constant_p(size) || size % 8) {
        __builtin_memcpy(to, (const void *)address, size);
        return true;
    }
    /* The compiler's string instruction takes longer to start than these few words take. */
    for (uint32_t i = 0; i < size / 8; i++)
        ((uint64_t *)to)[i] = ((const volatile uint64_t *)address)[i];
    return true;
}

/* The page might go between a test and a load, so the kernel reads it. */
CAPTURE_INLINE uint64_t python_shared_word(python_thread *thread, uint64_t address)
{
    uint64_t word = 0, to[] = {(uint64_t)&word, sizeof word}, from[] = {address, sizeof word};
    if (!LOAD(thread->process->is_sandboxed))
        system_call6(__NR_process_vm_readv, system_call(__NR_gettid, 0, 0, 0, 0), (uint64_t)to, 1,
                     (uint64_t)from, 1, 0);
    return word;
}

CAPTURE_INLINE uint64_t python_self(void)
{
    return cpu_thread_pointer();
}

CAPTURE_INLINE struct event *python_begin_event(python_thread *thread)
{
    return host_begin_event(&(struct host){.thread = thread});
}

CAPTURE_INLINE bool python_end_event(__attribute__((unused)) python_context *context,
                                     python_thread *thread, const struct event *event)
{
    host_end_event(&(struct host){.thread = thread}, event);
    return true;
}

/* Otherwise its library may be unloaded at any moment, so only the kernel may look at it. */
static bool is_running(struct recorder_process *process)
{
    if (LIKELY(LOAD(process->python_is_running)))
        return true;
    if (system_compare_to_zero(process, process->python.interpreters) != WORD_IS_SET ||
        system_compare_to_zero(process, process->python.finalizing) != WORD_IS_ZERO)
        return false;
    STORE(process->python_is_running, true);
    return true;
}

static void forget_pages(struct recorder_process *process)
{
    __atomic_fetch_add(&process->python_epoch, 1, __ATOMIC_SEQ_CST);
}

uint32_t python_stack_take(struct recorder_thread *thread, uint64_t time)
{
    struct recorder_process *process = thread->process;
    if (!process->hooks_unmapping)
        forget_pages(process);
    thread->python.runtime = process->python;
    thread->python.time = time;
    thread->python.count = 0;
    __atomic_fetch_add(&process->python_walkers, 1, __ATOMIC_SEQ_CST);
    if (is_running(process))
        python_take_stack(0, thread, thread->settings.python_depth);
    __atomic_fetch_sub(&process->python_walkers, 1, __ATOMIC_SEQ_CST);
    return thread->python.count;
}

void python_before_unmapping(struct recorder_thread *thread, bool by_loader)
{
    struct recorder_process *process = thread->process;
    bool is_ending =
        LOAD(process->python_is_running) && python_word(thread, process->python.finalizing);
    if (is_ending || by_loader)
        STORE(process->python_is_running, false);
    forget_pages(process);
    /* Finalisation frees the frames of daemon threads, and one may have just begun its walk. */
    if (is_ending)
        system_wait_briefly_for_zero(process, &process->python_walkers);
}
