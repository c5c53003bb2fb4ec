#include "collect/ledgers/device_state.h"

#include <inttypes.h>

#include "collect/options/device_filter.h"
#include "process/module.h"
#include "snapshot/model/heap.h"

/* The program chooses these, so they are bounded. */
#define MAX_LEDGERS 1024
#define MAX_TALLIES 64

struct open_ledger {
    enum layer layer;
    const char *device;
    uint32_t id; /* 0 if the options leave it out */
    uint64_t reserve;
};

struct tally {
    enum note_kind kind;
    char *text;
    uint64_t count;
};

struct state {
    const struct state_class *class;
    void *bytes;
};

struct device_state {
    struct record_sink *record_sink;
    struct pause_state *pause_state;
    const struct collect_options *options;
    uint32_t image;
    pid_t pid;
    GStringChunk *names;
    GArray *ledgers, *tallies, *states;
    GTree *blocks[LAYER_COUNT]; /* from address to struct held_block */
    GHashTable *owners;         /* from thread to string */
    GHashTable *tensor_scopes;  /* from thread to struct tensor_claim */
    const char *torch_family;   /* what PyTorch means by "cuda"; NULL until it says that */
    bool is_exiting, launch_is_recorded;
    GPtrArray *inferred; /* the latest launch's accesses of that kind: a block plus its flags */
};

static int compare_addresses(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    return (left > right) - (left < right);
}

static void clear_tally(void *tally)
{
    g_free(((struct tally *)tally)->text);
}

static void clear_state(void *pointer)
{
    struct state *state = pointer;
    if (state->class->clear)
        state->class->clear(state->bytes);
    g_free(state->bytes);
}

struct device_state *device_state_new(struct record_sink *sink, struct pause_state *pause_state,
                                      uint32_t image, pid_t pid,
                                      const struct collect_options *options)
{
    struct device_state *state = g_new(struct device_state, 1);
    *state = (struct device_state){
        .record_sink = sink,
        .pause_state = pause_state,
        .options = options,
        .image = image,
        .pid = pid,
        .names = g_string_chunk_new(64),
        .ledgers = g_array_new(FALSE, FALSE, sizeof(struct open_ledger)),
        .tallies = g_array_new(FALSE, FALSE, sizeof(struct tally)),
        .states = g_array_new(FALSE, FALSE, sizeof(struct state)),
        .owners = g_hash_table_new(NULL, NULL),
        .tensor_scopes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .inferred = g_ptr_array_new(),
    };
    g_array_set_clear_func(state->tallies, clear_tally);
    g_array_set_clear_func(state->states, clear_state);
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        state->blocks[layer] = g_tree_new_full(compare_addresses, NULL, NULL, g_free);
    return state;
}

void device_state_enter(struct device_state *state, const struct call *call)
{
    const struct probe_row *row = &call->probe->row;
    /* A call that may throw is also sent at its entry, for its stack. */
    if (row->status != STATUS_UNSEEN && !(call->flags & EVENT_RETURN))
        return;
    if (call->probe->effect)
        call->probe->effect(state, call);
    else if (row->layer >= LAYER_COUNT)
        return;
    else if (row->action == ACTION_RELEASE)
        device_state_release(state, call, row->layer, call->values[VALUE_OLD_ADDRESS]);
    else if (row->action == ACTION_ALLOCATE)
        device_state_allocate(state, call,
                              &(struct held_block){row->layer, HOST_DEVICE,
                                                   call->values[VALUE_ADDRESS],
                                                   .size = call->values[VALUE_SIZE]});
}

void device_state_close(struct device_state *state)
{
    for (guint i = 0; i < state->tallies->len; i++) {
        const struct tally *tally = &g_array_index(state->tallies, struct tally, i);
        notes_add(state->record_sink->notes,
                  tally->kind == NOTE_GAP ? NOTE_GAP : tally->kind | NOTE_IS_QUIET, state->image,
                  "%s (%" PRIu64 " %s).", tally->text, tally->count,
                  tally->count == 1 ? "time" : "times");
    }
}

