#include "collect/engine/ptrace/trapper.h"
#include "collect/probes/sites.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "binary/demangle.h"
#include "collect/engine/access_method.h"
#include "collect/engine/ptrace/recorder_instance.h"
#include "collect/engine/watch_requests.h"
#include "collect/options/watch_spec.h"
#include "common/embed.h"
#include "process/hardware.h"
#include "process/recorder_blob.h"
#include "thread/registers.h"

EMBED_FILE(trapper, "trapper.bin");

#define DIRECTORY ((const struct trapper_directory *)trapper_start)

static bool machine_can_trap(void)
{
    return HAS_TRAPPER && madvise(NULL, 0, MADV_POPULATE_WRITE) == 0 &&
           prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0) == 0;
}

const char *trapper_describe_method(GError **error)
{
    if (!machine_can_trap()) {
        error_set(error, ENOSYS, "tracing them on the host needs x86-64 and Linux 5.14 or later");
        return NULL;
    }
    int key = pkey_alloc(0, 0);
    return key >= 0 && pkey_free(key) == 0 ? "trapped with a protection key"
                                           : "trapped with mprotect, one thread at a time";
}

bool trapper_check_options(const struct collect_options *options, GError **error)
{
    if (options->traces_access && !options->program)
        return failure(error, "--trace access must begin with the program; launch it in place of "
                              "giving -p");
    /* Without it, the buffers may be CUDA's, which need nothing of this machine's kernel. */
    if (!options->allocated_by)
        return true;
    if (!HAS_TRAPPER)
        return failure(error, "--allocated-by works only on x86-64; on " ARCH_NAME
                              ", --watch shows who writes to a few bytes");
    if (!(options->layers & 1U << LAYER_HEAP) || !options->capture.stack_depth)
        return failure(error,
                       "--allocated-by needs the heap among --layers, and c in --call-stack");
    return machine_can_trap() || failure(error, "--allocated-by needs Linux 5.14 or later");
}

static bool serves_watches(const struct collect_options *options)
{
    return options->host_watches && options->program && !options->traces_access &&
           machine_can_trap();
}

/* It must start before the program's threads, which a large block may come after. */
static bool may_watch_large_blocks(const GArray *specs)
{
    for (guint i = 0; i < specs->len; i++) {
        const struct host_watch_spec *spec = &g_array_index(specs, struct host_watch_spec, i);
        if (!spec->is_symbol &&
            (!spec->length || spec->length > (uint64_t)HARDWARE_POINTS * HARDWARE_WIDEST))
            return true;
    }
    return false;
}

static bool can_make_buffers(const struct probe_table *table, const struct code_range *range)
{
    for (guint i = 0; range->module && i < range->module->sites->len; i++) {
        const struct probe_site *site = &g_array_index(range->module->sites, struct probe_site, i);
        if (table->probes[site->row].row.flags & PROBE_MAKES_BUFFER)
            return true;
    }
    return false;
}

bool trapper_is_wanted(const struct collect_options *options, const struct probe_table *table,
                       const struct tracee *tracee, struct notes *notes)
{
    bool has_opencl = false;
    for (guint i = 0; options->traces_access && i < tracee->code->len; i++)
        has_opencl |= can_make_buffers(table, &g_array_index(tracee->code, struct code_range, i));
    if (!has_opencl || (HAS_TRAPPER && (options->layers & 1U << LAYER_HEAP)))
        return has_opencl || options->allocated_by || serves_watches(options);
    notes_add(notes, NOTE_GAP, tracee->id,
              "The loads and stores of OpenCL kernels are not traced, as %s.",
              HAS_TRAPPER ? "--layers leaves out the heap, where their buffers lie"
                          : "that works only on x86-64");
    return false;
}

uint64_t trapper_code_size(void)
{
    return trapper_end - trapper_start;
}

uint64_t trapper_find(const struct tracee *tracee, pid_t tid)
{
    uint64_t slot = THREAD_GET(tid, slot);
    uint64_t process, trapper;
    struct trapper_directory directory;
    bool is_there =
        slot &&
        tracee_read(tracee, slot + offsetof(struct recorder_thread, process), &process, 8) &&
        tracee_read(tracee, process + offsetof(struct recorder_process, trap.trapper), &trapper,
                    8) &&
        tracee_read(tracee, trapper, &directory, sizeof directory) &&
        directory.on_event == DIRECTORY->on_event && directory.end == DIRECTORY->end;
    return is_there ? trapper : 0;
}

