#include "collect/collect.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/memory_budget.h"
#include "base/numbers.h"
#include "base/units.h"
#include "collect/debug_control/debug_control.h"
#include "collect/http_process.h"
#include "collect/late_kills.h"
#include "collect/launch/handshake.h"
#include "collect/launch/launch_files.h"
#include "collect/link_server.h"
#include "collect/session_info.h"
#include "collect/signals.h"
#include "collect/snapshot_schedule.h"
#include "collect/snapshots/snapshotter.h"
#include "collect/supervisor/proc_poller.h"
#include "collect/trimmer.h"
#include "collect/watch/watcher.h"

/* The table of descriptors starts with room for this many. */
#define FIRST_DESCRIPTORS 8192
#define TICK (100 * NS_PER_MS)
/* A thread that is in the kernel for longer is let go while the session is being closed. */
#define LEAVE_TIMEOUT NS_PER_SECOND
/* One request to stop can come as several signals, as from timeout(1) or sudo. */
#define REPEATED_SIGNAL_TIME (300 * NS_PER_MS)

struct collection {
    const struct collect_options *options;
    const char *engine_name;
    struct engine_context context;
    struct launch launch;
    struct launch_files *launch_files;
    pid_t pid;
    struct signals signals;
    struct engine *engine;
    struct session_writer *writer;
    struct link_server *link_server; /* or NULL */
    struct trimmer *trimmer;         /* or NULL */
    struct http_process *http;       /* or NULL */
    struct tracer *tracer;
    /* One of these follows the processes. */
    struct supervisor *supervisor;
    struct proc_poller *proc_poller;
    struct snapshot_schedule *schedule; /* while recording */
    struct program_state *program;      /* NULL after -p */
    uint64_t started_at, next_tick;
    bool has_told_of_survivors, cannot_trim;
};

bool collect_find_process(pid_t given, pid_t *pid, GError **error)
{
    *pid = (pid_t)procfs_status_field(given, "Tgid", 10);
    if (!*pid)
        return failure(error, "there is no process %d; 'ps -e' lists the PIDs", given);
    pid_t tid = procfs_live_thread(*pid);
    if (!tid)
        return failure(error, "process %d has already exited", given);
    if (!procfs_status_field(tid, "VmSize", 10))
        return failure(error, "%d is a kernel thread, with no memory of its own to trace", given);
    return *pid != getpid() || failure(error, "process %d is memtrace itself", given);
}

/* The other end of a pipe must see it close when the program closes it. */
static void let_go_of_streams(const struct collect_options *options)
{
    OWNED_FD null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, STDIN_FILENO);
    if (!options->keeps_stdout)
        dup2(null, STDOUT_FILENO);
}

/* Each probe and each library takes a descriptor. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    /* Once there are threads, each doubling of the table waits some milliseconds for RCU. */
    OWNED_FD any = open("/", O_PATH | O_CLOEXEC);
    OWNED_FD highest = fcntl(any, F_DUPFD_CLOEXEC, (int)MIN(limit.rlim_cur, FIRST_DESCRIPTORS) - 1);
}

static struct session_writer *create_writer(const struct collect_options *options, const char *name,
                                            GError **error)
{
    if (!options->output)
        return session_writer_unstored();
    return options->keep_text
               ? session_writer_create_segmented(options->output, name, options->keep, error)
               : session_writer_create(options->output, name, options->max_session_size, error);
}

static bool prepare(struct collection *collection, GError **error)
{
    const struct collect_options *options = collection->options;
    let_go_of_streams(options);
    raise_descriptor_limit();
    if (!signals_open(&collection->signals, options, error) ||
        !(collection->engine = engine_open(collection->engine_name, &collection->context, error)) ||
        !watcher_check(collection->engine, &collection->context, error))
        return false;

    g_autofree char *name = options->program ? g_path_get_basename(options->program[0])
                                             : procfs_read(collection->pid, "comm", NULL);
    collection->writer = create_writer(options, name ? g_strchomp(name) : "process", error);
    if (collection->writer && options->live_consumer)
        session_writer_set_tap(collection->writer, options->live_consumer->tap);
    return collection->writer;
}

/* What snapshots take counts twice in memory_guard_check(): as used, and as room that is gone. */
static void share_memory_budget(struct collection *collection, struct memory_budget budget)
{
    snapshotter_set_room(collection->context.snapshotter,
                         excess(budget.room, budget.used + MEMORY_RESERVE) / 2);
}

