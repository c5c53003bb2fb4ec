#include "collect/ledgers/spool.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "abi/device_spool.h"
#include "base/foreign_file.h"
#include "base/units.h"
#include "binary/cubin.h"
#include "binary/demangle.h"
#include "collect/options/device_filter.h"

#define MISSING "Accesses on a CUDA device are missing: "
/* The program chooses these, so they are bounded. */
#define MAX_FILE (256 * MIB)
#define MAX_CUBIN_BYTES (1024 * MIB)

struct spool {
    struct record_sink *record_sink;
    struct stack_table *stacks;
    const struct collect_options *options;
    struct spool_folder folder;
    bool is_cut;
};

/* Of one image. */
struct device_code {
    GHashTable *cubins; /* by module */
    uint64_t cubin_bytes;
    bool has_tool;
};

struct launch_in_hand {
    struct spooled_launch head;
    const char *mangled_name, *name;
    struct cubin *cubin; /* or NULL */
    GHashTable *stacks;  /* by the instruction's address */
};

static void start_code(void *state)
{
    ((struct device_code *)state)->cubins =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)cubin_free);
}

static void clear_code(void *state)
{
    g_hash_table_unref(((struct device_code *)state)->cubins);
}

static const struct state_class DEVICE_CODE = {sizeof(struct device_code), start_code, clear_code};

static bool traces_devices(const struct collect_options *options)
{
    return options->traces_access && !options->allocated_by;
}

bool spool_is_needed(const struct collect_options *options)
{
    return traces_devices(options) && HAS_CUDA_TOOL;
}

