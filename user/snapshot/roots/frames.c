#include "snapshot/roots/frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "binary/elf_layout.h"
#include "process/recorder_blob.h"

#define MAX_UNWOUND_FRAMES 100000
/* _exit() or its hook, the handlers' runner, and exit(). */
#define EXIT_FRAMES 3

static const int SAVED_REGISTERS[CALLEE_SAVED_REGISTERS] = SAVED_REGISTER_NUMBERS;

enum frame_kind {
    FRAME_UNKNOWN,
    FRAME_PLAIN,
    FRAME_SIGNAL,
};

struct frame_rule {
    enum frame_kind kind;
    int base; /* the CFA's register, as an index of SAVED_REGISTERS; -1 for sp */
    int64_t offset;
    int64_t slots[CALLEE_SAVED_REGISTERS]; /* from the CFA; 0 if it is still in its register */
    int64_t return_slot;                   /* the same */
};

struct file_rules {
    Dwarf_CFI *cfi;
    GHashTable *by_address; /* struct frame_rule */
    bool has_exit_functions;
    struct address_span exit_functions[4];
};

static const char *const EXIT_FUNCTIONS[] = {"exit", "quick_exit", "_exit", "_Exit"};

static void free_rules(void *pointer)
{
    struct file_rules *rules = pointer;
    dwarf_cfi_end(rules->cfi);
    g_hash_table_unref(rules->by_address);
    g_free(rules);
}

static struct file_rules *new_rules(const struct elf_file *file)
{
    struct file_rules *rules = g_new0(struct file_rules, 1);
    rules->cfi = file ? dwarf_getcfi_elf(file->elf) : NULL;
    rules->by_address = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return rules;
}

static struct file_rules *rules_of(struct module_file *file)
{
    GQuark key = g_quark_from_static_string("frame rules");
    if (!g_datalist_id_get_data(&file->learnt, key))
        g_datalist_id_set_data_full(&file->learnt, key, new_rules(file->elf), free_rules);
    return g_datalist_id_get_data(&file->learnt, key);
}

/* Where a register is saved, from the CFA; 0 if it is not, and 1 if that is too hard to say. */
static int64_t slot_of(Dwarf_Frame *frame, int number)
{
    Dwarf_Op memory[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, memory, &ops, &count) != 0)
        return 1;
    if (number == DWARF_RA && !count && ops) /* undefined, in the first frame */
        return 1;
    if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
        return (int64_t)ops[1].number;
    return count != 0;
}

static struct frame_rule read_rule(Dwarf_CFI *cfi, uint64_t address)
{
    g_autofree Dwarf_Frame *frame = NULL;
    struct frame_rule rule = {FRAME_UNKNOWN, .base = -1};
    Dwarf_Op *ops;
    size_t count;
    bool is_signal;
    if (dwarf_cfi_addrframe(cfi, address, &frame) != 0 ||
        dwarf_frame_info(frame, NULL, NULL, &is_signal) < 0)
        return rule;
    rule.return_slot = slot_of(frame, DWARF_RA);
    if (is_signal)
        return (struct frame_rule){FRAME_SIGNAL, .base = -1};
    if (rule.return_slot > 0 || dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 ||
        ops->atom != DW_OP_bregx)
        return rule;
    rule.offset = (int64_t)ops->number2;
    for (int i = 0; i < CALLEE_SAVED_REGISTERS; i++) {
        rule.slots[i] = slot_of(frame, SAVED_REGISTERS[i]);
        if (rule.slots[i] == 1)
            return rule;
        if (ops->number == (Dwarf_Word)SAVED_REGISTERS[i])
            rule.base = i;
    }
    rule.kind = rule.base >= 0 || ops->number == DWARF_SP ? FRAME_PLAIN : FRAME_UNKNOWN;
    return rule;
}

static struct frame_rule rule_at(struct file_rules *rules, uint64_t address)
{
    struct frame_rule *rule = g_hash_table_lookup(rules->by_address, (void *)address);
    if (!rule) {
        rule = g_new(struct frame_rule, 1);
        *rule = read_rule(rules->cfi, address);
        g_hash_table_insert(rules->by_address, (void *)address, rule);
    }
    return *rule;
}

static struct frame_rule recorder_rule(uint64_t offset)
{
    static GMutex lock;
    static struct file_rules *rules;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    rules = rules ?: new_rules(blob_file_new());
    return rule_at(rules, offset);
}

/* In the recorder, or in a hook that has called it or the hooked function: see trampoline.h. */
static struct frame_rule own_rule(struct address_space *space, const struct unwound_frame *frame)
{
    uint64_t address = frame->ip - !frame->is_exact;
    struct blob blob = blob_get();
    FOR_EACH_IN (const struct address_span, span, space->own_spans) {
        if (address < span->start || address >= span->end)
            continue;
        uint64_t base = span->start + RECORDER_ALIGNMENT;
        struct recorder_directory directory;
        if (address - base < blob.size &&
            address_space_read(space, base, &directory, sizeof directory) &&
            !memcmp(&directory, blob.directory, sizeof directory))
            return recorder_rule(address - base);
        if (frame->is_exact)
            break;
        return hook_has_frame_record(address_space_word(space, frame->ip))
                   ? (struct frame_rule){FRAME_PLAIN, SAVED_BP, 16, .slots[SAVED_BP] = -16,
                                         .return_slot = -8}
                   : (struct frame_rule){FRAME_PLAIN, .base = -1, CALL_PUSH_BYTES,
                                         .return_slot = -CALL_PUSH_BYTES};
    }
    return (struct frame_rule){FRAME_UNKNOWN};
}