bool trapper_load(const struct tracee *tracee, struct injection *injection, uint64_t *address,
                  GError **error)
{
    uint64_t base, result;
    if (!injection_map_code(injection, 0, DIRECTORY->end, &base, error) ||
        !INJECT(injection, &result, error, mprotect, base + DIRECTORY->variables,
                DIRECTORY->end - DIRECTORY->variables, PROT_READ | PROT_WRITE))
        return false;
    if (!tracee_write(tracee, base, trapper_start, trapper_code_size()))
        return failure_errno(error, "cannot write to its memory");
    *address = base;
    return true;
}

void trapper_connect(struct channel *channel, const struct collect_options *options,
                     uint64_t trapper, uint64_t recorder)
{
    struct trap_setup *setup = &channel->process->trap;
    setup->trapper = trapper;
    setup->is_halted = !options->traces_access && !serves_watches(options);
    setup->choice = !options->traces_access ? CHOICE_WATCHES
                    : options->allocated_by ? CHOICE_HEAP_BLOCKS
                                            : CHOICE_BUFFERS;
    setup->watch_changes = serves_watches(options) && may_watch_large_blocks(options->host_watches);
    setup->recorder_start = recorder;
    setup->recorder_end = recorder + blob_get().size;
    setup->on_kernel = (trap_kernel_hook *)(trapper + DIRECTORY->on_kernel);
    setup->on_event = (trap_event_hook *)(trapper + DIRECTORY->on_event);
}

struct search {
    const char *name;
    const struct code_range *range;
    struct trap_setup *setup;
    bool is_found, is_full;
};

/* By its symbol, or as a report shows it, with or without its parameters. */
static bool is_named(const char *symbol, const char *name)
{
    if (!name_is_mangled(symbol))
        return g_str_has_prefix(symbol, name) && strchr(".", symbol[strlen(name)]);
    g_autofree char *plain = name_demangle(symbol);
    return !strcmp(symbol, name) || name_is_spelt(name, plain);
}

static void consider(const struct elf_function *function, void *context)
{
    struct search *search = context;
    if (!code_range_holds(search->range, function->address) ||
        !is_named(function->name, search->name))
        return;
    struct trap_setup *setup = search->setup;
    uint32_t count = __atomic_load_n(&setup->range_count, __ATOMIC_RELAXED);
    search->is_found = true;
    search->is_full = count >= MAX_CHOOSING_RANGES;
    if (search->is_full)
        return;
    setup->ranges[count].start = function->address + search->range->bias;
    setup->ranges[count].end = function->address + search->range->bias + function->size;
    __atomic_store_n(&setup->range_count, count + 1, __ATOMIC_RELEASE);
}

bool trapper_follow_code(struct channel *channel, const struct tracee *tracee, const char *function,
                         struct notes *notes)
{
    struct search search = {function, .setup = &channel->process->trap};
    for (guint i = 0; i < tracee->code->len; i++) {
        search.range = &g_array_index(tracee->code, struct code_range, i);
        if (search.range->is_new && search.range->module)
            elf_file_each_function(search.range->module->file, consider, &search);
    }
    if (search.is_full)
        notes_add(notes, NOTE_GAP, tracee->id,
                  "--allocated-by: over %d symbols are named %s, and the later ones are left out.",
                  MAX_CHOOSING_RANGES, function);
    return search.is_found;
}

static struct trap_setup *setup_of(const struct tracee *tracee)
{
    return &tracee->recorder_instance->channel->process->trap;
}

static void change_watch(struct trap_setup *setup, unsigned index, struct trapped_watch watch)
{
    watch.changes = setup->watches[index].changes;
    setup->watches[index] = watch;
    __atomic_add_fetch(&setup->watches[index].changes, 1, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&setup->watch_changes, 1, __ATOMIC_SEQ_CST);
}

unsigned trapper_begin_watch(const struct tracee *tracee, uint64_t start, uint64_t size,
                             unsigned spec)
{
    struct trap_setup *setup = tracee->trapper ? setup_of(tracee) : NULL;
    if (!setup || setup->choice != CHOICE_WATCHES || setup->is_halted)
        return 0;
    for (unsigned i = 0; i < MAX_TRAPPED_WATCHES; i++) {
        if (!setup->watches[i].size) {
            change_watch(setup, i, (struct trapped_watch){start, size, .spec = spec});
            return i + 1;
        }
    }
    return 0;
}

void trapper_end_watch(const struct tracee *tracee, unsigned watch)
{
    change_watch(setup_of(tracee), watch - 1, (struct trapped_watch){0});
}
