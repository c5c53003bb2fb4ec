#include "collect/ledgers/stacks.h"

#include "base/arrays.h"
#include "process/python_merge.h"
#include "process/python_runtime.h"
#include "snapshot/model/devices.h"
#include "unwind/walk.h"

#define FIRST_SHORTCUT_BITS 6
#define MAX_SHORTCUT_BITS 14

/* The two look-ups for a frame in one, for calls that were met lately. */
struct shortcut {
    uint64_t ip;
    uint32_t caller, stack;
};

/* Whose code a frame is. A stack is of its innermost frame that is not a system library's. */
enum code_owner {
    OWNER_IS_PROGRAM,
    OWNER_IS_SYSTEM,
    OWNER_IS_DEVICE_RUNTIME,
};

struct stack_table {
    struct record_sink *record_sink;
    struct symbolizer_thread *symbolizer_thread;
    GHashTable *frames;       /* a set of struct frame_record, by all but the id */
    GHashTable *named_frames; /* ids of Python's and of devices', by function, file and line */
    uint32_t view_count;
    struct address_map *stacks; /* from caller and frame to struct known_stack */
    struct id_table frame_ids;
    GHashTable *dropped_modules; /* a set of ids */
};

/* The places in an entry's `refers_to`. */
enum {
    STACKS_CALLER = 0,
    STACKS_FRAME = 1,
    FRAMES_MODULE = 0
};

struct known_stack {
    uint32_t id, index; /* of its entry */
};

static const uint32_t ROOTS[] = {
    [WALK_NOT_ENDED] = STACK_BROKEN,
    [WALK_WHOLE] = STACK_WHOLE,
    [WALK_BROKEN] = STACK_BROKEN,
    [WALK_TOO_DEEP] = STACK_TOO_DEEP,
};

static guint hash_frame(const void *key)
{
    const struct frame_record *frame = key;
    return g_int64_hash(&frame->address) * 31 + frame->module;
}

static gboolean frames_equal(const void *left, const void *right)
{
    const struct frame_record *a = left, *b = right;
    return a->address == b->address && a->module == b->module && a->kind == b->kind;
}

struct stack_table *stack_table_new(struct record_sink *sink,
                                    struct symbolizer_thread *symbolizer_thread)
{
    struct stack_table *table = g_new(struct stack_table, 1);
    *table = (struct stack_table){
        .record_sink = sink,
        .symbolizer_thread = symbolizer_thread,
        .frames = g_hash_table_new_full(hash_frame, frames_equal, g_free, NULL),
        .named_frames = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .stacks = address_map_new(sizeof(struct known_stack)),
        .frame_ids = id_table_new(ID_FRAME, 1),
        .dropped_modules = g_hash_table_new(NULL, NULL),
    };
    return table;
}

void stack_table_free(struct stack_table *table)
{
    g_hash_table_unref(table->frames);
    g_hash_table_unref(table->named_frames);
    address_map_free(table->stacks);
    id_table_clear(&table->frame_ids);
    g_hash_table_unref(table->dropped_modules);
    g_free(table);
}

static void make_shortcuts(struct code_view *view, unsigned bits)
{
    g_free(view->shortcuts);
    view->shortcuts = g_new0(struct shortcut, 1U << bits);
    view->shortcut_bits = bits;
    view->misses = 0;
}

void code_view_set(struct code_view *view, GArray *code)
{
    g_clear_pointer(&view->code, g_array_unref);
    g_clear_pointer(&view->frames, address_map_free);
    g_clear_pointer(&view->shortcuts, g_free);
    view->serial = 0;
    view->code = code;
    if (!code) {
        g_clear_pointer(&view->python_codes, python_codes_free);
        g_clear_pointer(&view->generated_frames, address_map_free);
        return;
    }
    view->python = python_runtime_range(code);
    if (view->python && !view->python_codes)
        view->python_codes = python_codes_new();
    view->frames = address_map_new(sizeof(uint32_t));
    make_shortcuts(view, FIRST_SHORTCUT_BITS);
}

void stack_table_end_view(struct stack_table *table, struct code_view *view)
{
    if (view->generated)
        symbolizer_thread_drop(table->symbolizer_thread, g_steal_pointer(&view->generated));
}

void stack_table_add_python_code(struct stack_table *table, struct code_view *view,
                                 const struct event *event)
{
    if (view->python_codes && python_codes_add(view->python_codes, event))
        notes_add(table->record_sink->notes, NOTE_REMARK | NOTE_IS_QUIET, 0,
                  "A process has run over %d MiB of Python code, and the rest has no names.",
                  MAX_PYTHON_MIB);
}