static bool begin(struct collection *collection, GError **error)
{
    const struct collect_options *options = collection->options;
    struct engine_context *context = &collection->context;
    context->recording = recording_start(collection->writer, context->table, options, error);
    if (!context->recording)
        return false;
    context->notes = recording_notes(context->recording);
    collection->link_server = link_server_start(context->recording, collection->writer);
    collection->trimmer = trimmer_new(collection->writer, options->keep);
    if (*options->listen.host &&
        !(collection->http =
              http_process_start(&options->listen, session_writer_path(collection->writer), error)))
        return false;
    context->watcher = watcher_new(collection->engine, context);
    context->snapshotter = snapshotter_new(context->recording, options);
    share_memory_budget(collection, memory_budget_read());
    collection->tracer = tracer_new(collection->engine, context);
    session_info_record(context, collection->engine, collection->pid);
    collection->engine->class->start(collection->engine);

    const char *engine = collection->engine->class->name;
    if (!context->supervised)
        collection->proc_poller = proc_poller_new(collection->tracer, context);
    else if (!(collection->supervisor =
                   supervisor_new(collection->tracer, collection->engine, context, error)))
        return false;
    if (options->debugger_ops) {
        context->debug_control =
            debug_control_new(context, collection->tracer, collection->supervisor);
        context->tell_change = debug_control_tell_change;
        collection->signals.keeps_interrupts = options->debugger_ops->takes_interrupts;
    }
    if (options->program) {
        collection->program = supervisor_program(collection->supervisor);
        collection->launch_files =
            launch_files_give(&collection->launch, options, session_writer_path(collection->writer),
                              context->recording, context->notes);
        log_info("launching %s with the %s engine", options->program[0], engine);
        return supervisor_launch(collection->supervisor, &collection->launch, error);
    }
    if (options->handshake) {
        collection->launch_files =
            launch_files_give(&collection->launch, options, session_writer_path(collection->writer),
                              context->recording, context->notes);
        if (!handshake_await_program(&collection->launch, error))
            return false;
    }
    if (!(context->supervised
              ? supervisor_attach(collection->supervisor, collection->pid, error)
              : proc_poller_attach(collection->proc_poller, collection->pid, error)))
        return false;
    log_info("recording process %d with the %s engine%s", collection->pid, engine,
             options->handshake  ? ""
             : options->duration ? "; Ctrl-C stops sooner"
                                 : "; Ctrl-C stops");
    if (options->handshake)
        handshake_confirm(&collection->launch);
    return true;
}

static void await_news(struct supervisor *supervisor, struct pollfd *waits, nfds_t count,
                       uint64_t deadline)
{
    while (supervisor && supervisor_keep_polling(supervisor))
        if (supervisor_has_request(supervisor) || poll(waits, count, 0) != 0)
            return;
    uint64_t now = monotonic_ns();
    poll(waits, count, deadline > now ? (int)((deadline - now) / NS_PER_MS + 1) : 0);
}

/* Serves what has happened, waiting for it until `deadline` at the latest. */
static void serve(struct collection *collection, uint64_t deadline)
{
    struct recording *recording = collection->context.recording;
    struct supervisor *supervisor = collection->supervisor;
    struct snapshot_schedule *schedule = collection->schedule;
    struct pollfd waits[] = {{collection->signals.fd, POLLIN, 0},
                             {recording ? recording_alert_fd(recording) : -1, POLLIN, 0},
                             {supervisor ? supervisor_exit_fd(supervisor) : -1, POLLIN, 0},
                             {schedule ? snapshot_schedule_fd(schedule) : -1, POLLIN, 0}};
    await_news(supervisor, waits, G_N_ELEMENTS(waits), deadline);

    signals_handle(&collection->signals, collection->program, collection->pid,
                   recording ? recording_notes(recording) : NULL);
    /* Before the requests are read, as this clears the alert. */
    unsigned notices = recording ? recording_take_notices(recording) : 0;
    if (collection->proc_poller && recording)
        proc_poller_poll(collection->proc_poller, notices);
    /* A SIGCHLD that was read must not be forgotten while threads still wait. */
    if (supervisor && supervisor_serve(supervisor, notices))
        kill(getpid(), SIGCHLD);
    if (schedule && snapshot_schedule_serve(schedule))
        recording_alert(recording);
}

static void tick(struct collection *collection)
{
    if (collection->supervisor)
        supervisor_tick(collection->supervisor);
    const GPtrArray *tracees = tracer_tracees(collection->tracer);
    tracer_tick(collection->tracer);
    struct memory_budget budget = memory_budget_read();
    share_memory_budget(collection, budget);
    recording_check_memory(collection->context.recording, budget);
    collection->cannot_trim = !trimmer_tick(collection->trimmer, collection->context.notes);
    http_process_check(collection->http);
    snapshot_schedule_tick(collection->schedule);
    collection->next_tick = monotonic_ns() + TICK;

    /* The program has the terminal to itself, unless it is attached to from another. */
    if (collection->options->handshake || collection->options->debugger_ops)
        return;
    if (!collection->program) {
        log_progress("%" PRIu64 " s recorded",
                     (monotonic_ns() - collection->started_at) / NS_PER_SECOND);
    } else if (collection->program->has_ended && tracees->len &&
               !collection->has_told_of_survivors) {
        log_info("%s has ended, but processes that it started run on; Ctrl-C stops recording them",
                 collection->options->program[0]);
        collection->has_told_of_survivors = true;
    }
}

