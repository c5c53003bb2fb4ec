// Sends the program a SIGTRAP at each instruction of a call.
#pragma once

#include <csignal>
#include <cstdint>
#include <initializer_list>
#include <ucontext.h>

// Calls the function with 1000 more than its DWARF number in each of KNOWN_REGISTERS.
extern "C" void call_stepping(void (*function)());
extern "C" __attribute__((visibility("hidden"))) const char stepped_return[];

#ifdef __x86_64__
static const int KNOWN_REGISTERS[] = {3, 6, 12, 13, 14, 15};

asm(R"(
    .text
call_stepping:
    .cfi_startproc
    .irp register, rbx, rbp, r12, r13, r14, r15, rax
    push %\register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\register, 0
    .endr
    mov $1003, %ebx
    mov $1006, %ebp
    .irp number, 12, 13, 14, 15
    mov $1000 + \number, %r\number
    .endr
    pushf
    orl $0x100, (%rsp)
    popf
    call *%rdi
stepped_return:
    .irp register, rax, r15, r14, r13, r12, rbp, rbx
    pop %\register
    .endr
    ret
    .cfi_endproc
)");

static void prepare_stepping(bool (*)(uintptr_t), std::initializer_list<void *>)
{
}

// For the handler. Returns the ip.
static uintptr_t take_step(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    if (registers[REG_RIP] == (greg_t)stepped_return)
        registers[REG_EFL] &= ~0x100;
    return registers[REG_RIP];
}
#else
#include <fcntl.h>
#include <unistd.h>

static const int KNOWN_REGISTERS[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};

asm(R"(
    .text
call_stepping:
    .cfi_startproc
    sub sp, sp, 96
    .cfi_def_cfa_offset 96
    .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
    str x\number, [sp, (\number - 19) * 8]
    .cfi_rel_offset \number, (\number - 19) * 8
    mov x\number, 1000 + \number
    .endr
    blr x0
stepped_return:
    .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
    ldr x\number, [sp, (\number - 19) * 8]
    .endr
    add sp, sp, 96
    ret
    .cfi_endproc
)");

// arm64 has no trap flag that a program may set. So each instruction of the chosen code gets a
// breakpoint, for one time, when one that leads to it is reached.
static struct {
    const uint32_t *place;
    uint32_t word;
} planted[1 << 16];
static size_t planted_count;
static bool (*is_chosen)(uintptr_t);
static int memory;

static void write_word(const uint32_t *place, uint32_t word)
{
    if (pwrite(memory, &word, sizeof word, (off_t)place) != sizeof word)
        _exit(1);
}

static size_t find_planted(const uint32_t *place)
{
    size_t index = planted_count;
    while (index && planted[index - 1].place != place)
        index--;
    return index;
}

static void plant(const uint32_t *place)
{
    if (!is_chosen((uintptr_t)place) || find_planted(place))
        return;
    planted[planted_count++] = {place, *place};
    write_word(place, 0xd4200000);
}

static void plant_after(const uint32_t *at, const mcontext_t &state)
{
    int32_t word = *at;
    bool is_call = word >> 26 == -27 || (word & 0xfffffc1f) == 0xd63f0000;
    bool is_direct = (word & 0x7c000000) == 0x14000000,
         is_indirect = (word & 0xfe000000) == 0xd6000000;
    if (is_direct)
        plant(at + (word << 6 >> 6));
    else if (is_indirect)
        plant((const uint32_t *)state.regs[word >> 5 & 31]);
    else if ((word & 0x7e000000) == 0x34000000 || (word & 0xff000000) == 0x54000000)
        plant(at + (word << 8 >> 13));
    else if ((word & 0x7e000000) == 0x36000000)
        plant(at + (word << 13 >> 18));
    // A wrapper takes the address to which its landing comes back just before it branches.
    if (is_call || !(is_direct || is_indirect) || (at[-1] & 0xffffffe0) == 0x10000040)
        plant(at + 1);
}

static void prepare_stepping(bool (*chooser)(uintptr_t), std::initializer_list<void *> functions)
{
    is_chosen = chooser;
    memory = open("/proc/self/mem", O_RDWR);
    for (void *function : functions)
        for (const int32_t *at : {(int32_t *)function, (int32_t *)function + 1})
            if (*at >> 26 == 5)
                plant((const uint32_t *)at + (*at << 6 >> 6));
}

static uintptr_t take_step(ucontext_t *context)
{
    const uint32_t *at = (const uint32_t *)context->uc_mcontext.pc;
    write_word(at, planted[find_planted(at) - 1].word);
    plant_after(at, context->uc_mcontext);
    return (uintptr_t)at;
}
#endif
