#include "collect/pipeline/mem_accesses.h"

#include <inttypes.h>
#include <string.h>

#include "base/arrays.h"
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

struct mem_accesses {
    struct record_sink *record_sink;
    const struct collect_options *options;
    const struct probe_table *table;
    uint32_t image;
    uint32_t *halt;
    struct range_map *blocks; /* struct trapped_block */
    struct access_decoder *decoder;
    GArray *unfinished; /* struct touch_record: watched writes whose values are yet to come */
    uint64_t notices[TRAP_NOTICES], undecoded;
};

static const char *const ENDINGS[TRAP_NOTICES] = {
    [NOTICE_UNSUPPORTED] = "this machine's Linux is older than 5.14",
    [NOTICE_THREADS_CAME_FIRST] = "the program started threads before it loaded OpenCL, or the "
                                  "library that is watched; name that in LD_PRELOAD",
    [NOTICE_SANDBOX] = "the program has a seccomp filter",
    [NOTICE_ASYNCHRONOUS_IO] = "the program uses io_uring or AIO, which could fail on a trapped "
                               "page",
    [NOTICE_ODD_CALL] = "the program made a system call that cannot be passed on safely",
    [NOTICE_SMALL_SIGNAL_STACK] = "the program has a signal stack that is too small to share",
    [NOTICE_BLOCKED_SIGNAL] = "the program was sent a SIGSEGV, SIGTRAP or SIGSYS that it blocks",
    [NOTICE_TOO_MANY_MAPPINGS] = "the program reached the limit on mappings; raise "
                                 "vm.max_map_count with sysctl",
    [NOTICE_TOO_MANY_THREADS] = ("the program has over " G_STRINGIFY(
        MAX_TURN_THREADS) " threads, which needs protection keys"),
    [NOTICE_LONG_CALL] = ("a system call held up other threads for " G_STRINGIFY(
        TRAP_LONGEST_CALL_SECONDS) " s, which happens only without protection keys"),
    [NOTICE_ROBUST_MUTEX] = "a thread ended with a robust mutex locked, which needs protection "
                            "keys",
};

static const char *const OMISSIONS[TRAP_NOTICES] = {
    [NOTICE_TOO_MANY_BLOCKS] =
        ("came while " G_STRINGIFY(MAX_TRAPPED_BLOCKS) " others were being traced"),
    [NOTICE_UNFIT_BLOCK] = "could not be protected, or shared a page with a stack or with code",
    [NOTICE_REMAPPED_BLOCK] = ("had their pages remapped, protected or made a stack, or shared one "
                               "with a priority-inheriting mutex"),
    [NOTICE_NO_STORAGE] = "are OpenCL buffers with no known place in host memory",
};

struct mem_accesses *mem_accesses_new(struct record_sink *sink,
                                      const struct collect_options *options,
                                      const struct probe_table *table, uint32_t image,
                                      uint32_t *halt)
{
    struct mem_accesses *accesses = g_new(struct mem_accesses, 1);
    *accesses = (struct mem_accesses){
        .record_sink = sink,
        .options = options,
        .table = table,
        .image = image,
        .blocks = range_map_new(sizeof(struct trapped_block)),
        .decoder = access_decoder_new(),
        .unfinished = g_array_new(FALSE, FALSE, sizeof(struct mem_access_record)),
    };
    accesses->halt = halt;
    return accesses;
}

void mem_accesses_free(struct mem_accesses *accesses)
{
    range_map_free(accesses->blocks);
    access_decoder_free(accesses->decoder);
    g_array_unref(accesses->unfinished);
    g_free(accesses);
}

void mem_accesses_keep_ids(const struct mem_accesses *accesses)
{
    const struct record_sink *sink = accesses->record_sink;
    for (const struct range *range = range_map_next(accesses->blocks, 0); range;
         range = range_map_next(accesses->blocks, range->end))
        id_table_keep(&sink->string_ids, ((const struct trapped_block *)range->value)->watch);
    FOR_EACH_IN (const struct mem_access_record, access, accesses->unfinished) {
        id_table_keep(&sink->stack_ids, access->stack);
        id_table_keep(&sink->string_ids, access->watch);
    }
}