static bool can_go_on(struct collection *collection)
{
    struct recording_status status = recording_status(collection->context.recording);
    if (status.has_failed)
        log_warning("the session cannot be written, so recording stops; the program runs on");
    else if (status.is_full)
        notes_add(collection->context.notes, NOTE_GAP, 0, SESSION_CUT_NOTE,
                  SIZE_TEXT(collection->options->max_session_size));
    bool followed = collection->supervisor ? supervisor_thread_count(collection->supervisor)
                                           : tracer_tracees(collection->tracer)->len;
    const struct live_consumer *consumer = collection->options->live_consumer;
    return followed && recording_is_open(collection->context.recording) &&
           !collection->cannot_trim && !collection->signals.stop_asked &&
           (!consumer || consumer->wants_more(consumer->state));
}

static void control(struct collection *collection)
{
    const struct debugger_ops *ops = collection->options->debugger_ops;
    bool is_interrupted = collection->signals.is_interrupted;
    collection->signals.is_interrupted = false;
    if (ops)
        ops->control(ops->state, collection->context.debug_control, is_interrupted);
}

static void record(struct collection *collection)
{
    uint64_t duration = collection->options->duration;
    collection->started_at = monotonic_ns();
    collection->next_tick = collection->started_at + TICK;
    uint64_t end = duration ? collection->started_at + duration : UINT64_MAX;
    collection->schedule = snapshot_schedule_new(
        &collection->context, collection->tracer, collection->supervisor,
        collection->options->debugger_ops ? NULL : session_writer_path(collection->writer));
    snapshot_schedule_tick(collection->schedule);
    control(collection);
    while (can_go_on(collection) && monotonic_ns() < end) {
        serve(collection, MIN(collection->next_tick, end));
        control(collection);
        if (monotonic_ns() >= collection->next_tick)
            tick(collection);
    }
    log_progress_end();
    g_clear_pointer(&collection->schedule, snapshot_schedule_free);
    tracer_note_unmatched_probes(collection->tracer);
    watcher_note_unmatched(collection->context.watcher);
    if (collection->engine->class->conclude)
        collection->engine->class->conclude(collection->engine);
    if (collection->program && collection->program->has_ended)
        recording_info(collection->context.recording, INFO_TARGET_STATUS, "%d",
                       collection->program->status);
}

/* A signal that would stop the recording abandons them. */
static void await_snapshots(struct collection *collection)
{
    struct snapshotter *snapshotter = collection->context.snapshotter;
    uint64_t start = monotonic_ns();
    while (snapshotter && snapshotter_pending(snapshotter)) {
        collection->signals.stop_asked = false;
        serve(collection, monotonic_ns() + TICK);
        if (collection->signals.stop_asked && monotonic_ns() - start > REPEATED_SIGNAL_TIME)
            break;
        if (collection->program ? collection->program->has_ended : !collection->options->handshake)
            log_progress("examining the heap; Ctrl-C skips that");
    }
    log_progress_end();
    g_clear_pointer(&collection->context.snapshotter, snapshotter_free);
}

static void leave(struct collection *collection)
{
    if (!collection->started_at || !recording_is_open(collection->context.recording))
        g_clear_pointer(&collection->context.snapshotter, snapshotter_free);
    if (collection->supervisor)
        supervisor_leave(collection->supervisor);
    if (collection->proc_poller)
        proc_poller_leave(collection->proc_poller);
    await_snapshots(collection);
    if (collection->supervisor) {
        uint64_t deadline = monotonic_ns() + LEAVE_TIMEOUT;
        supervisor_serve(collection->supervisor, 0);
        while (supervisor_thread_count(collection->supervisor) && monotonic_ns() < deadline)
            serve(collection, deadline);
    }
    tracer_leave_all(collection->tracer);
}

static bool close_session(struct collection *collection, struct recording_status *status,
                          GError **error)
{
    g_clear_pointer(&collection->http, http_process_stop);
    link_server_stop(collection->link_server);
    bool written = recording_finish(g_steal_pointer(&collection->context.recording), status, error);
    g_clear_pointer(&collection->link_server, link_server_free);
    trimmer_finish(g_steal_pointer(&collection->trimmer));
    return written;
}

