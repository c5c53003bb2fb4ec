/* Each wrapper keeps a frame record at the top of its frame, as recorder/frames.h expects. */
#include "code/trampoline.h"

#define ALIGNMENT 16
#define RECORD_BYTES 16
#define MARKER_BYTES 32
#define OP_PUSH_RECORD 0xa9bf7bfdU /* stp x29, x30, [sp, #-16]! */
#define OP_POP_RECORD 0xa8c17bfdU  /* ldp x29, x30, [sp], #16 */
#define OP_PEEK_RECORD 0xa9407bfdU /* ldp x29, x30, [sp] */
#define OP_BRANCH_UNLESS_ZERO(reg, words) (0x35000000U | (words) << 5 | (reg))
#define ZERO_REGISTER 31

struct emitter {
    struct assembler out;
    struct cfi_writer *rules;
    uint64_t site, original;
    unsigned stack_words;
};

static void emit(struct emitter *emitter, uint32_t word)
{
    asm_word(&emitter->out, word);
}

/* For rules that hold from the next instruction on. */
static struct cfi_writer *rules_here(const struct emitter *emitter)
{
    cfi_advance_to(emitter->rules, emitter->out.code->len);
    return emitter->rules;
}

static void align(struct emitter *emitter)
{
    while (emitter->out.code->len % ALIGNMENT)
        asm_bytes(&emitter->out, "", 1);
}

static void describe_record(struct emitter *emitter)
{
    cfi_define_cfa(rules_here(emitter), SP, RECORD_BYTES);
    cfi_saved_at(emitter->rules, FP, RECORD_BYTES);
    cfi_saved_at(emitter->rules, LR, HOOK_RETURN_SLOT);
}

static void emit_pop_record(struct emitter *emitter)
{
    emit(emitter, OP_POP_RECORD);
    cfi_at_entry(rules_here(emitter));
    cfi_saved_at(emitter->rules, FP, 0);
}

/* With sp at the record. `member` is the site's `enter` or `leave`. */
static void emit_recorder_call(struct emitter *emitter, size_t member)
{
    asm_take_address(&emitter->out, X17, emitter->site);
    asm_load_from(&emitter->out, X16, emitter->site + member);
    emit(emitter, OP_CALL_TO(X16));
}

static void emit_leave(struct emitter *emitter)
{
    emit_recorder_call(emitter, offsetof(struct recorder_site, leave));
    emit_pop_record(emitter);
    emit(emitter, OP_RETURN_TO(LR));
}

/* From sp at the record to a frame of `size` bytes, with the stack arguments at its bottom. */
static void emit_frame(struct emitter *emitter, uint32_t size)
{
    emit(emitter, OP_SUBTRACT(SP, SP, size - RECORD_BYTES));
    cfi_define_cfa(rules_here(emitter), SP, size);
    for (uint32_t at = 0; at < emitter->stack_words * 8; at += 8) {
        emit(emitter, OP_LOAD(X16, SP, size + at));
        emit(emitter, OP_STORE(X16, SP, at));
    }
}

/* See recorder/marker.inc. */
static void emit_plain_wrapper(struct emitter *emitter, uint32_t size, uint64_t marker)
{
    uint32_t record = size - RECORD_BYTES, markers = record - MARKER_BYTES;
    emit_frame(emitter, size);
    asm_load_number(&emitter->out, X16, marker);
    emit(emitter, OP_ADD(X17, SP, record));
    emit(emitter, OP_STORE(X17, SP, markers));
    emit(emitter, OP_STORE(X16, SP, markers + 8));
    emit(emitter, OP_STORE(X16, SP, markers + 24));
    emit(emitter, OP_ADD(FP, SP, markers));
    asm_branch(&emitter->out, OP_BRANCH_AND_LINK, emitter->original);
    emit(emitter, OP_ADD(SP, SP, size - RECORD_BYTES));
    describe_record(emitter);
    emit_leave(emitter);
}