void device_state_free(struct device_state *state)
{
    g_array_unref(state->states);
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        g_tree_unref(state->blocks[layer]);
    g_array_unref(state->ledgers);
    g_array_unref(state->tallies);
    g_ptr_array_unref(state->inferred);
    g_hash_table_unref(state->owners);
    g_hash_table_unref(state->tensor_scopes);
    g_string_chunk_free(state->names);
    g_free(state);
}

void device_state_list(const struct device_state *state, GArray *blocks)
{
    for (enum layer layer = LAYER_POOL; layer <= LAYER_DEVICE; layer++) {
        for (GTreeNode *node = g_tree_node_first(state->blocks[layer]); node;
             node = g_tree_node_next(node)) {
            const struct held_block *held = g_tree_node_value(node);
            struct recorded_block block = {held->address,
                                           held->size,
                                           held->size,
                                           held->ledger,
                                           held->stack,
                                           layer,
                                           .is_on_device = !g_str_equal(held->device, HOST_DEVICE)};
            if (held->ledger && !held->is_opaque)
                g_array_append_val(blocks, block);
        }
    }
}

void device_state_keep_ids(const struct device_state *state)
{
    const struct record_sink *sink = state->record_sink;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        for (GTreeNode *node = g_tree_node_first(state->blocks[layer]); node;
             node = g_tree_node_next(node)) {
            const struct held_block *held = g_tree_node_value(node);
            id_table_keep(&sink->stack_ids, held->stack);
            id_table_keep(&sink->string_ids, held->owner);
        }
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, state->owners);
    for (void *owner; g_hash_table_iter_next(&each, NULL, &owner);)
        id_table_keep(&sink->string_ids, GPOINTER_TO_UINT(owner));
}

uint32_t device_state_image(const struct device_state *state)
{
    return state->image;
}

pid_t device_state_pid(const struct device_state *state)
{
    return state->pid;
}

uint64_t device_state_time(const struct device_state *state)
{
    return state->record_sink->time;
}

bool device_state_began_late(const struct device_state *state)
{
    return state->options->pid;
}

const char *device_state_device(struct device_state *state, const char *family, uint32_t ordinal)
{
    char name[64];
    g_snprintf(name, sizeof name, "%s:%u", family, ordinal);
    return g_string_chunk_insert_const(state->names, name);
}

static bool has_library(const GArray *code, const char *prefix)
{
    for (guint i = 0; i < code->len; i++) {
        const struct module *module = g_array_index(code, struct code_range, i).module;
        if (module && g_str_has_prefix(elf_file_soname(module->file), prefix))
            return true;
    }
    return false;
}

const char *device_state_torch_device(struct device_state *state, const struct call *call,
                                      const char *device)
{
    if (!g_str_has_prefix(device, "cuda:"))
        return device;
    if (!state->torch_family)
        state->torch_family = has_library(call->code, "libc10_hip.so") ? "hip" : "cuda";
    char name[64];
    g_snprintf(name, sizeof name, "%s%s", state->torch_family, strchr(device, ':'));
    return g_string_chunk_insert_const(state->names, name);
}

void *device_state_state(struct device_state *device_state, const struct state_class *class)
{
    for (guint i = 0; i < device_state->states->len; i++)
        if (g_array_index(device_state->states, struct state, i).class == class)
            return g_array_index(device_state->states, struct state, i).bytes;
    struct state state = {class, g_malloc0(class->size)};
    if (class->start)
        class->start(state.bytes);
    g_array_append_val(device_state->states, state);
    return state.bytes;
}