static void write_mem_access(struct mem_accesses *accesses, const struct mem_access_record *access)
{
    session_writer_append(
        accesses->record_sink->writer,
        &(struct record){RECORD_MEM_ACCESS, accesses->record_sink->time, .mem_access = *access});
}

/* Thread 0 stands for all. `values` are those of a TRAP_WRITTEN, or NULL. */
static void finish_writes(struct mem_accesses *accesses, uint32_t thread, const uint64_t *values)
{
    for (guint i = 0; i < accesses->unfinished->len;) {
        struct mem_access_record access =
            g_array_index(accesses->unfinished, struct mem_access_record, i);
        if (thread && access.thread != thread) {
            i++;
            continue;
        }
        access.has_values = values && values[1] == access.address;
        if (access.has_values) {
            uint64_t mask =
                access.bytes - 1 < 7 ? (UINT64_C(1) << 8 * access.bytes) - 1 : UINT64_MAX;
            access.old_value = values[2] & mask;
            access.new_value = values[3] & mask;
        }
        write_mem_access(accesses, &access);
        g_array_remove_index(accesses->unfinished, i);
    }
}

void mem_accesses_close(struct mem_accesses *accesses)
{
    finish_writes(accesses, 0, NULL);
    for (size_t i = 0; i < TRAP_NOTICES; i++) {
        if (accesses->notices[i] && OMISSIONS[i])
            notes_add(accesses->record_sink->notes, NOTE_GAP, accesses->image,
                      "Accesses are missing for blocks that %s (%" PRIu64 " in all).", OMISSIONS[i],
                      accesses->notices[i]);
        else if (accesses->notices[i] && ENDINGS[i])
            notes_add(accesses->record_sink->notes, NOTE_GAP, accesses->image, "%s missing, as %s.",
                      accesses->options->traces_access
                          ? "Loads and stores on the host are"
                          : "Writes to any watch too large for the processor's watchpoints are",
                      ENDINGS[i]);
    }
    if (accesses->notices[NOTICE_NO_KEY])
        notes_add(accesses->record_sink->notes, NOTE_REMARK | NOTE_IS_QUIET, accesses->image,
                  "No protection key was available, so accesses were trapped with mprotect. That "
                  "is slower, and threads ran one at a time while they used traced blocks.");
    if (accesses->undecoded)
        notes_add(accesses->record_sink->notes, NOTE_GAP, accesses->image,
                  "Some accesses count as 0 bytes, as their instructions were not decoded (%" PRIu64
                  " in all).",
                  accesses->undecoded);
}

static void choose(struct mem_accesses *accesses, const uint64_t *values,
                   const struct access_setting *setting)
{
    uint64_t start = values[1], end = start + values[2];
    if (end <= start || range_map_count(accesses->blocks) > 2 * (size_t)MAX_TRAPPED_BLOCKS)
        return;
    struct trapped_block block = {setting->heap_ledger, .block = values[3], .start = start};
    const GArray *specs = accesses->options->host_watches;
    if (values[0] == TRAP_WATCHED) {
        if (!specs || values[4] >= specs->len)
            return;
        block.ledger = 0;
        block.watch = record_sink_string(
            accesses->record_sink, g_array_index(specs, struct host_watch_spec, values[4]).text);
    } else if (values[4] == LAYER_DEVICE) {
        const struct held_block *held =
            setting->device_state
                ? device_state_find(setting->device_state, LAYER_DEVICE, block.block)
                : NULL;
        /* A buffer that is made on other memory leaves that its name. */
        const struct range *under = range_map_next(accesses->blocks, start);
        if (!held && under && under->start <= start)
            return;
        block.ledger = held ? held->ledger : 0;
    }
    range_map_cut(accesses->blocks, start, end, NULL, NULL);
    *(struct trapped_block *)range_map_add(accesses->blocks, start, end) = block;
}

static void drop(struct mem_accesses *accesses, uint64_t start, uint64_t block)
{
    const struct range *range = range_map_next(accesses->blocks, start);
    if (range && ((const struct trapped_block *)range->value)->block == block)
        range_map_cut(accesses->blocks, range->start, range->end, NULL, NULL);
}