static enum frame_kind kind_of(uint64_t ip)
{
    return ip & FRAME_IS_EXACT ? FRAME_EXACT : FRAME_RETURN;
}

static uint32_t new_frame_id(struct stack_table *table, uint32_t module, enum code_owner owner)
{
    return id_table_add(&table->frame_ids,
                        (struct id_entry){.refers_to[FRAMES_MODULE] = module, .owner = owner});
}

/* Each image has its own, as another may have other code at that address. */
static uint32_t define_generated_frame(struct stack_table *table, struct code_view *view,
                                       uint64_t ip)
{
    if (!view->generated_frames) {
        view->generated_frames = address_map_new(sizeof(uint32_t));
        view->generated = generated_code_new(view->pid);
        symbolizer_thread_follow(table->symbolizer_thread, view->generated);
    }
    bool added;
    uint32_t *id = address_map_insert(view->generated_frames, ip, &added);
    if (added) {
        *id = new_frame_id(table, 0, OWNER_IS_PROGRAM);
        record_sink_write(table->record_sink, RECORD_FRAME, frame, *id, kind_of(ip), 0,
                          ip & ~FRAME_IS_EXACT);
        generated_code_add(view->generated, *id, walk_rule_address(ip));
    }
    return *id;
}

static enum code_owner owner_of_module(const struct module *module)
{
    static const char *const SYSTEM[] = {"libc.so", "libstdc++.so", "libc++.so", "libc++abi.so"};
    const char *name = elf_file_soname(module->file);
    for (size_t i = 0; i < G_N_ELEMENTS(SYSTEM); i++)
        if (g_str_has_prefix(name, SYSTEM[i]))
            return OWNER_IS_SYSTEM;
    g_autofree char *file = g_path_get_basename(elf_file_path(module->file));
    return is_device_code(file) ? OWNER_IS_DEVICE_RUNTIME : OWNER_IS_PROGRAM;
}

static enum code_owner owner_of(const struct id_table *ids, uint32_t id)
{
    const struct id_entry *entry = id_table_find(ids, id);
    return entry ? entry->owner : OWNER_IS_PROGRAM;
}

bool stack_table_is_runtimes(const struct stack_table *table, uint32_t stack)
{
    return owner_of(&table->record_sink->stack_ids, stack) == OWNER_IS_DEVICE_RUNTIME;
}

static uint32_t define_frame(struct stack_table *table, struct code_view *view, uint64_t ip)
{
    uint64_t instruction = walk_rule_address(ip);
    const struct code_range *range = code_range_at(view->code, instruction);
    if (!range || !range->module)
        return define_generated_frame(table, view, ip);
    struct frame_record frame = {
        .kind = kind_of(ip),
        .module = range->module->id,
        .address = (ip & ~FRAME_IS_EXACT) - range->bias,
    };
    const struct frame_record *known = g_hash_table_lookup(table->frames, &frame);
    if (known)
        return known->id;

    frame.id = new_frame_id(table, frame.module, owner_of_module(range->module));
    g_hash_table_add(table->frames, g_memdup2(&frame, sizeof frame));
    record_sink_write(table->record_sink, RECORD_FRAME, frame, frame.id, frame.kind, frame.module,
                      frame.address);
    symbolizer_thread_ask(table->symbolizer_thread, frame.id, range->module,
                          instruction - range->bias);
    return frame.id;
}

/* 0 for one that is not shown. */
static uint32_t define_python_frame(struct stack_table *table, const struct code_view *view,
                                    uint64_t word)
{
    const struct module *module = view->python->module;
    struct source_location place;
    bool is_shown =
        python_codes_locate(view->python_codes, module->python->runtime.layout.minor, word, &place);
    g_autofree const char *function = place.function, *file = place.file;
    if (!is_shown)
        return 0;
    g_autofree char *key = g_strdup_printf("%u %u %s\n%s", module->id, place.line, function, file);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(table->named_frames, key));
    if (id)
        return id;

    id = new_frame_id(table, module->id, OWNER_IS_PROGRAM);
    g_hash_table_insert(table->named_frames, g_steal_pointer(&key), GUINT_TO_POINTER(id));
    record_sink_write(table->record_sink, RECORD_FRAME, frame, id, FRAME_PYTHON, module->id);
    record_sink_write(table->record_sink, RECORD_SYMBOL, symbol, id, 1, &place);
    return id;
}