/* NULL if nothing of it is recorded. */
static struct open_ledger *find_ledger(struct device_state *state, enum layer layer,
                                       const char *device)
{
    for (guint i = 0; i < state->ledgers->len; i++) {
        struct open_ledger *ledger = &g_array_index(state->ledgers, struct open_ledger, i);
        if (ledger->layer == layer && g_str_equal(ledger->device, device))
            return ledger->id ? ledger : NULL;
    }
    if (state->ledgers->len == MAX_LEDGERS) {
        device_state_tally(state, NOTE_GAP, "Calls on more than %d devices were left out",
                           MAX_LEDGERS);
        return NULL;
    }
    struct open_ledger ledger = {layer,
                                 .device = g_string_chunk_insert_const(state->names, device)};
    if ((state->options->layers & 1U << layer) &&
        device_filter_passes(state->options->devices, device))
        ledger.id = record_sink_define_ledger(state->record_sink, state->image, layer, device);
    g_array_append_val(state->ledgers, ledger);
    return find_ledger(state, layer, device);
}

static struct open_ledger *write_block(struct device_state *state, enum record_kind kind,
                                       const struct call *call, const struct held_block *block)
{
    struct open_ledger *ledger = find_ledger(state, block->layer, block->device);
    if (ledger && !call->is_paused)
        record_sink_allocation(
            state->record_sink, kind,
            &(struct allocation_record){
                .ledger = ledger->id,
                .thread = call->thread,
                .stack = call->stack,
                .flags = block->flags,
                .address = kind == RECORD_FAILURE ? 0 : block->address,
                .size = block->size,
                .duration = call->flags & EVENT_RETURN ? call->values[VALUE_DURATION] : 0,
                .handle = block->handle,
                .is_opaque = block->is_opaque,
            });
    return ledger;
}

void device_state_fail(struct device_state *state, const struct call *call,
                       const struct held_block *block)
{
    write_block(state, RECORD_FAILURE, call, block);
}

static void label_block(struct device_state *state, struct held_block *block, uint32_t owner)
{
    if (!block->ledger || !owner || owner == block->owner)
        return;
    block->owner = owner;
    record_sink_write(state->record_sink, RECORD_OWNER, owner, block->ledger, owner,
                      block->address);
}

static void label_tensor(struct device_state *state, struct held_block *block,
                         const struct tensor_claim *claim)
{
    static const char *const OWNERS[TENSOR_ROLES] = {
        NULL, OWNER_WEIGHT, OWNER_GRADIENT, OWNER_OPTIMIZER_STATE, OWNER_BUFFER, OWNER_ACTIVATION};
    if (!block || !block->ledger || !claim)
        return;
    enum tensor_role before = block->tensor.role;
    tensor_label_merge(&block->tensor, claim, state->names, state->record_sink, block->ledger,
                       block->address);
    if (block->tensor.role != before)
        label_block(state, block,
                    record_sink_string(state->record_sink, OWNERS[block->tensor.role]));
}

static const struct tensor_claim *tensor_scope(const struct device_state *state, uint32_t thread)
{
    return g_hash_table_lookup(state->tensor_scopes, GUINT_TO_POINTER(thread));
}

void device_state_allocate(struct device_state *state, const struct call *call,
                           const struct held_block *block)
{
    if (call_failed(call)) {
        device_state_fail(state, call, block);
        return;
    }
    const struct open_ledger *ledger =
        block->address ? write_block(state, RECORD_ALLOCATION, call, block) : NULL;
    if (!ledger)
        return;
    struct held_block *held = g_memdup2(block, sizeof *block);
    held->ledger = call->is_paused ? 0 : ledger->id;
    held->device = ledger->device;
    held->stack = call->stack;
    g_tree_insert(state->blocks[block->layer], (void *)block->address, held);
    held->owner = 0;
    held->tensor = (struct tensor_label){0};
    /* What the pool takes from the device meanwhile will serve other tensors too. */
    if (block->layer == LAYER_POOL)
        label_tensor(state, held, tensor_scope(state, call->thread));
    if (block->layer == LAYER_POOL || block->layer == LAYER_DEVICE)
        label_block(
            state, held,
            GPOINTER_TO_UINT(g_hash_table_lookup(state->owners, GUINT_TO_POINTER(call->thread))));
}

struct held_block *device_state_find(struct device_state *state, enum layer layer, uint64_t address)
{
    return g_tree_lookup(state->blocks[layer], (void *)address);
}

