#include "collect/ledgers/device_state.h"

#include <inttypes.h>

#include "collect/options/device_filter.h"

/* The program chooses these, so they are bounded. */
#define MOST_LEDGERS 1024
#define MOST_TALLIES 64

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

struct books {
    struct journal *journal;
    struct gate *gate;
    const struct collect_options *options;
    uint32_t image;
    pid_t pid;
    GStringChunk *names;
    GArray *ledgers, *tallies, *states;
    GTree *blocks[LAYER_COUNT]; /* from address to struct held_block */
    GHashTable *owners;         /* from thread to string */
    bool is_exiting, launch_is_recorded;
    GPtrArray *inferred; /* the latest launch's touches of that kind: a block plus its flags */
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

struct books *books_new(struct journal *journal, struct gate *gate, uint32_t image, pid_t pid,
                        const struct collect_options *options)
{
    struct books *books = g_new(struct books, 1);
    *books = (struct books){
        .journal = journal,
        .gate = gate,
        .options = options,
        .image = image,
        .pid = pid,
        .names = g_string_chunk_new(64),
        .ledgers = g_array_new(FALSE, FALSE, sizeof(struct open_ledger)),
        .tallies = g_array_new(FALSE, FALSE, sizeof(struct tally)),
        .states = g_array_new(FALSE, FALSE, sizeof(struct state)),
        .owners = g_hash_table_new(NULL, NULL),
        .inferred = g_ptr_array_new(),
    };
    g_array_set_clear_func(books->tallies, clear_tally);
    g_array_set_clear_func(books->states, clear_state);
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        books->blocks[layer] = g_tree_new_full(compare_addresses, NULL, NULL, g_free);
    return books;
}

void books_enter(struct books *books, const struct call *call)
{
    const struct probe_row *row = &call->probe->row;
    /* A call that may throw is also sent at its entry, for its stack. */
    if (row->status != STATUS_UNSEEN && !(call->flags & EVENT_RETURN))
        return;
    if (call->probe->effect)
        call->probe->effect(books, call);
    else if (row->layer >= LAYER_COUNT)
        return;
    else if (row->action == ACTION_RELEASE)
        books_release(books, call, row->layer, call->values[VALUE_OLD_ADDRESS]);
    else if (row->action == ACTION_ALLOCATE)
        books_allocate(books, call,
                       &(struct held_block){row->layer, HOST_DEVICE, call->values[VALUE_ADDRESS],
                                            .size = call->values[VALUE_SIZE]});
}

void books_close(struct books *books)
{
    for (guint i = 0; i < books->tallies->len; i++) {
        const struct tally *tally = &g_array_index(books->tallies, struct tally, i);
        journal_note(books->journal, tally->kind, books->image, "%s (%" PRIu64 " %s).", tally->text,
                     tally->count, tally->count == 1 ? "time" : "times");
    }
}

void books_free(struct books *books)
{
    g_array_unref(books->states);
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        g_tree_unref(books->blocks[layer]);
    g_array_unref(books->ledgers);
    g_array_unref(books->tallies);
    g_ptr_array_unref(books->inferred);
    g_hash_table_unref(books->owners);
    g_string_chunk_free(books->names);
    g_free(books);
}

uint32_t books_image(const struct books *books)
{
    return books->image;
}

pid_t books_pid(const struct books *books)
{
    return books->pid;
}

uint64_t books_time(const struct books *books)
{
    return books->journal->time;
}

bool books_began_late(const struct books *books)
{
    return books->options->pid;
}

const char *books_device(struct books *books, const char *family, uint32_t ordinal)
{
    char name[64];
    g_snprintf(name, sizeof name, "%s:%u", family, ordinal);
    return g_string_chunk_insert_const(books->names, name);
}

void *books_state(struct books *books, const struct state_class *class)
{
    for (guint i = 0; i < books->states->len; i++)
        if (g_array_index(books->states, struct state, i).class == class)
            return g_array_index(books->states, struct state, i).bytes;
    struct state state = {class, g_malloc0(class->size)};
    if (class->start)
        class->start(state.bytes);
    g_array_append_val(books->states, state);
    return state.bytes;
}

/* NULL if nothing of it is recorded. */
static struct open_ledger *find_ledger(struct books *books, enum layer layer, const char *device)
{
    for (guint i = 0; i < books->ledgers->len; i++) {
        struct open_ledger *ledger = &g_array_index(books->ledgers, struct open_ledger, i);
        if (ledger->layer == layer && g_str_equal(ledger->device, device))
            return ledger->id ? ledger : NULL;
    }
    if (books->ledgers->len == MOST_LEDGERS) {
        books_tally(books, NOTE_GAP, "Calls on more than %d devices were left out", MOST_LEDGERS);
        return NULL;
    }
    struct open_ledger ledger = {layer,
                                 .device = g_string_chunk_insert_const(books->names, device)};
    if ((books->options->layers & 1U << layer) &&
        device_filter_passes(books->options->devices, device))
        ledger.id = journal_define_ledger(books->journal, books->image, layer, device);
    g_array_append_val(books->ledgers, ledger);
    return find_ledger(books, layer, device);
}

static struct open_ledger *write_block(struct books *books, enum record_kind kind,
                                       const struct call *call, const struct held_block *block)
{
    struct open_ledger *ledger = find_ledger(books, block->layer, block->device);
    if (ledger && !call->is_paused)
        journal_allocation(
            books->journal, kind,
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

void books_fail(struct books *books, const struct call *call, const struct held_block *block)
{
    write_block(books, RECORD_FAILURE, call, block);
}

static void label_block(struct books *books, struct held_block *block, uint32_t owner)
{
    if (!block->ledger || !owner || owner == block->owner)
        return;
    block->owner = owner;
    journal_write(books->journal, RECORD_OWNER, owner, block->ledger, owner, block->address);
}

void books_allocate(struct books *books, const struct call *call, const struct held_block *block)
{
    if (call_failed(call)) {
        books_fail(books, call, block);
        return;
    }
    const struct open_ledger *ledger =
        block->address ? write_block(books, RECORD_ALLOCATION, call, block) : NULL;
    if (!ledger)
        return;
    struct held_block *held = g_memdup2(block, sizeof *block);
    held->ledger = call->is_paused ? 0 : ledger->id;
    held->device = ledger->device;
    g_tree_insert(books->blocks[block->layer], (void *)block->address, held);
    held->owner = 0;
    if (block->layer == LAYER_POOL || block->layer == LAYER_DEVICE)
        label_block(
            books, held,
            GPOINTER_TO_UINT(g_hash_table_lookup(books->owners, GUINT_TO_POINTER(call->thread))));
}

struct held_block *books_find(struct books *books, enum layer layer, uint64_t address)
{
    return g_tree_lookup(books->blocks[layer], (void *)address);
}

struct held_block *books_find_holder(struct books *books, enum layer layer, uint64_t address)
{
    GTreeNode *above = g_tree_upper_bound(books->blocks[layer], (void *)address);
    GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(books->blocks[layer]);
    struct held_block *block = node ? g_tree_node_value(node) : NULL;
    return block && !block->is_opaque && address - block->address < block->size ? block : NULL;
}

static void remove_block(struct books *books, const struct call *call, struct held_block *block)
{
    if (block->ledger)
        session_writer_release(
            books->journal->writer, books->journal->time,
            &(struct release_record){block->ledger, call->thread, block->address, 0, call->stack});
    g_tree_remove(books->blocks[block->layer], (void *)block->address);
}

void books_release(struct books *books, const struct call *call, enum layer layer, uint64_t address)
{
    struct held_block *block = books_find(books, layer, address);
    if (block && !block->further_references--)
        remove_block(books, call, block);
}

void books_release_group(struct books *books, const struct call *call, enum layer layer,
                         uint64_t group)
{
    if (books->is_exiting && layer == LAYER_DEVICE)
        return;
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(books->blocks[layer]); node && group;
         node = g_tree_node_next(node))
        if (((struct held_block *)g_tree_node_value(node))->group == group)
            g_ptr_array_add(members, g_tree_node_value(node));
    for (guint i = 0; i < members->len; i++)
        remove_block(books, call, members->pdata[i]);
}

void books_begin_exit(struct books *books, G_GNUC_UNUSED const struct call *call)
{
    books->is_exiting = true;
}

void books_reserve(struct books *books, const char *device, uint64_t bytes)
{
    struct open_ledger *ledger = find_ledger(books, LAYER_POOL, device);
    if (!ledger || ledger->reserve == bytes)
        return;
    ledger->reserve = bytes;
    journal_write(books->journal, RECORD_RESERVE, reserve, ledger->id, bytes);
}

void books_label(struct books *books, uint64_t address, const char *owner)
{
    struct held_block *block = books_find_holder(books, LAYER_POOL, address)
                                   ?: books_find_holder(books, LAYER_DEVICE, address);
    if (block)
        label_block(books, block, journal_string(books->journal, owner));
}

void books_label_from_now(struct books *books, uint32_t thread, const char *owner)
{
    if (owner)
        g_hash_table_insert(books->owners, GUINT_TO_POINTER(thread),
                            GUINT_TO_POINTER(journal_string(books->journal, owner)));
    else
        g_hash_table_remove(books->owners, GUINT_TO_POINTER(thread));
}

void books_launch(struct books *books, const struct call *call, enum launch_kind kind,
                  const char *name, const char *device, uint64_t bytes)
{
    g_ptr_array_set_size(books->inferred, 0);
    books->launch_is_recorded =
        (books->options->events & EVENTS_LAUNCH) && !call_failed(call) && !call->is_paused &&
        (kind != LAUNCH_KERNEL || (books->options->levels & LEVEL_KERNEL)) &&
        device_filter_passes(books->options->devices, device);
    if (!books->launch_is_recorded)
        return;
    uint32_t name_id = journal_string(books->journal, name);
    uint32_t device_id = journal_string(books->journal, device);
    journal_write(books->journal, RECORD_LAUNCH, launch, kind, books->image, call->thread,
                  call->stack, name_id, device_id, bytes);
}

void books_touch_block(struct books *books, const struct call *call, const struct held_block *block,
                       uint64_t offset, uint64_t bytes, uint32_t flags)
{
    if (!block || !block->ledger || !books->launch_is_recorded ||
        !(books->options->events & EVENTS_ACCESS))
        return;
    if (flags & ACCESS_INFERRED) {
        void *touch = (char *)block + flags;
        if (g_ptr_array_find(books->inferred, touch, NULL))
            return;
        g_ptr_array_add(books->inferred, touch);
    }
    journal_write(books->journal, RECORD_ACCESS, access, block->ledger, call->thread, flags,
                  block->address, offset, bytes);
}

void books_touch(struct books *books, const struct call *call, uint64_t address, uint64_t bytes,
                 uint32_t flags)
{
    for (enum layer layer = LAYER_POOL; layer <= LAYER_DEVICE; layer++) {
        const struct held_block *block = books_find_holder(books, layer, address);
        if (block)
            books_touch_block(books, call, block, address - block->address, bytes, flags);
    }
}

void books_mark(struct books *books, const struct call *call, enum mark_kind kind, const char *text,
                uint64_t range)
{
    uint32_t string = journal_string(books->journal, text);
    struct record record = {RECORD_MARK, books->journal->time,
                            .mark = {kind, books->image, call->thread, call->stack, string, range}};
    session_writer_append(books->journal->writer, &record);
    gate_feed(books->gate, &record, text);
}

void books_snapshot(struct books *books, const struct call *call, const char *name)
{
    uint32_t string = journal_string(books->journal, name);
    journal_write(books->journal, RECORD_SNAPSHOT, snapshot, books->image, call->thread,
                  call->stack, string);
}

void books_call(struct books *books, const struct call *call, const char *function,
                const char *file, uint32_t line, uint64_t duration)
{
    if (call->is_paused || !(books->options->events & EVENTS_TRACEBACK))
        return;
    uint32_t function_id = journal_string(books->journal, function);
    uint32_t file_id = journal_string(books->journal, file);
    journal_write(books->journal, RECORD_CALL, call, books->image, call->thread, function_id,
                  file_id, line, duration);
}

void books_switch(struct books *books, bool is_started)
{
    gate_switch(books->gate, books->image, is_started);
}

void books_watch(struct books *books, const struct call *call, struct watch_record watch,
                 const char *name, const char *operator_name)
{
    watch.image = books->image;
    watch.thread = call->thread;
    watch.stack = call->stack;
    watch.name = journal_string(books->journal, name);
    watch.operator_name = journal_string(books->journal, operator_name);
    session_writer_append(books->journal->writer,
                          &(struct record){RECORD_WATCH, books->journal->time, .watch = watch});
}

void books_tally(struct books *books, enum note_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    GArray *tallies = books->tallies;
    const char *said = tallies->len < MOST_TALLIES ? text : "Further calls were not understood";
    for (guint i = 0; i < tallies->len; i++) {
        struct tally *tally = &g_array_index(tallies, struct tally, i);
        if (g_str_equal(tally->text, text) || g_str_equal(tally->text, said)) {
            tally->count++;
            return;
        }
    }
    g_array_append_vals(tallies, &(struct tally){kind, g_strdup(said), 1}, 1);
}
