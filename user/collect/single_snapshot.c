#include "collect/single_snapshot.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/log.h"
#include "base/memory_budget.h"
#include "base/units.h"
#include "collect/session_info.h"
#include "process/hold.h"
#include "session/writer.h"
#include "snapshot/capture/core.h"
#include "snapshot/capture/live.h"

#define THE_IMAGE 1

/* What the session says of the process. It owns the texts, any of which may be NULL. */
struct examined_process {
    pid_t pid;
    uint64_t page_bytes;
    char *name, *path, *arguments, *command_line, *directory;
    struct process_memory_record memory; /* not stored if its RSS is 0 */
};

static void examined_process_clear(struct examined_process *process)
{
    g_free(process->name);
    g_free(process->path);
    g_free(process->arguments);
    g_free(process->command_line);
    g_free(process->directory);
}

static void write_info(struct session_writer *writer, const char *key, const char *value)
{
    if (value)
        session_writer_append(writer, &(struct record){RECORD_INFO, .info = {key, value}});
}

static void write_head(struct session_writer *writer, const struct examined_process *process,
                       const char *command_line, bool is_live)
{
    g_autofree char *now = g_strdup_printf("%" PRIu64, g_get_real_time() * NS_PER_US);
    g_autofree char *pid = g_strdup_printf("%d", process->pid);
    write_info(writer, INFO_START_TIME, now);
    write_info(writer, INFO_TARGET_PATH, process->path);
    write_info(writer, INFO_TARGET_ARGUMENTS, process->arguments);
    write_info(writer, INFO_TARGET_DIRECTORY, process->directory);
    write_info(writer, INFO_ATTACHED_PID, pid);
    write_info(writer, INFO_VERSION, MEMTRACE_VERSION);
    write_info(writer, INFO_COMMAND, command_line);
    write_info(writer, INFO_SNAPSHOTS, SNAPSHOTS_ONLY);
    write_info(writer, INFO_ARCHITECTURE, ARCH_NAME);
    g_autofree char *page_size = g_strdup_printf("%" PRIu64, process->page_bytes);
    write_info(writer, INFO_PAGE_SIZE, page_size);
    struct utsname system;
    if (is_live && uname(&system) == 0) {
        write_info(writer, INFO_HOST, system.nodename);
        write_info(writer, INFO_KERNEL, system.release);
    }

    struct image_start_record start = {THE_IMAGE,
                                       process->pid,
                                       .origin = IMAGE_ATTACHED,
                                       .name = process->name ?: "",
                                       .path = process->path ?: "",
                                       .command_line = process->command_line ?: ""};
    session_writer_append(writer, &(struct record){RECORD_IMAGE_START, .image_start = start});
    struct record memory = {RECORD_PROCESS_MEMORY, .process_memory = process->memory};
    memory.process_memory.image = THE_IMAGE;
    if (process->memory.rss)
        session_writer_append(writer, &memory);
}

static struct session_writer *begin_session(const struct examined_process *process,
                                            const struct single_snapshot_options *options,
                                            bool is_live, GError **error)
{
    struct session_writer *writer =
        session_writer_create(options->output, process->name ?: "process", 0, error);
    if (writer)
        write_head(writer, process, options->command_line, is_live);
    return writer;
}

static GArray *examine(struct address_space *space, enum snapshot_trigger trigger,
                       const struct single_snapshot_options *options, GError **error)
{
    OWNED(module_files) *files = module_files_new(options->symbol_paths);
    struct snapshot_request request = {THE_IMAGE, trigger,
                                       .memory_limit = MAX(memory_budget_read().room, 1)};
    OWNED(snapshot) *snapshot = snapshot_take(space, files, &request, error);
    return snapshot ? g_array_ref(snapshot_records(snapshot)) : NULL;
}

/* Without `records`, the session is removed. */
static char *end_session(struct session_writer *writer, const GArray *records,
                         enum end_reason end_reason, GError **error)
{
    if (!records) {
        session_writer_discard(writer);
        return NULL;
    }
    FOR_EACH_IN (struct record, record, records) {
        record->time = 0;
        session_writer_append(writer, record);
    }
    session_writer_append(writer,
                          &(struct record){RECORD_IMAGE_END, .image_end = {THE_IMAGE, end_reason}});
    session_writer_append(writer, &(struct record){.kind = RECORD_END});
    return session_writer_flush(writer, error) ? g_strdup(session_writer_path(writer)) : NULL;
}