static uint32_t intern_frame(struct stack_table *table, struct code_view *view, uint64_t ip)
{
    bool added;
    uint32_t *id = address_map_insert(view->frames, ip, &added);
    if (added)
        *id = view->python && (ip & FRAME_IS_PYTHON) ? define_python_frame(table, view, ip)
                                                     : define_frame(table, view, ip);
    return *id;
}

static uint64_t call_key(uint32_t caller, uint32_t frame)
{
    return (uint64_t)caller << 32 | frame;
}

static uint32_t intern_call(struct stack_table *table, uint32_t caller, uint32_t frame)
{
    struct id_table *ids = &table->record_sink->stack_ids;
    bool added;
    struct known_stack *known = address_map_insert(table->stacks, call_key(caller, frame), &added);
    if (!added) {
        g_array_index(ids->entries, struct id_entry, known->index).is_kept = true;
        return known->id;
    }
    enum code_owner owner = owner_of(&table->frame_ids, frame);
    known->index = ids->entries->len;
    known->id = id_table_add(
        ids, (struct id_entry){.refers_to = {[STACKS_CALLER] = caller, [STACKS_FRAME] = frame},
                               .owner = owner == OWNER_IS_SYSTEM ? owner_of(ids, caller) : owner});
    record_sink_write(table->record_sink, RECORD_STACK, stack, known->id, caller, frame);
    return known->id;
}

uint32_t stack_table_add_named(struct stack_table *table, uint64_t address,
                               const struct source_location *locations, uint32_t count)
{
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "at %" G_GINT64_MODIFIER "x", address);
    for (uint32_t i = 0; i < count; i++)
        g_string_append_printf(key, "\n%u %s\n%s", locations[i].line, locations[i].function,
                               locations[i].file);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(table->named_frames, key->str));
    if (!id) {
        id = new_frame_id(table, 0, OWNER_IS_PROGRAM);
        g_hash_table_insert(table->named_frames, g_strdup(key->str), GUINT_TO_POINTER(id));
        record_sink_write(table->record_sink, RECORD_FRAME, frame, id, FRAME_EXACT, 0, address);
        record_sink_write(table->record_sink, RECORD_SYMBOL, symbol, id, count, locations);
    }
    return intern_call(table, STACK_TOO_DEEP, id);
}

static struct shortcut *find_shortcut(const struct code_view *view, uint32_t caller, uint64_t ip)
{
    return &view->shortcuts[(ip + (uint64_t)caller * 40503) & ((1U << view->shortcut_bits) - 1)];
}

/* The table starts small, as most images end or load a library before they have used it much. */
static G_NO_INLINE uint32_t take_long_way(struct stack_table *table, struct code_view *view,
                                          uint32_t caller, uint64_t ip)
{
    if (view->shortcut_bits < MAX_SHORTCUT_BITS && ++view->misses >> view->shortcut_bits)
        make_shortcuts(view, view->shortcut_bits + 2);
    uint32_t frame = intern_frame(table, view, ip);
    uint32_t stack = frame ? intern_call(table, caller, frame) : caller;
    *find_shortcut(view, caller, ip) = (struct shortcut){ip, caller, stack};
    return stack;
}

static inline uint32_t add_callee(struct stack_table *table, struct code_view *view,
                                  uint32_t caller, uint64_t ip)
{
    const struct shortcut *known = find_shortcut(view, caller, ip);
    return G_LIKELY(known->ip == ip && known->caller == caller)
               ? known->stack
               : take_long_way(table, view, caller, ip);
}

static G_NO_INLINE uint32_t intern_with_python(struct stack_table *table, struct code_view *view,
                                               struct stack_memo *memo, const struct event *event)
{
    if (!view->serial)
        view->serial = ++table->view_count;
    if (memo->view != view->serial)
        memo->view = 0;
    struct merged_stack merged;
    python_merge(view->python, memo, event, &merged);
    memo->view = view->serial;
    uint32_t stack = merged.kept_depth ? memo->stacks[merged.kept_depth] : ROOTS[merged.end];
    for (uint32_t i = merged.count; i-- > 0;)
        memo->stacks[merged.depths[i]] = stack = add_callee(table, view, stack, merged.frames[i]);
    return stack;
}

static inline uint32_t intern_frames(struct stack_table *table, struct code_view *view,
                                     struct stack_memo *memo, const struct event *event)
{
    const struct event_header *header = &event->header;
    if (G_UNLIKELY(view->python))
        return intern_with_python(table, view, memo, event);
    uint32_t depth = MIN(event_kept_frames(header), memo->depth);
    if (depth + header->frame_count > MAX_FRAMES)
        depth = 0;
    if (!depth)
        memo->stacks[0] = ROOTS[header->flags >> EVENT_WALK_SHIFT];