static void note_exit_function(const struct elf_function *function, void *context)
{
    struct file_rules *rules = context;
    for (size_t i = 0; i < G_N_ELEMENTS(EXIT_FUNCTIONS); i++)
        if (!strcmp(function->name, EXIT_FUNCTIONS[i]))
            rules->exit_functions[i] =
                (struct address_span){function->address, function->address + function->size};
}

static bool is_in_exit_function(struct module_file *file, uint64_t address)
{
    struct file_rules *rules = rules_of(file);
    if (!rules->has_exit_functions)
        elf_file_each_function(file->elf, note_exit_function, rules);
    rules->has_exit_functions = true;
    for (size_t i = 0; i < G_N_ELEMENTS(EXIT_FUNCTIONS); i++)
        if (address >= rules->exit_functions[i].start && address < rules->exit_functions[i].end)
            return true;
    return false;
}

static bool step(struct address_space *space, struct unwound_frame *frame,
                 const struct frame_rule *rule)
{
    if (rule->kind == FRAME_SIGNAL) {
        /* The signal frame stays live, and holds the other registers. */
        *frame = (struct unwound_frame){
            .ip = address_space_word(space, frame->sp + UCONTEXT_IP),
            .sp = address_space_word(space, frame->sp + UCONTEXT_SP),
            .is_exact = true,
            .saved[SAVED_BP] = address_space_word(space, frame->sp + UCONTEXT_BP),
            .link =
                SIGNAL_FRAME_LINK ? address_space_word(space, frame->sp + SIGNAL_FRAME_LINK) : 0,
        };
        return true;
    }
    uint64_t cfa = (rule->base < 0 ? frame->sp : frame->saved[rule->base]) + (uint64_t)rule->offset;
    /* A function that has not saved its return address may have no frame at all. */
    if (rule->kind != FRAME_PLAIN || cfa < frame->sp ||
        (rule->return_slot ? cfa == frame->sp : !frame->link))
        return false;
    for (int i = 0; i < CALLEE_SAVED_REGISTERS; i++)
        if (rule->slots[i])
            frame->saved[i] = address_space_word(space, cfa + (uint64_t)rule->slots[i]);
    frame->ip = code_address(rule->return_slot
                                 ? address_space_word(space, cfa + (uint64_t)rule->return_slot)
                                 : frame->link);
    frame->link = 0;
    frame->sp = cfa;
    frame->is_exact = false;
    return true;
}

struct unwound_frame frames_innermost(const struct stopped_thread *thread)
{
    const struct thread_registers *r = &thread->registers;
    return (struct unwound_frame){
        r->ip, r->sp, true, SAVED_REGISTER_VALUES(r, thread->vector_words), registers_link(r)};
}

static struct frame_rule rule_of(struct address_space *space, const struct unwound_frame *frame)
{
    uint64_t address = frame->ip - !frame->is_exact;
    const struct loaded_module *module = address_space_module(space, address);
    struct frame_rule rule =
        module ? rule_at(rules_of(module->file), address - module->bias) : own_rule(space, frame);
    if (rule.kind == FRAME_UNKNOWN && is_signal_return(address_space_word(space, frame->ip)))
        rule.kind = FRAME_SIGNAL;
    return rule;
}

bool frames_unwind(struct address_space *space, struct unwound_frame *frame)
{
    struct frame_rule rule = rule_of(space, frame);
    return step(space, frame, &rule);
}

bool frames_register(const struct unwound_frame *frame, uint64_t number, uint64_t *value)
{
    *value = frame->sp;
    for (int i = 0; i < CALLEE_SAVED_REGISTERS; i++) {
        if (number == (uint64_t)SAVED_REGISTERS[i]) {
            *value = frame->saved[i];
            return true;
        }
    }
    return number == DWARF_SP;
}

struct live_frames frames_find_live(struct address_space *space,
                                    const struct stopped_thread *thread, struct address_span stack,
                                    uint64_t outermost)
{
    struct unwound_frame frame = frames_innermost(thread);
    struct live_frames live = {.start = stack.end};
    unsigned innermost = 0; /* frames so far, of which memtrace's count as one */
    for (unsigned depth = 0; depth < MAX_UNWOUND_FRAMES; depth++) {
        if (frame.sp >= stack.start && frame.sp < stack.end)
            live.start = MIN(live.start, frame.sp - (uint64_t)frame.is_exact * RED_ZONE);
        uint64_t address = frame.ip - !frame.is_exact;
        const struct loaded_module *module = address_space_module(space, address);
        if (!frames_unwind(space, &frame))
            break;
        innermost += module || !innermost;
        if (thread->is_exiting && innermost <= EXIT_FRAMES &&
            (module ? is_in_exit_function(module->file, address - module->bias) : innermost == 1)) {
            live = (struct live_frames){.start = stack.end, .has_exited = true};
            memcpy(live.registers, frame.saved, sizeof live.registers);
        }
    }
    bool is_whole = frame.sp >= outermost && frame.sp < stack.end;
    live.start = is_whole ? MAX(live.start, stack.start) : stack.start;
    return live;
}
