/* Reports an instruction that has faulted on a closed page, and lets it through. */
#include <stddef.h>

#include "target/recorder/host.h"
#include "trapper/trapper.h"

#define DIRECTION_FLAG 0x400
#define FAULT_IS_WRITE 2
#define FAULT_IS_FETCH 16
#define MAX_INSTRUCTION_SIZE 15

enum opcode {
    OP_EVEX = 0x62,
    OP_MOVS = 0xa4,
    OP_CMPS = 0xa6,
    OP_STOS = 0xaa,
    OP_VEX = 0xc4,
};

struct string_instruction {
    uint8_t opcode; /* less its lowest bit */
    uint8_t length, width;
    bool repeats;
};

static uint32_t open_steps;

/* For any other instruction, only `opcode` means something. */
static struct string_instruction read_string_instruction(const uint8_t *code)
{
    struct string_instruction found = {.width = 4};
    for (; found.length < 2 && (*code == 0xf3 || *code == 0x66); code++, found.length++) {
        found.repeats |= *code == 0xf3;
        found.width = *code == 0x66 ? 2 : found.width;
    }
    if ((*code & 0xf0) == 0x40) {
        found.width = *code++ & 8 ? 8 : found.width;
        found.length++;
    }
    found.opcode = *code & ~1;
    found.width = *code & 1 ? found.width : 1;
    found.length++;
    return found;
}

/* Masked moves of AVX, gathers and scatters. */
static bool depends_on_vectors(const uint8_t *code)
{
    uint8_t opcode = code[*code == OP_EVEX ? 4 : 3] & ~3;
    return (*code == OP_VEX || *code == OP_EVEX) && (code[1] & 7) == 2 &&
           (opcode == 0x2c || opcode == 0x8c || opcode == 0x90 || opcode == 0xa0);
}

/* Stepping would take two signals for each element. It must not fault here, where all is blocked.
 */
static bool can_run_whole(const struct context *context, struct string_instruction string)
{
    uint64_t bytes = saturating_product(context->rcx, string.width);
    if (!string.repeats || (context->flags & DIRECTION_FLAG))
        return false;
    if (string.opcode != OP_MOVS && string.opcode != OP_STOS)
        return false;
    uint64_t read_bytes = string.opcode == OP_MOVS ? bytes : 0;
    pages_open(context->rdi, bytes);
    pages_open(context->rsi, read_bytes);
    return life_can_write(context->rdi, bytes) &&
           (!read_bytes || life_can_read_all(context->rsi, read_bytes));
}

#define RUN(instruction)                                                          \
    __asm__ volatile("rep " instruction                                           \
                     : "+D"(context->rdi), "+S"(context->rsi), "+c"(context->rcx) \
                     : "a"(context->rax)                                          \
                     : "memory")
#define RUN_AT_WIDTH(name)      \
    if (string.width == 1)      \
        RUN(name "b");          \
    else if (string.width == 2) \
        RUN(name "w");          \
    else if (string.width == 4) \
        RUN(name "l");          \
    else                        \
        RUN(name "q")

static void run_whole(struct context *context, struct string_instruction string)
{
    if (string.opcode == OP_MOVS) {
        RUN_AT_WIDTH("movs");
    } else {
        RUN_AT_WIDTH("stos");
    }
    context->rip += string.length;
}

static void report(struct recorder_thread *thread, const struct context *context,
                   const uint8_t *code, uint64_t repeats)
{
    /* The walks must not fault here, and Python's leads all over the heap. */
    if (thread->process->python.interpreters && !trapper.is_for_watches)
        pages_open_all();
    pages_open(thread->readable_start, thread->readable_end - thread->readable_start);
    struct host host = {.thread = thread};
    struct event *event = host_begin_event(&host);
    if (!event)
        return;
    struct trapped_state *state = (struct trapped_state *)event->words;
    bool with_vectors = depends_on_vectors(code);
    registers_read(context, state, with_vectors);
    state->ip = context->rip;
    state->fault_address = context->fault_address;
    state->is_write = context->error & FAULT_IS_WRITE;
    state->repeats = repeats;
    __builtin_memcpy(state->code, code, sizeof state->code);
    uint64_t size = with_vectors ? sizeof *state : offsetof(struct trapped_state, vectors);
    uint64_t now = host_now(&host), kind = TRAP_ACCESS;
    event->header = (struct event_header){.time = now, .row = TRAP_ROW, .frame_count = size / 8};
    host_end_event(&host, event);

    uint32_t depth = thread->settings.stack_depth;
    thread->settings.stack_depth = depth ? depth : 1;
    host_send(&host, &(struct event_header){.time = now, .row = TRAP_ROW, .value_count = 1}, &kind,
              &(struct frame_registers){context->rip | FRAME_IS_EXACT, context->rsp, context->rbp});
    thread->settings.stack_depth = depth;
}