/* See code/landing.h. The return address stays in the record, whose other word may be taken. */
static void emit_unwindable_wrapper(struct emitter *emitter, const struct landing *landing)
{
    struct assembler *out = &emitter->out;
    uint32_t size = landing->frame_size, called = landing->called;
    const uint32_t *slots = landing->slots;
    emit(emitter, OP_PEEK_RECORD);
    cfi_saved_at(rules_here(emitter), FP, 0);
    emit_frame(emitter, size);
    for (uint32_t reg = FIRST_CALLEE_SAVED; reg < LR; reg++)
        if (slots[reg])
            emit(emitter, OP_STORE(reg, SP, size - slots[reg]));
    cfi_saved_at(rules_here(emitter), called, slots[called]);
    cfi_saved_at(emitter->rules, FP, slots[FP]);
    emit(emitter, OP_MOVE(X17, LR));
    emit(emitter, OP_ADD(X16, SP, size));
    emit(emitter, landing->is_signed ? OP_PACIA1716 : OP_NOP);
    emit(emitter, OP_STORE(X17, SP, size - slots[LR]));
    bool record_is_signed = landing->is_signed && slots[LR] == HOOK_RETURN_SLOT;
    if (record_is_signed)
        cfi_toggle_signing(rules_here(emitter));
    emit(emitter, OP_ADD(FP, SP, size - (landing->fp_offset ?: slots[FP])));
    asm_load_number(out, LR, landing->address);
    asm_take_address(out, called, asm_here(out) + 2 * INSTRUCTION_BYTES);
    asm_branch(out, OP_BRANCH, emitter->original);

    emit(emitter, OP_LOAD(called, SP, size - slots[called]));
    emit(emitter, OP_LOAD(FP, SP, size - slots[FP]));
    cfi_saved_at(rules_here(emitter), called, 0);
    cfi_saved_at(emitter->rules, FP, 0);
    if (record_is_signed) {
        emit(emitter, OP_LOAD(LR, SP, size - HOOK_RETURN_SLOT));
        emit(emitter, OP_XPACLRI);
        emit(emitter, OP_STORE(LR, SP, size - HOOK_RETURN_SLOT));
        cfi_toggle_signing(rules_here(emitter));
    }
    emit(emitter, OP_STORE(FP, SP, size - RECORD_BYTES));
    emit(emitter, OP_ADD(SP, SP, size - RECORD_BYTES));
    describe_record(emitter);
    emit_leave(emitter);
}

/* The function has signed its return address already, and its moved prologue does so again. */
static void emit_unsigning(struct emitter *emitter, uint32_t signing)
{
    cfi_toggle_signing(rules_here(emitter));
    emit(emitter, signing == OP_PACIASP ? OP_AUTIASP : OP_AUTIBSP);
    cfi_toggle_signing(rules_here(emitter));
}

static void emit_general_hook(struct emitter *emitter, const struct trampoline_spec *spec,
                              uint32_t wrapper_size)
{
    emit(emitter, OP_PUSH_RECORD);
    describe_record(emitter);
    emit_recorder_call(emitter, offsetof(struct recorder_site, enter));
    bool goes_on = spec->site.control || spec->sees_return;
    if (goes_on)
        emit(emitter, OP_BRANCH_UNLESS_ZERO(X16, 3));
    emit_pop_record(emitter);
    asm_branch(&emitter->out, OP_BRANCH, emitter->original);
    if (!goes_on)
        return;
    describe_record(emitter);
    if (spec->site.control) {
        emit(emitter, OP_MOVE(0, ZERO_REGISTER));
        emit_pop_record(emitter);
        emit(emitter, OP_RETURN_TO(LR));
    } else if (spec->landing) {
        emit_unwindable_wrapper(emitter, spec->landing);
    } else {
        emit_plain_wrapper(emitter, wrapper_size, spec->frame_marker);
    }
}

void trampoline_emit(const struct trampoline_spec *spec, GByteArray *code, uint64_t base,
                     struct cfi_writer *rules, struct trampoline *result)
{
    struct emitter emitter = {{code, base}, rules, .stack_words = spec->stack_words};
    struct assembler *out = &emitter.out;
    align(&emitter);
    emitter.original = asm_here(out);
    prologue_emit(spec->prologue, spec->bias, out, rules);

    struct recorder_site site = spec->site;
    site.original = emitter.original;
    site.wrapper_size = spec->landing ? spec->landing->frame_size
                                      : RECORD_BYTES + MARKER_BYTES + 8 * spec->stack_words;
    align(&emitter);
    emitter.site = asm_here(out);
    asm_bytes(out, &site, sizeof site);

    *result = (struct trampoline){.jumped_to = asm_here(out)};
    cfi_at_entry(rules_here(&emitter));
    if (spec->prologue->signing)
        emit_unsigning(&emitter, spec->prologue->signing);
    result->entry = asm_here(out);
    if (site.style != HOOK_QUICK) {
        emit_general_hook(&emitter, spec, site.wrapper_size);
        return;
    }
    asm_take_address(out, 3, emitter.site);
    asm_load_from(out, X16, emitter.site + offsetof(struct recorder_site, enter));
    emit(&emitter, OP_JUMP_TO(X16));
}
