/* python_walk.h, hosted in the traced process. */
#include "target/recorder/python.h"

#include "target/recorder/host.h"

typedef struct recorder_thread python_thread;
typedef void python_context;
#define PYTHON_STEP static inline
#define PYTHON_REMEMBERS_CODE

#include "unwind/python_walk.h"

static __attribute__((noinline)) bool try_page(const struct recorder_process *process,
                                               uint64_t address, uint64_t *known, uint64_t entry)
{
    if (!system_can_read(process, address & ~UINT64_C(7)))
        return false;
    STORE(*known, entry);
    return true;
}

/* The kernel is asked once for each page, and again after an unmapping that may concern it. */
CAPTURE_INLINE bool is_readable(struct recorder_process *process, uint64_t address)
{
    uint64_t page = address >> MIN_PAGE_BITS, *known = &process->python_pages[page % PYTHON_PAGES];
    uint64_t entry = page | process->python_epoch << (ADDRESS_BITS - MIN_PAGE_BITS);
    return page - 1 < (UINT64_C(1) << (ADDRESS_BITS - MIN_PAGE_BITS)) - 1 &&
           (LIKELY(*known == entry) || try_page(process, address, known, entry));
}

/* Of at most a page. */
CAPTURE_INLINE bool are_readable(struct recorder_process *process, uint64_t address, uint32_t size)
{
    uint64_t last = address + size - 1;
    return is_readable(process, address) &&
           (LIKELY(!((address ^ last) >> MIN_PAGE_BITS)) || is_readable(process, last));
}