static char *store_core(struct address_space *space, const struct core_process *core,
                        const GPtrArray *problems, const struct single_snapshot_options *options,
                        GError **error)
{
    const char *arguments = strchr(core->command_line, ' ');
    struct examined_process process = {
        .pid = space->pid,
        .page_bytes = space->page_bytes,
        .name = *core->name ? g_strdup(core->name) : NULL,
        .path = g_strdup(core->path),
        .arguments = arguments ? g_strdup(arguments + 1) : NULL,
        .command_line = g_strdup(core->command_line),
    };
    OWNED(session_writer) *writer = begin_session(&process, options, false, error);
    examined_process_clear(&process);
    if (!writer)
        return NULL;
    for (guint i = 0; i < problems->len; i++)
        session_writer_append(writer, &(struct record){RECORD_NOTE, .note = {NOTE_GAP, THE_IMAGE,
                                                                             problems->pdata[i]}});
    g_autoptr(GArray) records = examine(space, SNAPSHOT_OF_CORE, options, error);
    return end_session(writer, records, IMAGE_GONE, error);
}

char *single_snapshot_of_core(const char *path, const struct single_snapshot_options *options,
                              GError **error)
{
    struct module_cache *modules = module_cache_new();
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    struct core_process process;
    struct address_space *space =
        capture_core(path, modules, options->symbol_paths, &process, problems, error);
    char *session = space ? store_core(space, &process, problems, options, error) : NULL;
    g_clear_pointer(&space, address_space_free);
    module_cache_free(modules);
    return session;
}

static struct examined_process describe(struct tracee *tracee)
{
    memory_gauge_read(&tracee->gauge, tracee->anchor, (struct own_memory){0}, true);
    return (struct examined_process){
        .pid = tracee->pid,
        .page_bytes = PAGE_BYTES,
        .name = g_strdup(tracee->name),
        .path = procfs_link(tracee->anchor, "exe"),
        .arguments = session_info_arguments(tracee->anchor),
        .command_line = procfs_command_line(tracee->anchor),
        .directory = procfs_link(tracee->anchor, "cwd"),
        .memory = tracee->gauge.last,
    };
}

static void read_modules(struct tracee *tracee, struct module_cache *modules,
                         struct session_writer *writer)
{
    g_autoptr(GArray) regions = tracee_regions(tracee);
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    if (regions)
        tracee_update_code(tracee, regions, UINT64_MAX, modules, problems);
    for (guint i = 0; i < problems->len; i++) {
        g_autofree char *text =
            g_strdup_printf("%s. Its variables are not named.", (char *)problems->pdata[i]);
        session_writer_append(
            writer, &(struct record){RECORD_NOTE, .note = {NOTE_REMARK, THE_IMAGE, text}});
    }
}

static GArray *examine_process(struct tracee *tracee, const struct single_snapshot_options *options,
                               enum capture_method method, GError **error)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    bool stays_stopped = false;
    struct address_space *space =
        capture_live(tracee, &(struct capture_request){method, .allows_stop = options->allows_stop},
                     threads, &stays_stopped, error);
    if (!space || !stays_stopped)
        hold_release(tracee->pid);
    if (!space)
        return NULL;
    GArray *records = examine(space, SNAPSHOT_REQUESTED, options, error);
    const char *failure = space->failure;
    address_space_free(space);
    if (stays_stopped)
        hold_release(tracee->pid);
    if (!failure || method != CAPTURE_COPY || stays_stopped || !tracee_exists(tracee))
        return records;
    log_info("%s (%d) is read itself in another attempt, as %s", tracee->name, tracee->pid,
             failure);
    g_clear_error(error);
    return examine_process(tracee, options,
                           options->allows_stop ? CAPTURE_IN_PLACE : CAPTURE_RUNNING, error);
}

char *single_snapshot_of_process(pid_t pid, const struct single_snapshot_options *options,
                                 GError **error)
{
    struct tracee *tracee = tracee_open(pid, procfs_live_thread(pid), error);
    if (!tracee)
        return NULL;
    struct examined_process process = describe(tracee);
    struct module_cache *modules = module_cache_new();
    OWNED(session_writer) *writer = begin_session(&process, options, true, error);
    char *session = NULL;
    if (writer) {
        read_modules(tracee, modules, writer);
        g_autoptr(GArray) records = examine_process(tracee, options, CAPTURE_COPY, error);
        session = end_session(writer, records, IMAGE_LEFT, error);
    }
    tracee_free(tracee);
    module_cache_free(modules);
    examined_process_clear(&process);
    return session;
}
