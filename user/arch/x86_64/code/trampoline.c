#include "code/trampoline.h"

#include <string.h>

#include "code/decoder.h"

#define ALIGNMENT 16

#define CALL "\xe8"
#define JMP "\xe9"
#define JZ "\x0f\x84"
#define CALL_MEMORY "\xff\x15"
#define JMP_MEMORY "\xff\x25"
#define PUSH_MEMORY "\xff\x35"
#define LEA_RCX "\x48\x8d\x0d"
#define PUSH_RBP "\x55"
#define MOV_RSP_RBP "\x48\x89\xe5"
#define LEAVE "\xc9"
#define RET "\xc3"
#define RETURN_ZERO "\x31\xc0" RET

/* Opcodes of instructions between a register and the stack. */
enum {
    OP_STORE = 0x89,
    OP_LOAD = 0x8b,
    OP_LEA = 0x8d,
    OP_GROUP = 0xff
};
enum {
    RSP = 4,
    RBP = 5,
    GROUP_PUSH = 6
};

static const uint8_t DWARF_NUMBERS[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

struct emitter {
    GByteArray *code;
    uint64_t base;
    struct cfi_writer *rules;
    uint64_t site, original;
    unsigned stack_words;
};

static uint64_t here(const struct emitter *out)
{
    return out->base + out->code->len;
}

/* For rules that hold from the next instruction on. */
static struct cfi_writer *rules_here(const struct emitter *out)
{
    cfi_advance_to(out->rules, out->code->len);
    return out->rules;
}

static void emit(struct emitter *out, const void *bytes, size_t size)
{
    g_byte_array_append(out->code, bytes, size);
}

static void emit_to(struct emitter *out, const char *opcode, uint64_t target)
{
    x86_emit_relative(out->code, out->base, opcode, target);
}

/* OPCODE between a register and offset(%rsp). None of those used changes the flags. */
static void emit_stack(struct emitter *out, uint8_t opcode, uint8_t reg, int32_t offset)
{
    const uint8_t head[] = {0x48 | (reg >> 3) << 2, opcode, 0x84 | (reg & 7) << 3, 0x24};
    emit(out, head, sizeof head);
    emit(out, &offset, sizeof offset);
}

static void align(struct emitter *out, unsigned offset)
{
    while ((out->code->len + offset) % ALIGNMENT)
        emit(out, &(uint8_t){BREAKPOINT}, 1);
}

static void emit_moved_prologue(struct emitter *out, const struct prologue *prologue, uint64_t bias,
                                uint64_t moved[JUMP_SIZE])
{
    prologue_emit(prologue, bias, out->code, out->base, moved);
    for (guint i = 0; prologue->size && i < prologue->instructions->len; i++) {
        const struct instruction *old =
            &g_array_index(prologue->instructions, struct instruction, i);
        guint offset = moved[old->address - prologue->address] - out->base;
        cfi_advance_to(out->rules, offset);
        cfi_stands_for(out->rules, old->address + bias);
        if (old->flow == FLOW_CALL) {
            cfi_advance_to(out->rules, offset + MOVED_CALL_PUSH_SIZE);
            cfi_at_entry(out->rules);
        }
    }
    cfi_advance_to(out->rules, out->code->len - JUMP_SIZE);
    cfi_stands_for(out->rules, prologue->address + prologue->size + bias);
}

/* The wrapper's frame is gone by now. */
static void emit_leave(struct emitter *out)
{
    cfi_at_entry(rules_here(out));
    emit_to(out, CALL_MEMORY, out->site + offsetof(struct recorder_site, leave));
    uint32_t distance = here(out) - out->site;
    emit(out, RET, 1);
    emit(out, &distance, sizeof distance);
}

/* The stack arguments; or else the frame marker, and a word other than 0 to align the stack. */
static unsigned plain_frame_words(const struct emitter *out)
{
    return out->stack_words ? out->stack_words : 2;
}

static void emit_plain_wrapper(struct emitter *out, uint64_t marker_stored_at)
{
    emit(out, PUSH_RBP, strlen(PUSH_RBP));
    cfi_define_cfa(rules_here(out), DWARF_SP, 16);
    cfi_saved_at(out->rules, DWARF_BP, 16);
    emit(out, MOV_RSP_RBP, strlen(MOV_RSP_RBP));
    cfi_define_cfa(rules_here(out), DWARF_BP, 16);
    for (unsigned i = 0; i < out->stack_words; i++) /* the last argument first */
        emit_stack(out, OP_GROUP, GROUP_PUSH, 8 + 8 * (int32_t)out->stack_words);
    if (!out->stack_words) {
        emit_to(out, PUSH_MEMORY, marker_stored_at);
        emit(out, PUSH_RBP, strlen(PUSH_RBP));
    }
    emit_to(out, CALL, out->original);
    emit(out, LEAVE, strlen(LEAVE));
    cfi_saved_at(rules_here(out), DWARF_BP, 0);
    emit_leave(out);
}

/* See code/landing.h. */
static void emit_unwindable_wrapper(struct emitter *out, const struct landing *landing,
                                    uint64_t landing_stored_at)
{
    int32_t size = (int32_t)landing->frame_size;
    uint8_t called = landing->saved[0].number;
    const char lea_called[] = {0x48 | (called >> 3) << 2, (char)OP_LEA, 0x05 | (called & 7) << 3,
                               0};
    emit_stack(out, OP_LEA, RSP, 8 - size);
    cfi_define_cfa(rules_here(out), DWARF_SP, size);
    for (int i = 0; i < CALLEE_SAVED; i++)
        if (landing->saved[i].slot)
            emit_stack(out, OP_STORE, landing->saved[i].number,
                       size - (int32_t)landing->saved[i].slot);
    cfi_saved_at(rules_here(out), DWARF_NUMBERS[called], landing->saved[0].slot);
    if (landing->has_frame_pointer)
        cfi_saved_at(out->rules, DWARF_BP, 16);
    for (int32_t at = 0; at < (int32_t)out->stack_words * 8; at += 8) {
        emit_stack(out, OP_LOAD, called, size + at);
        emit_stack(out, OP_STORE, called, at);
    }
    if (landing->has_frame_pointer)
        emit_stack(out, OP_LEA, RBP, size - 16);
    emit_to(out, lea_called,
            here(out) + strlen(lea_called) + strlen(PUSH_MEMORY) + strlen(JMP) +
                3 * sizeof(int32_t));
    emit_to(out, PUSH_MEMORY, landing_stored_at);
    cfi_define_cfa(rules_here(out), DWARF_SP, size + 8);
    emit_to(out, JMP, out->original);

    /* The landing's call has pushed one more word. */
    emit_stack(out, OP_LOAD, called, size + 8 - (int32_t)landing->saved[0].slot);
    if (landing->has_frame_pointer)
        emit_stack(out, OP_LOAD, RBP, size + 8 - 16);
    cfi_saved_at(rules_here(out), DWARF_NUMBERS[called], 0);
    cfi_saved_at(out->rules, DWARF_BP, 0);
    emit_stack(out, OP_LEA, RSP, size);
    emit_leave(out);
}

void trampoline_emit(const struct trampoline_spec *spec, GByteArray *code, uint64_t base,
                     struct cfi_writer *rules, struct trampoline *result)
{
    const struct landing *landing = spec->landing;
    struct emitter out = {code, base, rules, .stack_words = spec->stack_words};
    align(&out, 0);
    out.original = here(&out);
    emit_moved_prologue(&out, spec->prologue, spec->bias, result->moved);
    uint64_t pushed = landing ? landing->address : spec->frame_marker;
    align(&out, sizeof pushed + sizeof(struct recorder_site));
    uint64_t stored_at = here(&out);
    emit(&out, &pushed, sizeof pushed);

    struct recorder_site site = spec->site;
    site.original = out.original;
    site.wrapper_size = landing ? landing->frame_size : 16 + 8 * plain_frame_words(&out);
    out.site = here(&out);
    emit(&out, &site, sizeof site);

    result->entry = result->jumped_to = here(&out);
    cfi_at_entry(rules_here(&out));
    uint64_t enter = out.site + offsetof(struct recorder_site, enter);
    if (site.style == HOOK_QUICK) {
        emit_to(&out, LEA_RCX, out.site);
        emit_to(&out, JMP_MEMORY, enter);
        return;
    }
    emit_to(&out, CALL_MEMORY, enter);
    emit_to(&out, spec->sees_return || site.control ? JZ : JMP, out.original);
    if (site.control)
        emit(&out, RETURN_ZERO, strlen(RETURN_ZERO));
    else if (landing)
        emit_unwindable_wrapper(&out, landing, stored_at);
    else if (spec->sees_return)
        emit_plain_wrapper(&out, stored_at);
}