CAPTURE_INLINE bool python_read(python_thread *thread, void *to, uint64_t address, uint32_t size)
{
    if (!are_readable(thread->process, address, size))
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

#define FIELD(type, object, offset) (*(const type *)((object) + (offset)))
/* Every layout has the fields that are read here within this, or within MIN_CODE_BYTES. */
#define FRAME_BYTES 112

CAPTURE_INLINE struct known_code *known_code_at(python_thread *thread, uint64_t code)
{
    return &thread->codes[(code >> 4 ^ code >> 12) % KNOWN_CODES];
}

/* Its serial number, where code has one. Otherwise it only makes a mix-up less likely. */
CAPTURE_INLINE uint64_t stamp_of(const struct python_layout *layout, uint64_t code)
{
    return layout->code_version ? FIELD(uint32_t, code, layout->code_version)
                                : FIELD(uint64_t, code, layout->code_lines);
}

CAPTURE_INLINE void python_remember_code(python_thread *thread)
{
    const struct python_walk *walk = &thread->python;
    const struct python_layout *layout = &walk->runtime.layout;
    if (!are_readable(thread->process, walk->code, MIN_CODE_BYTES))
        return;
    uint64_t stamp = stamp_of(layout, walk->code);
    *known_code_at(thread, walk->code) = (struct known_code){
        walk->code, stamp, FRAME_IS_PYTHON | walk->id << PYTHON_INSTRUCTION_BITS,
        layout->code_version && stamp ? UINT64_MAX : thread->python_walks};
}

/* The word of a frame that runs known code; or 0. */
CAPTURE_INLINE uint64_t word_of_known_frame(python_thread *thread,
                                            const struct python_layout *layout, uint64_t frame)
{
    uint64_t code = FIELD(uint64_t, frame, layout->frame_code) & ~REFERENCE_TAGS;
    struct known_code *known = known_code_at(thread, code);
    if (known->address != code || known->last_walk < thread->first_trusted_walk ||
        !are_readable(thread->process, code, MIN_CODE_BYTES) ||
        known->stamp != stamp_of(layout, code) ||
        (layout->frame_copy && FIELD(uint32_t, frame, layout->frame_copy)))
        return 0;
    if (known->last_walk < thread->python_walks)
        known->last_walk = thread->python_walks;
    return known->frame | python_place(layout, FIELD(int64_t, frame, layout->frame_instruction),
                                       code + layout->code_size);
}

CAPTURE_INLINE void python_take_known_frames(python_thread *thread)
{
    struct python_walk *walk = &thread->python;
    const struct python_layout *layout = &walk->runtime.layout;
    uint64_t frame = walk->frame;
    uint32_t count = walk->count, depth_left = walk->depth_left;
    for (; count < MAX_PYTHON_WORDS - 1 && depth_left && frame &&
           are_readable(thread->process, frame, FRAME_BYTES);
         frame = FIELD(uint64_t, frame, layout->frame_previous)) {
        bool is_entry = FIELD(uint8_t, frame, layout->frame_entry) >= layout->least_entry;
        if (is_entry && layout->minor >= 12) {
            if (!count || (walk->frames[count - 1] & PYTHON_ENTRY))
                break;
        } else {
            uint64_t word = word_of_known_frame(thread, layout, frame);
            if (!word)
                break;
            walk->frames[count++] = word;
            depth_left--;
        }
        if (is_entry) {
            walk->frames[count - 1] |= PYTHON_ENTRY;
            walk->entry = frame;
        }
    }
    walk->frame = frame;
    walk->count = count;
    walk->depth_left = depth_left;
}

/*
 * Code with no serial number is known to be the same within one walk. It is also the same as in the
 * last walk if every allocation of its size has a walk, and no other thread has made one since:
 * other code could have taken its place only by an allocation, while this was on no stack.
 */
static void begin_walk(struct recorder_thread *thread)
{
    struct recorder_process *process = thread->process;
    bool follows_own = process->last_python_walker == thread;
    if (!follows_own)
        process->last_python_walker = thread;
    thread->first_trusted_walk =
        ++thread->python_walks -
        (follows_own && process->sees_python_objects && !process->may_miss_code);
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

static void forget_pages(struct recorder_process *process, uint64_t address, uint64_t size)
{
    if (size >> MIN_PAGE_BITS >= PYTHON_PAGES) {
        __atomic_fetch_add(&process->python_epoch, 1, __ATOMIC_SEQ_CST);
        return;
    }
    for (uint64_t i = 0; i <= size >> MIN_PAGE_BITS; i++)
        STORE(process->python_pages[((address >> MIN_PAGE_BITS) + i) % PYTHON_PAGES], 0);
}

uint32_t python_stack_take(struct recorder_thread *thread, uint64_t time)
{
    struct recorder_process *process = thread->process;
    if (!process->hooks_unmapping)
        forget_pages(process, 0, ANY_PAGES);
    uint32_t generation = thread->python.runtime.generation;
    thread->python.runtime = process->python;
    if (thread->python.runtime.generation != generation)
        for (uint32_t i = 0; i < KNOWN_CODES; i++)
            STORE(thread->codes[i].address, 0);
    thread->python.time = time;
    thread->python.count = 0;
    begin_walk(thread);
    bool is_counted = process->is_threaded;
    if (is_counted)
        __atomic_fetch_add(&process->python_walkers, 1, __ATOMIC_SEQ_CST);
    if (is_running(process))
        python_take_stack(0, thread, thread->settings.python_depth);
    if (is_counted)
        __atomic_fetch_sub(&process->python_walkers, 1, __ATOMIC_SEQ_CST);
    return thread->python.count;
}

void python_before_unmapping(struct recorder_thread *thread, bool by_loader, uint64_t address,
                             uint64_t size)
{
    struct recorder_process *process = thread->process;
    bool is_ending =
        LOAD(process->python_is_running) && python_word(thread, process->python.finalizing);
    if (is_ending || by_loader)
        STORE(process->python_is_running, false);
    forget_pages(process, address, size);
    /* Finalisation frees the frames of daemon threads, and one may have just begun its walk. */
    if (is_ending)
        system_wait_briefly_for_zero(process, &process->python_walkers);
}