struct held_block *device_state_find_holder(struct device_state *state, enum layer layer,
                                            uint64_t address)
{
    GTreeNode *above = g_tree_upper_bound(state->blocks[layer], (void *)address);
    GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(state->blocks[layer]);
    struct held_block *block = node ? g_tree_node_value(node) : NULL;
    return block && !block->is_opaque && address - block->address < block->size ? block : NULL;
}

static void remove_block(struct device_state *state, const struct call *call,
                         struct held_block *block)
{
    if (block->ledger)
        session_writer_release(
            state->record_sink->writer, state->record_sink->time,
            &(struct release_record){block->ledger, call->thread, block->address, 0, call->stack});
    g_tree_remove(state->blocks[block->layer], (void *)block->address);
}

void device_state_release(struct device_state *state, const struct call *call, enum layer layer,
                          uint64_t address)
{
    struct held_block *block = device_state_find(state, layer, address);
    if (block && !block->further_references--)
        remove_block(state, call, block);
}

void device_state_release_group(struct device_state *state, const struct call *call,
                                enum layer layer, uint64_t group)
{
    if (state->is_exiting && layer == LAYER_DEVICE)
        return;
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(state->blocks[layer]); node && group;
         node = g_tree_node_next(node))
        if (((struct held_block *)g_tree_node_value(node))->group == group)
            g_ptr_array_add(members, g_tree_node_value(node));
    for (guint i = 0; i < members->len; i++)
        remove_block(state, call, members->pdata[i]);
}

void device_state_begin_exit(struct device_state *state, G_GNUC_UNUSED const struct call *call)
{
    state->is_exiting = true;
}

void device_state_reserve(struct device_state *state, const char *device, uint64_t bytes)
{
    struct open_ledger *ledger = find_ledger(state, LAYER_POOL, device);
    if (!ledger || ledger->reserve == bytes)
        return;
    ledger->reserve = bytes;
    record_sink_write(state->record_sink, RECORD_RESERVE, reserve, ledger->id, bytes);
}

static struct held_block *find_labelled(struct device_state *state, uint64_t address)
{
    return device_state_find_holder(state, LAYER_POOL, address)
               ?: device_state_find_holder(state, LAYER_DEVICE, address);
}

void device_state_label(struct device_state *state, uint64_t address, const char *owner)
{
    struct held_block *block = find_labelled(state, address);
    if (block)
        label_block(state, block, record_sink_string(state->record_sink, owner));
}

void device_state_label_from_now(struct device_state *state, uint32_t thread, const char *owner)
{
    if (owner)
        g_hash_table_insert(state->owners, GUINT_TO_POINTER(thread),
                            GUINT_TO_POINTER(record_sink_string(state->record_sink, owner)));
    else
        g_hash_table_remove(state->owners, GUINT_TO_POINTER(thread));
}

void device_state_tensor(struct device_state *state, uint32_t thread, struct tensor_claim claim)
{
    const struct tensor_claim *scope = claim.role ? NULL : tensor_scope(state, thread);
    if (scope) {
        claim.role = scope->role;
        claim.operator_name = scope->operator_name;
        claim.module_path = scope->module_path;
    }
    label_tensor(state, find_labelled(state, claim.address), &claim);
}

void device_state_tensor_scope(struct device_state *state, uint32_t thread,
                               const struct tensor_claim *scope)
{
    if (scope)
        g_hash_table_insert(state->tensor_scopes, GUINT_TO_POINTER(thread),
                            g_memdup2(scope, sizeof *scope));
    else
        g_hash_table_remove(state->tensor_scopes, GUINT_TO_POINTER(thread));
}