static bool finish(struct collection *collection, GError **error)
{
    leave(collection);
    collection->signals.keeps_interrupts = false;
    struct recording_status status;
    bool written = close_session(collection, &status, error);
    if (status.lost_events)
        log_warning("%" PRIu64 " events were lost, so the session is incomplete; if the "
                    "buffers were full, raise --buffer-size or --memory-threshold",
                    status.lost_events);
    collection->engine->class->free(g_steal_pointer(&collection->engine));
    return written;
}

static void await_program(struct collection *collection, struct late_kills *kills)
{
    malloc_trim(0); /* the program may need the memory that the recording took */
    if (!collection->program->has_ended)
        log_info("recording has stopped; waiting for %s", collection->options->program[0]);
    const struct program_state *program = collection->program;
    while (!program->has_ended) {
        late_kills_tick(kills, collection->writer, 0, 0);
        serve(collection, monotonic_ns() + TICK);
        supervisor_tick(collection->supervisor);
    }
    late_kills_tick(kills, collection->writer, collection->pid, program->status);
}

static void clear_collection(struct collection *collection)
{
    g_clear_pointer(&collection->context.debug_control, debug_control_free);
    g_clear_pointer(&collection->supervisor, supervisor_free);
    g_clear_pointer(&collection->proc_poller, proc_poller_free);
    if (collection->engine)
        collection->engine->class->free(collection->engine);
    g_clear_pointer(&collection->context.watcher, watcher_free);
    g_clear_pointer(&collection->tracer, tracer_free);
    g_clear_pointer(&collection->writer, session_writer_free);
    signals_close(&collection->signals);
    close_fd(&collection->launch.channel);
}

static bool run(struct collection *collection, struct collect_result *result, GError **error)
{
    if (!prepare(collection, error)) {
        if (collection->options->program)
            launch_cancel(&collection->launch);
        return false;
    }
    if (!begin(collection, error)) {
        result->exec_errno = collection->program ? (*error)->code : 0;
        if (!collection->program && collection->options->program)
            launch_cancel(&collection->launch);
        else if (!collection->program && collection->tracer)
            leave(collection);
        g_clear_pointer(&collection->context.snapshotter, snapshotter_free);
        if (collection->context.recording)
            close_session(collection, &(struct recording_status){0}, NULL);
        launch_files_remove(collection->launch_files, false);
        session_writer_discard(collection->writer);
        return false;
    }
    const struct live_consumer *consumer = collection->options->live_consumer;
    if (consumer)
        consumer->begun(consumer->state);
    record(collection);
    result->session = g_strdup(session_writer_path(collection->writer));
    bool leaves_processes =
        !collection->options->inherit || collection->options->handshake ||
        (collection->supervisor && supervisor_thread_count(collection->supervisor));
    OWNED(late_kills) *kills =
        collection->program ? late_kills_new(tracer_tracees(collection->tracer)) : NULL;
    bool written = finish(collection, error);
    if (consumer)
        consumer->ended(consumer->state);
    if (collection->program) {
        await_program(collection, kills);
        result->status = collection->program->status;
    }
    launch_files_remove(collection->launch_files, leaves_processes);
    return written;
}

/* Sets `*could_fall_back` if the uprobe engine might do what the ptrace engine was chosen for. */
static bool run_with(const struct collect_options *options, const char *engine,
                     struct collect_result *result, bool *could_fall_back, GError **error)
{
    *result = (struct collect_result){0};
    OWNED(probe_table) *table = probe_table_new(options, error);
    struct collection collection = {
        .options = options,
        .engine_name = engine,
        .context = {.options = options, .table = table},
        .launch.channel = -1,
        .signals.fd = -1,
    };
    if (!table || !(options->program ? launch_prepare(options, &collection.launch, error)
                                     : collect_find_process(options->pid, &collection.pid, error)))
        return false;
    if (options->program)
        collection.pid = collection.launch.pid;
    if (options->handshake && !handshake_begin(&collection.launch, error))
        return false;
    bool done = run(&collection, result, error);
    /* EBUSY says that its code has another memtrace's hooks. */
    *could_fall_back = !done && !collection.started_at && collection.supervisor &&
                       !options->program && (*error)->code != EBUSY &&
                       engine_may_fall_back(options);
    clear_collection(&collection);
    return done;
}

bool collect_run(const struct collect_options *options, struct collect_result *result,
                 GError **error)
{
    bool could_fall_back = false;
    if (run_with(options, options->engine, result, &could_fall_back, error))
        return true;
    if (!could_fall_back)
        return false;
    g_autoptr(GError) refusal = g_steal_pointer(error);
    log_info("the ptrace engine cannot attach (%s), so the slower uprobe engine is used",
             refusal->message);
    return run_with(options, "uprobe", result, &could_fall_back, error);
}