    uint32_t stack = memo->stacks[depth];
    const uint64_t *ips = event->words + header->value_count;
    for (uint32_t i = header->frame_count; i-- > 0;) {
        stack = add_callee(table, view, stack, ips[i]);
        memo->ips[depth] = ips[i];
        memo->stacks[++depth] = stack;
    }
    memo->depth = depth;
    memo->view = 0;
    return stack;
}

uint32_t stack_table_intern(struct stack_table *table, struct code_view *view,
                            struct stack_memo *memo, const struct event *event)
{
    const struct event_header *header = &event->header;
    if (!(header->kept_frames & KEPT_HAS_SLOT))
        return intern_frames(table, view, memo, event);
    uint32_t *slot = &memo->slots[(header->kept_frames >> KEPT_SLOT_SHIFT) % STACK_SLOTS];
    if (header->frame_count || event_kept_frames(header))
        *slot = intern_frames(table, view, memo, event);
    return *slot;
}

void stack_table_drop_module(struct stack_table *table, uint32_t module)
{
    g_hash_table_add(table->dropped_modules, GUINT_TO_POINTER(module));
}

static void sweep_stacks(struct stack_table *table)
{
    struct record_sink *sink = table->record_sink;
    const GArray *entries = sink->stack_ids.entries;
    /* A caller has the lower id. */
    for (guint i = entries->len; i-- > 0;) {
        const struct id_entry *stack = &g_array_index(entries, struct id_entry, i);
        if (stack->is_kept) {
            id_table_keep(&sink->stack_ids, stack->refers_to[STACKS_CALLER]);
            id_table_keep(&table->frame_ids, stack->refers_to[STACKS_FRAME]);
        }
    }
    guint before = entries->len;
    id_table_sweep(&sink->stack_ids, sink->writer, sink->time);
    if (entries->len == before)
        return;

    address_map_free(table->stacks);
    table->stacks = address_map_new(sizeof(struct known_stack));
    for (guint i = 0; i < entries->len; i++) {
        const struct id_entry *stack = &g_array_index(entries, struct id_entry, i);
        uint64_t key = call_key(stack->refers_to[STACKS_CALLER], stack->refers_to[STACKS_FRAME]);
        bool added;
        *(struct known_stack *)address_map_insert(table->stacks, key, &added) =
            (struct known_stack){stack->id, i};
    }
}

static gboolean is_forgotten_frame(void *frame, G_GNUC_UNUSED void *value, void *ids)
{
    return !id_table_find(ids, ((struct frame_record *)frame)->id);
}

static void sweep_modules(struct stack_table *table)
{
    g_autoptr(GHashTable) unused = table->dropped_modules;
    table->dropped_modules = g_hash_table_new(NULL, NULL);
    FOR_EACH_IN (const struct id_entry, frame, table->frame_ids.entries)
        if (g_hash_table_remove(unused, GUINT_TO_POINTER(frame->refers_to[FRAMES_MODULE])))
            stack_table_drop_module(table, frame->refers_to[FRAMES_MODULE]);
    GHashTableIter each;
    g_hash_table_iter_init(&each, unused);
    for (void *id; g_hash_table_iter_next(&each, &id, NULL);)
        record_sink_write(table->record_sink, RECORD_FORGET, forget, ID_MODULE,
                          GPOINTER_TO_UINT(id), 1);
}

void stack_table_sweep(struct stack_table *table)
{
    sweep_stacks(table);
    id_table_sweep(&table->frame_ids, table->record_sink->writer, table->record_sink->time);
    g_hash_table_foreach_remove(table->frames, is_forgotten_frame, &table->frame_ids);
    g_hash_table_foreach_remove(table->named_frames, id_table_lacks_value, &table->frame_ids);
    sweep_modules(table);
}

static void sweep_generated_frames(const struct stack_table *table, struct code_view *view)
{
    g_autoptr(GArray) gone = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    size_t position = 0;
    uint64_t ip;
    for (uint32_t *id; (id = address_map_next(view->generated_frames, &position, &ip));) {
        if (!id_table_find(&table->frame_ids, *id)) {
            generated_code_forget(view->generated, *id);
            g_array_append_val(gone, ip);
        }
    }
    FOR_EACH_IN (const uint64_t, each, gone)
        address_map_take(view->generated_frames, *each, NULL);
}

void stack_table_sweep_view(struct stack_table *table, struct code_view *view)
{
    /* With its caches empty, the next use of each stack is a look-up, which keeps it. */
    code_view_set(view, g_array_ref(view->code));
    if (view->generated_frames)
        sweep_generated_frames(table, view);
}
