#include "collect/pipeline/mem_accesses.h"

#include <inttypes.h>
#include <string.h>

#include "base/range_map.h"
#include "code/access.h"
#include "collect/options/watch_spec.h"
#include "collect/probes/sites.h"
#include "unwind/walk.h"

struct trapped_block {
    uint32_t ledger; /* 0 if it was not recorded */
    uint32_t watch;  /* a string; 0 for --trace access */
    uint64_t block, start;
};

struct touches {
    struct journal *journal;
    const struct collect_options *options;
    const struct probe_table *table;
    uint32_t image;
    uint32_t *halt;
    struct range_map *blocks; /* struct trapped_block */
    struct access_decoder *decoder;
    GArray *unfinished; /* struct touch_record: watched writes whose values are yet to come */
    uint64_t notices[TRAP_NOTICES], undecoded;
};

static const char *const ENDINGS[] = {
    [NOTICE_UNSUPPORTED] = "this machine lacks protection keys (ospke in /proc/cpuinfo), or its "
                           "Linux is older than 5.14",
    [NOTICE_THREADS_CAME_FIRST] = "the program started threads before it loaded OpenCL, or the "
                                  "library that is watched; name that in LD_PRELOAD",
    [NOTICE_SANDBOX] = "the program has a seccomp filter",
    [NOTICE_ASYNCHRONOUS_IO] = "the program uses io_uring or AIO, which could fail on a trapped "
                               "page",
    [NOTICE_ODD_CALL] = "the program made a system call that cannot be passed on safely",
    [NOTICE_SMALL_SIGNAL_STACK] = "the program has a signal stack that is too small to share",
    [NOTICE_BLOCKED_SIGNAL] = "the program was sent a SIGSEGV, SIGTRAP or SIGSYS that it blocks",
};

static const char *const OMISSIONS[TRAP_NOTICES] = {
    [NOTICE_TOO_MANY_BLOCKS] =
        ("came while " G_STRINGIFY(MAX_TRAPPED_BLOCKS) " others were being traced"),
    [NOTICE_UNFIT_BLOCK] = "could not be protected, or shared a page with a stack or with code",
    [NOTICE_REMAPPED_BLOCK] = "had their pages remapped, protected or made a stack",
    [NOTICE_NO_STORAGE] = "are OpenCL buffers with no known place in host memory",
};

struct touches *touches_new(struct journal *journal, const struct collect_options *options,
                            const struct probe_table *table, uint32_t image, uint32_t *halt)
{
    struct touches *touches = g_new(struct touches, 1);
    *touches = (struct touches){
        .journal = journal,
        .options = options,
        .table = table,
        .image = image,
        .blocks = range_map_new(sizeof(struct trapped_block)),
        .decoder = access_decoder_new(),
        .unfinished = g_array_new(FALSE, FALSE, sizeof(struct touch_record)),
    };
    touches->halt = halt;
    return touches;
}

void touches_free(struct touches *touches)
{
    range_map_free(touches->blocks);
    access_decoder_free(touches->decoder);
    g_array_unref(touches->unfinished);
    g_free(touches);
}

static void write_touch(struct touches *touches, const struct touch_record *touch)
{
    session_writer_append(touches->journal->writer,
                          &(struct record){RECORD_TOUCH, touches->journal->time, .touch = *touch});
}

/* Thread 0 stands for all. `values` are those of a TRAP_WRITTEN, or NULL. */
static void finish_writes(struct touches *touches, uint32_t thread, const uint64_t *values)
{
    for (guint i = 0; i < touches->unfinished->len;) {
        struct touch_record touch = g_array_index(touches->unfinished, struct touch_record, i);
        if (thread && touch.thread != thread) {
            i++;
            continue;
        }
        touch.has_values = values && values[1] == touch.address;
        if (touch.has_values) {
            uint64_t mask = touch.bytes - 1 < 7 ? (UINT64_C(1) << 8 * touch.bytes) - 1 : UINT64_MAX;
            touch.old_value = values[2] & mask;
            touch.new_value = values[3] & mask;
        }
        write_touch(touches, &touch);
        g_array_remove_index(touches->unfinished, i);
    }
}

void touches_close(struct touches *touches)
{
    finish_writes(touches, 0, NULL);
    for (size_t i = 0; i < TRAP_NOTICES; i++) {
        if (touches->notices[i] && OMISSIONS[i])
            journal_note(touches->journal, NOTE_GAP, touches->image,
                         "Accesses are missing for blocks that %s (%" PRIu64 " in all).",
                         OMISSIONS[i], touches->notices[i]);
        else if (touches->notices[i] && ENDINGS[i])
            journal_note(touches->journal, NOTE_GAP, touches->image, "%s missing, as %s.",
                         touches->options->traces_access
                             ? "Loads and stores on the host are"
                             : "Writes to any watch too large for the processor's watchpoints are",
                         ENDINGS[i]);
    }
    if (touches->undecoded)
        journal_note(
            touches->journal, NOTE_GAP, touches->image,
            "Some accesses count as 0 bytes, as their instructions were not decoded (%" PRIu64
            " in all).",
            touches->undecoded);
}

