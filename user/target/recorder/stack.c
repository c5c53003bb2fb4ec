/*
 * Reads .eh_frame for an address when it first meets it, and caches the rule, so no table is built
 * at start-up. The outer frames of a thread's last stack are reused once each word that the old
 * walk read has been compared; unlike a walk's, those loads do not wait for each other.
 */
#include "target/recorder/stack.h"

#include "target/recorder/system.h"
#include "unwind/cfi.h"
#include "unwind/walk.h"

static __attribute__((noinline)) unwind_rule work_out_rule(struct recorder_process *process,
                                                           uint64_t address, uint64_t *cached)
{
    const struct recorder_range *found = 0;
    uint32_t count = LOAD(process->range_count);
    for (const struct recorder_range *range = process->ranges; count--; range++)
        if (address < LOAD(range->end) && address >= range->start && (!found || range->fixed_rule))
            found = range;
    if (!found)
        return RULE_MISSING;

    unwind_rule rule = found->fixed_rule;
    if (!rule && found->frames.table_count) {
        /* A loader of the program's own unmaps files without telling us. */
        if (!LOAD(process->is_sandboxed) &&
            !system_can_read(process, (uint64_t)found->frames.frames))
            return RULE_MISSING;
        rule = cfi_rule_at(&found->frames, address - found->bias);
    }
    STORE(*cached, address >> RECORDER_CACHE_BITS << 32 | rule);
    return rule;
}

static inline unwind_rule find_rule(struct recorder_process *process, uint64_t address)
{
    uint64_t *cached = &process->rule_cache[address & ((1 << RECORDER_CACHE_BITS) - 1)];
    uint64_t entry = LOAD(*cached);
    return LIKELY(entry >> 32 == address >> RECORDER_CACHE_BITS)
               ? (unwind_rule)entry
               : work_out_rule(process, address, cached);
}

static inline uint64_t change_of(const struct stack_read *read)
{
    return code_address(*read->slot) ^ read->value;
}

/* The same frame can be reached by other callers. Returns how many of the words are unchanged. */
static inline uint32_t count_unchanged(const struct stack_read *reads, uint32_t count)
{
    const struct stack_read *read = reads, *end = reads + count;
    while (end - read >= 4 &&
           !(change_of(&read[0]) | change_of(&read[1]) | change_of(&read[2]) | change_of(&read[3])))
        read += 4;
    while (read < end && !change_of(read))
        read++;
    return read - reads;
}

/* Puts the `count` fresh frames inside the `kept` ones. */
static inline void remember(struct recorder_thread *thread, uint32_t kept, uint32_t count)
{
    struct known_frame *known = &thread->known[kept];
    uint32_t read_count = kept ? known[-1].read_count : 0;
    bool needs_bp = kept && known[-1].needs_bp;
    for (; count--; known++) {
        const struct known_frame *fresh = &thread->fresh[count];
        enum rule_kind kind = rule_kind(fresh->rule);
        bool has_record = kind == RULE_REALIGNED || kind == RULE_MISSING;
        if (LIKELY(known > thread->known)) {
            const struct frame_registers *caller = &known[-1].registers;
            thread->reads[read_count++] = (struct stack_read){
                (const uint64_t *)(caller->sp - rule_ra_slot(fresh->rule)), caller->ip};
            if (needs_bp && (has_record || rule_bp_slot(fresh->rule))) {
                uint64_t slot =
                    has_record ? fresh->registers.bp : caller->sp - rule_bp_slot(fresh->rule);
                thread->reads[read_count++] =
                    (struct stack_read){(const uint64_t *)slot, caller->bp};
                needs_bp = false;
            }
        }
        needs_bp |= has_record || kind == RULE_BP;
        known->registers = fresh->registers;
        known->needs_bp = needs_bp;
        known->read_count = read_count;
    }
    thread->known_count = known - thread->known;
}

/* How many of the last stack's frames may serve again. */
static inline uint32_t count_candidates(struct recorder_thread *thread)
{
    uint32_t unloads = LOAD(thread->process->unload_count), count = thread->known_count;
    bool stale = thread->known_unloads != unloads;
    thread->known_unloads = unloads;
    thread->known_count = 0;
    return !count || stale || thread->known[0].registers.sp > thread->readable_end ||
                   thread->known[count - 1].registers.sp <= thread->readable_start
               ? 0
               : count;
}

/* The wrapper of the innermost open call that lies at or above `sp`; 0 if there is none. */
static inline uint64_t next_wrapper(const struct recorder_thread *thread, uint64_t sp,
                                    uint32_t *open)
{
    while (*open && thread->wrapper_sp[*open - 1] < sp)
        --*open;
    return *open ? thread->wrapper_sp[*open - 1] : 0;
}

void stack_take(struct recorder_thread *thread, const struct frame_registers *caller,
                uint32_t depth, struct event_header *header, uint64_t *frames)
{
    struct frame_registers frame = *caller;
    struct known_frame *known = thread->known;
    uint32_t kept = count_candidates(thread), count = 0, open = thread->capture.open_count;
    uint32_t unchanged = kept ? count_unchanged(thread->reads, known[kept - 1].read_count) : 0;
    while (kept && known[kept - 1].read_count > unchanged)
        kept--;
    uint64_t wrapper = next_wrapper(thread, frame.sp, &open);
    bool is_plain = true;
    enum walk_end end;
    for (;;) {
        if (UNLIKELY(frame.sp == wrapper)) {
            frame = thread->capture.open[--open].caller;
            wrapper = next_wrapper(thread, frame.sp, &open);
            is_plain = false;
            continue;
        }
        while (kept && known[kept - 1].registers.sp < frame.sp)
            kept--;
        const struct known_frame *match = &known[kept - 1];
        if (kept && match->registers.sp == frame.sp && match->registers.ip == frame.ip &&
            (!match->needs_bp || match->registers.bp == frame.bp)) {
            end = thread->known_end;
            if (count + kept <= depth)
                break;
            kept = 0;
        }

        end = WALK_TOO_DEEP;
        if (count < depth) {
            unwind_rule rule = find_rule(thread->process, walk_rule_address(frame.ip));
            thread->fresh[count].registers = frame;
            thread->fresh[count].rule = rule;
            frames[count++] = frame.ip;
            is_plain &= rule_kind(rule) != RULE_SIGNAL && !walk_has_guessed_sp(&frame);
            end = walk_step(&frame, rule, system_read_stack, thread);
        }
        if (end != WALK_NOT_ENDED) {
            kept = 0;
            break;
        }
    }

    header->frame_count = count;
    header->kept_frames = kept;
    header->flags |= end << EVENT_WALK_SHIFT;
    if (!is_plain || end == WALK_TOO_DEEP)
        return;
    remember(thread, kept, count);
    thread->known_end = end;
}