void device_state_launch(struct device_state *state, const struct call *call, enum launch_kind kind,
                         const char *name, const char *device, uint64_t bytes)
{
    if (kind == LAUNCH_OPERATOR || kind == LAUNCH_OPERATOR_END)
        device = device_state_torch_device(state, call, device);
    g_ptr_array_set_size(state->inferred, 0);
    state->launch_is_recorded =
        (state->options->events & EVENTS_LAUNCH) && !call_failed(call) && !call->is_paused &&
        (kind != LAUNCH_KERNEL || (state->options->levels & LEVEL_KERNEL)) &&
        device_filter_passes(state->options->devices, device);
    if (!state->launch_is_recorded)
        return;
    uint32_t name_id = record_sink_string(state->record_sink, name);
    uint32_t device_id = record_sink_string(state->record_sink, device);
    record_sink_write(state->record_sink, RECORD_LAUNCH, launch, kind, state->image, call->thread,
                      call->stack, name_id, device_id, bytes);
}

void device_state_mem_access_block(struct device_state *state, const struct call *call,
                                   const struct held_block *block, uint64_t offset, uint64_t bytes,
                                   uint32_t flags)
{
    if (!block || !block->ledger || !state->launch_is_recorded ||
        !(state->options->events & EVENTS_ACCESS))
        return;
    if (flags & ACCESS_INFERRED) {
        void *mem_access = (char *)block + flags;
        if (g_ptr_array_find(state->inferred, mem_access, NULL))
            return;
        g_ptr_array_add(state->inferred, mem_access);
    }
    record_sink_write(state->record_sink, RECORD_ACCESS, access, block->ledger, call->thread, flags,
                      block->address, offset, bytes);
}

void device_state_mem_access(struct device_state *state, const struct call *call, uint64_t address,
                             uint64_t bytes, uint32_t flags)
{
    for (enum layer layer = LAYER_POOL; layer <= LAYER_DEVICE; layer++) {
        const struct held_block *block = device_state_find_holder(state, layer, address);
        if (block)
            device_state_mem_access_block(state, call, block, address - block->address, bytes,
                                          flags);
    }
}

void device_state_mark(struct device_state *state, const struct call *call, enum mark_kind kind,
                       const char *text, uint64_t range)
{
    uint32_t string = record_sink_string(state->record_sink, text);
    struct record record = {RECORD_MARK, state->record_sink->time,
                            .mark = {kind, state->image, call->thread, call->stack, string, range}};
    session_writer_append(state->record_sink->writer, &record);
    pause_feed(state->pause_state, &record, text);
}

void device_state_snapshot(struct device_state *state, const struct call *call, const char *name)
{
    uint32_t string = record_sink_string(state->record_sink, name);
    record_sink_write(state->record_sink, RECORD_SNAPSHOT, snapshot, state->image, call->thread,
                      call->stack, string);
}

void device_state_call(struct device_state *state, const struct call *call, const char *function,
                       const char *file, uint32_t line, uint64_t duration)
{
    if (call->is_paused || !(state->options->events & EVENTS_TRACEBACK))
        return;
    uint32_t function_id = record_sink_string(state->record_sink, function);
    uint32_t file_id = record_sink_string(state->record_sink, file);
    record_sink_write(state->record_sink, RECORD_CALL, call, state->image, call->thread,
                      function_id, file_id, line, duration);
}

void device_state_switch(struct device_state *state, bool is_started)
{
    pause_switch(state->pause_state, state->image, is_started);
}

void device_state_watch(struct device_state *state, const struct call *call,
                        struct watch_record watch, const char *name, const char *operator_name)
{
    watch.image = state->image;
    watch.thread = call->thread;
    watch.stack = call->stack;
    watch.name = record_sink_string(state->record_sink, name);
    watch.operator_name = record_sink_string(state->record_sink, operator_name);
    session_writer_append(state->record_sink->writer,
                          &(struct record){RECORD_WATCH, state->record_sink->time, .watch = watch});
}

void device_state_tally(struct device_state *state, enum note_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    GArray *tallies = state->tallies;
    const char *said = tallies->len < MAX_TALLIES ? text : "Further calls were not understood";
    for (guint i = 0; i < tallies->len; i++) {
        struct tally *tally = &g_array_index(tallies, struct tally, i);
        if (g_str_equal(tally->text, text) || g_str_equal(tally->text, said)) {
            tally->count++;
            return;
        }
    }
    g_array_append_vals(tallies, &(struct tally){kind, g_strdup(said), 1}, 1);
}