static const struct probe_site *find_kernel(const struct mem_accesses *accesses, const GArray *code,
                                            uint64_t address)
{
    const struct code_range *range = code_range_at(code, address);
    for (guint i = 0; range && range->module && i < range->module->sites->len; i++) {
        const struct probe_site *site = &g_array_index(range->module->sites, struct probe_site, i);
        if (accesses->table->probes[site->row].row.flags & PROBE_RUNS_KERNEL)
            return site;
    }
    return NULL;
}

/* PoCL makes a library of each kernel. */
static uint32_t name_kernel(struct mem_accesses *accesses, const struct access_setting *setting)
{
    for (uint32_t i = setting->memo->depth; i-- > 0;) {
        const struct probe_site *site =
            find_kernel(accesses, setting->code, walk_rule_address(setting->memo->ips[i]));
        g_autofree char *name = site ? site_kernel_name(site->symbol) : NULL;
        if (name)
            return record_sink_string(accesses->record_sink, name);
    }
    return 0;
}

/* Writes the parts of `access` that lie in blocks. An access of 0 bytes is an undecoded one. */
static void write_access(struct mem_accesses *accesses, struct mem_access_record mem_access,
                         struct memory_access access)
{
    uint64_t end = access.address + MAX(access.bytes, 1);
    mem_access.flags = (access.reads ? ACCESS_READ : 0) | (access.writes ? ACCESS_WRITE : 0);
    for (const struct range *range = range_map_next(accesses->blocks, access.address);
         range && range->start < end; range = range_map_next(accesses->blocks, range->end)) {
        const struct trapped_block *block = range->value;
        if (block->watch ? !access.writes
                         : !record_sink_admit_mem_access(accesses->record_sink,
                                                         accesses->options->max_accesses))
            return;
        accesses->undecoded += !access.bytes && !block->watch;
        mem_access.watch = block->watch;
        mem_access.ledger = block->ledger;
        mem_access.block = block->ledger ? block->block : 0;
        mem_access.address = MAX(access.address, range->start);
        mem_access.offset = mem_access.address - block->start;
        mem_access.bytes = access.bytes ? MIN(end, range->end) - mem_access.address : 0;
        if (block->watch)
            g_array_append_val(accesses->unfinished, mem_access);
        else
            write_mem_access(accesses, &mem_access);
    }
}

static void record_instruction(struct mem_accesses *mem_accesses, const struct call *call,
                               const struct access_setting *setting)
{
    struct trapped_state state = {0};
    finish_writes(mem_accesses, call->thread, NULL);
    if (call->is_paused || call->copies->size < offsetof(struct trapped_state, vectors))
        return;
    memcpy(&state, call->copies->words, MIN(call->copies->size, sizeof state));
    struct mem_access_record access = {mem_accesses->image, call->thread, call->stack,
                                       .launch = name_kernel(mem_accesses, setting),
                                       .space = SPACE_HOST};
    const GArray *accesses = access_decoder_run(mem_accesses->decoder, &state);
    if (!accesses)
        write_access(
            mem_accesses, access,
            (struct memory_access){state.fault_address, 0, !state.is_write, state.is_write});
    for (guint i = 0; accesses && i < accesses->len; i++)
        if (g_array_index(accesses, struct memory_access, i).bytes)
            write_access(mem_accesses, access, g_array_index(accesses, struct memory_access, i));
}

void mem_accesses_apply(struct mem_accesses *accesses, const struct call *call,
                        const struct access_setting *setting)
{
    const uint64_t *values = call->values;
    if (values[0] == TRAP_CHOSEN || values[0] == TRAP_WATCHED)
        choose(accesses, values, setting);
    else if (values[0] == TRAP_DROPPED)
        drop(accesses, values[1], values[2]);
    else if (values[0] == TRAP_ACCESS)
        record_instruction(accesses, call, setting);
    else if (values[0] == TRAP_WRITTEN)
        finish_writes(accesses, call->thread, values);
    else if (values[0] == TRAP_NOTICE && values[1] < TRAP_NOTICES)
        accesses->notices[values[1]]++;
    if (accesses->record_sink->mem_accesses_are_cut && accesses->halt)
        __atomic_store_n(accesses->halt, true, __ATOMIC_RELEASE);
}