static bool is_the_programs(const struct recorder_thread *thread, uint64_t ip)
{
    const struct trap_setup *setup = &thread->process->trap;
    return (ip < setup->recorder_start || ip >= setup->recorder_end) &&
           (ip < (uint64_t)trapper_start || ip >= (uint64_t)trapper_variables);
}

static uint64_t value_at(const struct recorder_thread *thread, uint64_t address)
{
    uint64_t value;
    system_copy(thread, &value, address, sizeof value);
    return value;
}

static void report_values(struct recorder_thread *thread)
{
    uint64_t address = thread->written_address;
    thread->written_address = 0;
    if (address && !thread->is_busy)
        life_send(TRAP_WRITTEN, address, thread->old_value, value_at(thread, address), 0);
}

bool steps_own_fault(const struct details *details, const struct context *context)
{
    /* The kernel gives the key that the page has now, which another thread may just have taken. */
    if (trapper.key)
        return details->code == SEGV_PKUERR && (details->key == trapper.key || !details->key);
    /* Likewise, another thread may just have released the page. */
    uint64_t address = context->fault_address;
    return details->code == SEGV_ACCERR && !(context->error & FAULT_IS_FETCH) &&
           (pages_are_closed(address, 1) ||
            (context->error & FAULT_IS_WRITE ? life_can_write : life_can_read_all)(address, 1));
}

bool steps_include(const struct context *context)
{
    return (context->flags & TRAP_FLAG) && steps_are_open();
}

void steps_begin(struct context *context)
{
    /* A step faults again on a second page, or if a handler of the program's came in between. */
    if (!trapper.key && (!pages_open(context->fault_address, 1) || steps_include(context)))
        return;
    struct recorder_thread *thread = life_check();
    if (!thread) {
        key_set_in(context, false);
        return;
    }
    uint8_t code[MAX_INSTRUCTION_SIZE + 1] = {0};
    system_copy(thread, code, context->rip, MAX_INSTRUCTION_SIZE);
    struct string_instruction string = read_string_instruction(code);
    bool runs_whole = can_run_whole(context, string);
    uint64_t near = blocks_find_near(context->fault_address);
    /* These reach further than the address of their fault. */
    bool may_matter = runs_whole || string.opcode == OP_MOVS || string.opcode == OP_CMPS ||
                      depends_on_vectors(code) || near;
    if (may_matter && is_the_programs(thread, context->rip) &&
        (trapper.rests_closed || thread->is_in_kernel)) {
        if (thread->is_busy)
            count_loss(thread->process);
        else
            report(thread, context, code, runs_whole ? context->rcx : 1);
        if (trapper.is_for_watches) {
            thread->written_address = near ? near : context->fault_address;
            thread->old_value = value_at(thread, thread->written_address);
        }
    }

    if (runs_whole) {
        run_whole(context, string);
        report_values(thread);
        return;
    }
    /* A fault halfway through a gather could end the step early. */
    if (depends_on_vectors(code))
        pages_open_all();
    key_set_in(context, false);
    context->flags |= TRAP_FLAG;
    __atomic_add_fetch(&open_steps, 1, __ATOMIC_SEQ_CST);
}

bool steps_are_open(void)
{
    return LOAD(open_steps);
}

bool steps_end(struct context *context)
{
    if (!steps_are_open())
        return false;
    __atomic_sub_fetch(&open_steps, 1, __ATOMIC_SEQ_CST);
    struct recorder_thread *thread = trapper.is_for_watches ? life_check() : 0;
    if (thread)
        report_values(thread);
    context->flags &= ~TRAP_FLAG;
    key_set_in(context, true);
    return true;
}