static void choose(struct touches *touches, const uint64_t *values,
                   const struct touch_setting *setting)
{
    uint64_t start = values[1], end = start + values[2];
    if (end <= start || range_map_count(touches->blocks) > 2 * (size_t)MAX_TRAPPED_BLOCKS)
        return;
    struct trapped_block block = {setting->heap_ledger, .block = values[3], .start = start};
    const GArray *specs = touches->options->host_watches;
    if (values[0] == TRAP_WATCHED) {
        if (!specs || values[4] >= specs->len)
            return;
        block.ledger = 0;
        block.watch = journal_string(touches->journal,
                                     g_array_index(specs, struct host_watch_spec, values[4]).text);
    } else if (values[4] == LAYER_DEVICE) {
        const struct held_block *held =
            setting->books ? books_find(setting->books, LAYER_DEVICE, block.block) : NULL;
        /* A buffer that is made on other memory leaves that its name. */
        const struct range *under = range_map_next(touches->blocks, start);
        if (!held && under && under->start <= start)
            return;
        block.ledger = held ? held->ledger : 0;
    }
    range_map_cut(touches->blocks, start, end, NULL, NULL);
    *(struct trapped_block *)range_map_add(touches->blocks, start, end) = block;
}

static void drop(struct touches *touches, uint64_t start, uint64_t block)
{
    const struct range *range = range_map_next(touches->blocks, start);
    if (range && ((const struct trapped_block *)range->value)->block == block)
        range_map_cut(touches->blocks, range->start, range->end, NULL, NULL);
}

static const struct site *find_kernel(const struct touches *touches, const GArray *code,
                                      uint64_t address)
{
    const struct code_range *range = code_range_at(code, address);
    for (guint i = 0; range && range->module && i < range->module->sites->len; i++) {
        const struct site *site = &g_array_index(range->module->sites, struct site, i);
        if (touches->table->probes[site->row].row.flags & PROBE_RUNS_KERNEL)
            return site;
    }
    return NULL;
}

/* PoCL makes a library of each kernel. */
static uint32_t name_kernel(struct touches *touches, const struct touch_setting *setting)
{
    for (uint32_t i = setting->memo->depth; i-- > 0;) {
        const struct site *site =
            find_kernel(touches, setting->code, walk_rule_address(setting->memo->ips[i]));
        g_autofree char *name = site ? site_kernel_name(site->symbol) : NULL;
        if (name)
            return journal_string(touches->journal, name);
    }
    return 0;
}

/* Writes the parts of `access` that lie in blocks. An access of 0 bytes is an undecoded one. */
static void write_access(struct touches *touches, struct touch_record touch,
                         struct memory_access access)
{
    uint64_t end = access.address + MAX(access.bytes, 1);
    touch.flags = (access.reads ? ACCESS_READ : 0) | (access.writes ? ACCESS_WRITE : 0);
    for (const struct range *range = range_map_next(touches->blocks, access.address);
         range && range->start < end; range = range_map_next(touches->blocks, range->end)) {
        const struct trapped_block *block = range->value;
        if (block->watch ? !access.writes
                         : !journal_admit_touch(touches->journal, touches->options->max_accesses))
            return;
        touches->undecoded += !access.bytes && !block->watch;
        touch.watch = block->watch;
        touch.ledger = block->ledger;
        touch.block = block->ledger ? block->block : 0;
        touch.address = MAX(access.address, range->start);
        touch.offset = touch.address - block->start;
        touch.bytes = access.bytes ? MIN(end, range->end) - touch.address : 0;
        if (block->watch)
            g_array_append_val(touches->unfinished, touch);
        else
            write_touch(touches, &touch);
    }
}

static void record_instruction(struct touches *touches, const struct call *call,
                               const struct touch_setting *setting)
{
    struct trapped_state state = {0};
    finish_writes(touches, call->thread, NULL);
    if (call->is_paused || call->copies->size < offsetof(struct trapped_state, vectors))
        return;
    memcpy(&state, call->copies->words, MIN(call->copies->size, sizeof state));
    struct touch_record touch = {touches->image, call->thread, call->stack,
                                 .launch = name_kernel(touches, setting), .space = SPACE_HOST};
    const GArray *accesses = access_decoder_run(touches->decoder, &state);
    if (!accesses)
        write_access(
            touches, touch,
            (struct memory_access){state.fault_address, 0, !state.is_write, state.is_write});
    for (guint i = 0; accesses && i < accesses->len; i++)
        if (g_array_index(accesses, struct memory_access, i).bytes)
            write_access(touches, touch, g_array_index(accesses, struct memory_access, i));
}

void touches_apply(struct touches *touches, const struct call *call,
                   const struct touch_setting *setting)
{
    const uint64_t *values = call->values;
    if (values[0] == TRAP_CHOSEN || values[0] == TRAP_WATCHED)
        choose(touches, values, setting);
    else if (values[0] == TRAP_DROPPED)
        drop(touches, values[1], values[2]);
    else if (values[0] == TRAP_ACCESS)
        record_instruction(touches, call, setting);
    else if (values[0] == TRAP_WRITTEN)
        finish_writes(touches, call->thread, values);
    else if (values[0] == TRAP_NOTICE && values[1] < TRAP_NOTICES)
        touches->notices[values[1]]++;
    if (touches->journal->touches_are_cut && touches->halt)
        __atomic_store_n(touches->halt, true, __ATOMIC_RELEASE);
}