bool spool_folder_make(const char *parent, const struct collect_options *options,
                       struct spool_folder *folder)
{
    g_autofree char *path = g_build_filename(parent, SPOOL_FOLDER, NULL);
    uint64_t limit = MIN(options->max_accesses, MAX_LAUNCH_ACCESSES);
    mkdir(path, 0755);
    folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    folder->lock =
        openat(folder->fd, SPOOL_LIMIT_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (write(folder->lock, &limit, sizeof limit) == sizeof limit &&
        flock(folder->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    close_fd(&folder->fd);
    close_fd(&folder->lock);
    return false;
}

struct spool *spool_new(struct record_sink *sink, struct stack_table *stacks,
                        const struct collect_options *options)
{
    struct spool *spool = g_new(struct spool, 1);
    *spool = (struct spool){sink, stacks, options, .folder = {-1, -1}};
    return spool;
}

void spool_free(struct spool *spool)
{
    close_fd(&spool->folder.fd);
    close_fd(&spool->folder.lock);
    g_free(spool);
}

void spool_set_folder(struct spool *spool, struct spool_folder folder)
{
    spool->folder = folder;
}

/* Only a file of the folder's owner: a link could lead to what the program may not read. */
static char *read_file(int folder, const char *name, size_t *size)
{
    OWNED_FD located = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    OWNED_FD fd = foreign_file_open(located);
    struct stat status, parent;
    if (fd < 0 || fstat(fd, &status) != 0 || fstat(folder, &parent) != 0 ||
        status.st_uid != parent.st_uid || (uint64_t)status.st_size > MAX_FILE)
        return NULL;
    *size = status.st_size;
    g_autofree char *bytes = g_malloc(*size + 1);
    return read(fd, bytes, *size) == status.st_size ? g_steal_pointer(&bytes) : NULL;
}

static void keep_cubin(struct device_state *state, uint64_t module, char *bytes, size_t size)
{
    struct device_code *code = device_state_state(state, &DEVICE_CODE);
    g_hash_table_remove(code->cubins, (void *)module);
    if (!bytes || code->cubin_bytes + size > MAX_CUBIN_BYTES) {
        device_state_tally(
            state, NOTE_REMARK,
            "A CUDA module's kernels have no lines: it could not be read or was too large");
        g_free(bytes);
        return;
    }
    code->cubin_bytes += size;
    g_hash_table_insert(code->cubins, (void *)module, cubin_new(bytes, size));
}

static uint32_t name_instruction(struct spool *spool, const struct launch_in_hand *launch,
                                 uint64_t pc)
{
    uint64_t offset = pc - launch->head.code_start;
    bool is_inside = offset < launch->head.code_size;
    g_autoptr(GArray) symbols = is_inside && launch->cubin
                                    ? cubin_lookup(launch->cubin, launch->mangled_name, offset)
                                    : NULL;
    if (!symbols || !symbols->len) {
        g_autofree char *name = is_inside ? g_strdup_printf("%s+0x%" PRIx64, launch->name, offset)
                                          : g_strdup_printf("[called by %s]", launch->name);
        return stack_table_add_named(spool->stacks, pc, &(struct source_location){name, "", 0}, 1);
    }
    return stack_table_add_named(spool->stacks, pc, (struct source_location *)symbols->data,
                                 symbols->len);
}

static uint32_t stack_of(struct spool *spool, const struct launch_in_hand *launch, uint64_t pc)
{
    uint32_t stack = GPOINTER_TO_UINT(g_hash_table_lookup(launch->stacks, (void *)pc));
    if (!stack) {
        stack = name_instruction(spool, launch, pc);
        g_hash_table_insert(launch->stacks, (void *)pc, GUINT_TO_POINTER(stack));
    }
    return stack;
}

static void record_access(struct device_state *state, const struct call *call,
                          const struct launch_in_hand *launch, uint32_t name,
                          const struct device_access *access)
{
    static const enum memory_space SPACES[] = {[DEVICE_GLOBAL] = SPACE_GLOBAL,
                                               [DEVICE_SHARED] = SPACE_SHARED,
                                               [DEVICE_LOCAL] = SPACE_LOCAL};
    if (access->space >= G_N_ELEMENTS(SPACES)) {
        device_state_tally(state, NOTE_GAP, MISSING "a record was damaged");
        return;
    }
    const struct held_block *block =
        access->space != DEVICE_GLOBAL ? NULL
                                       : device_state_find_holder(state, LAYER_POOL, access->address)
                                             ?: device_state_find_holder(state, LAYER_DEVICE, access->address);
    uint32_t ledger = block ? block->ledger : 0, stack = stack_of(call->spool, launch, access->pc);
    record_sink_write(
        call->spool->record_sink, RECORD_MEM_ACCESS, mem_access, .image = device_state_image(state),
        .thread = call->thread, .stack = stack,
        .flags = (access->direction & DEVICE_READ ? ACCESS_READ : 0) |
                 (access->direction & DEVICE_WRITE ? ACCESS_WRITE : 0),
        .ledger = ledger, .launch = name, .space = SPACES[access->space],
        .block = ledger ? block->address : 0, .address = access->address,
        .offset = ledger ? access->address - block->address : 0, .bytes = access->bytes,
        .thread_index = MEM_ACCESS_INDEX(access->thread_x, access->thread_y, access->thread_z),
        .block_index = MEM_ACCESS_INDEX(access->block_x, access->block_y, access->block_z));
}

static void cut(struct spool *spool, const struct launch_in_hand *launch, uint64_t kept)
{
    g_autofree char *limit = g_strdup_printf("%" PRIu64, spool->options->max_accesses);
    notes_add(spool->record_sink->notes, NOTE_REMARK | NOTE_IS_QUIET, 0,
              "Access tracing on CUDA devices was cut at the --max-accesses of %s: %" PRIu64
              " of the %" PRIu64
              " accesses of a launch of %s are recorded, and no later launch is traced.",
              limit, kept, launch->head.made, launch->name);
    record_sink_write(spool->record_sink, RECORD_INFO, info, INFO_ACCESSES_CUT, limit);
    spool->is_cut = true;
    close_fd(&spool->folder.lock);
}

static bool read_head(const char *bytes, size_t size, struct spooled_launch *head)
{
    if (!bytes || size < sizeof *head)
        return false;
    memcpy(head, bytes, sizeof *head);
    return head->stored <= MIN(head->made, MAX_LAUNCH_ACCESSES) &&
           head->name_bytes <= MAX_KERNEL_NAME_BYTES &&
           size == sizeof *head + head->name_bytes + head->stored * sizeof(struct device_access);
}

static void record_launch(struct device_state *state, const struct call *call, const char *bytes,
                          size_t size)
{
    struct spool *spool = call->spool;
    struct spooled_launch head;
    if (!read_head(bytes, size, &head)) {
        device_state_tally(state, NOTE_GAP, MISSING "the file of a launch could not be read");
        return;
    }
    char device[32];
    g_snprintf(device, sizeof device, "cuda:%u", head.device);
    if (spool->is_cut || call->is_paused || !device_filter_passes(spool->options->devices, device))
        return;

    g_autofree char *mangled_name = g_strndup(bytes + sizeof head, head.name_bytes);
    g_autofree char *name = name_demangle(mangled_name ?: "");
    g_autoptr(GHashTable) stacks = g_hash_table_new(NULL, NULL);
    const struct device_code *code = device_state_state(state, &DEVICE_CODE);
    struct launch_in_hand launch = {head, mangled_name, name,
                                    g_hash_table_lookup(code->cubins, (void *)head.module), stacks};
    uint32_t name_id = record_sink_string(spool->record_sink, name);
    uint64_t kept =
        MIN(head.stored, spool->options->max_accesses - spool->record_sink->access_count);
    for (uint64_t i = 0; i < kept; i++) {
        struct device_access access;
        memcpy(&access, bytes + sizeof head + head.name_bytes + i * sizeof access, sizeof access);
        record_access(state, call, &launch, name_id, &access);
    }
    spool->record_sink->access_count += kept;
    if (kept < head.made && spool->record_sink->access_count == spool->options->max_accesses)
        cut(spool, &launch, kept);
    else if (kept < head.made)
        device_state_tally(state, NOTE_GAP,
                           MISSING "%s made %" PRIu64 ", and a launch can store %d", name,
                           head.made, MAX_LAUNCH_ACCESSES);
}

static void take_file(struct device_state *state, const struct call *call,
                      const struct announced *said)
{
    g_autofree char *name = g_strdup_printf(SPOOL_FILE_FORMAT, said->id);
    size_t size = 0;
    g_autofree char *bytes = read_file(call->spool->folder.fd, name, &size);
    if (said->what == ANNOUNCE_DEVICE_CODE)
        keep_cubin(state, said->detail, g_steal_pointer(&bytes), size);
    else
        record_launch(state, call, bytes, size);
    /* Last, so that a tool that waits for this finds out if it is the end. */
    unlinkat(call->spool->folder.fd, name, 0);
}

void spool_enter(struct device_state *state, const struct call *call, const struct announced *said)
{
    if (call->spool->folder.fd < 0)
        return;
    if (said->what == ANNOUNCE_DEVICE_TOOL)
        ((struct device_code *)device_state_state(state, &DEVICE_CODE))->has_tool = true;
    else if (said->what == ANNOUNCE_DEVICE_GAP)
        device_state_tally(state, NOTE_GAP, MISSING "%s", said->text ?: "the cause is not known");
    else
        take_file(state, call, said);
}

void spool_check_launch(struct device_state *state, const struct call *call)
{
    if (!traces_devices(call->spool->options) || call_failed(call) ||
        ((struct device_code *)device_state_state(state, &DEVICE_CODE))->has_tool)
        return;
    device_state_tally(state, NOTE_GAP, MISSING "%s",
                       !HAS_CUDA_TOOL
                           ? "this build of memtrace cannot trace them; build it with nvcc and "
                             "the Sanitizer API's headers"
                       : device_state_began_late(state)
                           ? "they can be traced only in a program that memtrace launches"
                           : "CUDA did not load the tool that CUDA_INJECTION64_PATH names");
}
