#include "collect/pipeline/recording.h"

#include <inttypes.h>
#include <sys/eventfd.h>

#include "base/numbers.h"
#include "base/units.h"
#include "collect/pipeline/sweeper.h"

#define ROUND_PERIOD_US 5000
/* After a busy round, as a thread that records every block fills its ring in a few milliseconds. */
#define FIRST_PAUSE_US 500
#define FLUSH_PERIOD (250 * NS_PER_MS)
#define MIN_FLUSH_PERIOD (20 * NS_PER_MS)
/* About the fastest that a program touches new pages. */
#define FILLED_BYTES_PER_NS 8

enum message_kind {
    MESSAGE_RECORD,
    MESSAGE_START_IMAGE,
    MESSAGE_FILTER,
    MESSAGE_CODE,
    MESSAGE_DROP_MODULE,
    MESSAGE_MEM_ACCESS,
    MESSAGE_SPOOL,
    MESSAGE_SHUTDOWN,
    MESSAGE_PAGE_SCAN,
    MESSAGE_END_IMAGE,
    MESSAGE_RECORDS,
    MESSAGE_NAME_MOMENT,
    MESSAGE_FLUSH,
    MESSAGE_HAS_BLOCKS,
    MESSAGE_LIST_BLOCKS,
};

struct answer {
    bool has_come;
    uint64_t value;
};

struct message {
    enum message_kind kind;
    uint64_t time;
    struct record record;
    struct image_start start;
    uint32_t image;
    struct filter filter;
    GArray *code;
    const struct module *module;
    struct watched_mem_access mem_access;
    struct spool_folder spool;
    struct page_scan *scan;
    bool is_last_scan;
    GArray *records;
    const char *name;
    struct recorded_blocks *recorded;
    struct answer *answer; /* for which the sender waits; guarded by the lock */
    GStringChunk *strings;
};

struct recording {
    GThread *thread;
    uint64_t start;
    int alert_fd;

    GMutex lock; /* guards this group */
    GCond wakeup, round_done;
    uint64_t recorded_until;
    GQueue messages, new_sources;
    bool woken, finishing;
    bool awaits_names;
    unsigned notices;
    struct recording_status status;

    struct memory_guard memory_guard;

    /* The thread's own. */
    struct record_sink record_sink;
    struct symbolizer_thread *symbolizer_thread;
    struct interpreter *interpreter;
    struct merge *merge;
    struct sweeper sweeper;
    uint64_t last_flush, flush_period;
    bool discards_events;
};

static void answer(struct recording *recording, const struct message *message, uint64_t value)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    *message->answer = (struct answer){true, value};
    g_cond_broadcast(&recording->round_done);
}

/* The OOM killer may end memtrace with a program in its cgroup, and what is unwritten is lost. */
static void adapt_flushes(struct recording *recording, const struct process_memory_record *memory)
{
    if (memory->tracing_used)
        recording->flush_period =
            CLAMP(excess(memory->limit, memory->cgroup_used) / FILLED_BYTES_PER_NS,
                  MIN_FLUSH_PERIOD, FLUSH_PERIOD);
}

static void apply_message(struct recording *recording, struct message *message)
{
    struct record_sink *sink = &recording->record_sink;
    sink->time = MAX(sink->time, message->time - recording->start);
    switch (message->kind) {
    case MESSAGE_RECORD:
        message->record.time = sink->time;
        if (message->record.kind == RECORD_PROCESS_MEMORY)
            adapt_flushes(recording, &message->record.process_memory);
        /* The last reading is to be of the moment at which the ledgers end. */
        if (message->record.kind != RECORD_PROCESS_MEMORY ||
            !interpreter_has_shut_down(recording->interpreter,
                                       message->record.process_memory.image))
            session_writer_append(sink->writer, &message->record);
        break;
    case MESSAGE_START_IMAGE:
        interpreter_start_image(recording->interpreter, &message->start);
        g_array_unref(message->start.regions);
        break;
    case MESSAGE_FILTER:
        interpreter_set_filter(recording->interpreter, message->image, &message->filter);
        break;
    case MESSAGE_CODE:
        interpreter_set_code(recording->interpreter, message->image, message->code);
        break;
    case MESSAGE_DROP_MODULE:
        interpreter_drop_module(recording->interpreter, message->module->id);
        module_unref(message->module);
        break;
    case MESSAGE_MEM_ACCESS:
        interpreter_mem_access(recording->interpreter, &message->mem_access);
        g_free((void *)message->mem_access.stack);
        break;
    case MESSAGE_SPOOL:
        interpreter_set_spool(recording->interpreter, message->spool);
        break;
    case MESSAGE_SHUTDOWN:
        interpreter_shut_down(recording->interpreter, message->image);
        break;
    case MESSAGE_PAGE_SCAN:
        interpreter_offer_scan(recording->interpreter, message->image, message->scan,
                               message->scan->start_time - recording->start, message->is_last_scan);
        page_scan_unref(message->scan);
        break;
    case MESSAGE_END_IMAGE:
        interpreter_end_image(recording->interpreter, &message->record.image_end);
        break;
    case MESSAGE_RECORDS:
        FOR_EACH_IN (struct record, record, message->records) {
            record->time = sink->time;
            session_writer_append(sink->writer, record);
        }
        g_array_unref(message->records);
        break;
    case MESSAGE_NAME_MOMENT:
        record_sink_write(sink, RECORD_SNAPSHOT, snapshot, message->image,
                          .name = record_sink_string(sink, message->name));
        break;
    case MESSAGE_FLUSH:
        answer(recording, message, session_writer_flush(sink->writer, NULL));
        break;
    case MESSAGE_HAS_BLOCKS:
        answer(recording, message, interpreter_has_blocks(recording->interpreter, message->image));
        break;
    case MESSAGE_LIST_BLOCKS:
        /* No later event can be among them now, so the process need not wait for the list. */
        answer(recording, message, sink->time);
        interpreter_list_blocks(recording->interpreter, message->image, message->recorded);
        break;
    }
    g_clear_pointer(&message->strings, g_string_chunk_free);
    g_free(message);
}

static bool is_open(const struct recording_status *status)
{
    return !status->is_full && !status->has_failed && !status->is_too_large;
}

static void publish_status(struct recording *recording, uint64_t horizon, uint64_t lost)
{
    unsigned notices = interpreter_take_notices(recording->interpreter);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    struct recording_status *status = &recording->status;
    bool was_open = is_open(status);
    status->is_too_large |= recording->discards_events;
    status->lost_events += lost;
    status->is_full = session_writer_full(recording->record_sink.writer);
    status->has_failed = session_writer_failed(recording->record_sink.writer);
    recording->notices |= notices;
    recording->recorded_until = horizon;
    if (symbolizer_thread_is_idle(recording->symbolizer_thread))
        recording->awaits_names = false;
    g_cond_broadcast(&recording->round_done);
    if (notices || (was_open && !is_open(status)))
        eventfd_write(recording->alert_fd, 1);
}

/* What the rings hold can take more memory than is left, so this cannot wait for a tick. */
static void apply_events(struct recording *recording, uint64_t limit)
{
    while (!recording->discards_events) {
        if (!merge_apply(recording->merge, limit, recording->start, &recording->record_sink,
                         recording->interpreter))
            return;
        recording->discards_events = !memory_guard_check_growth(&recording->memory_guard);
    }
    merge_discard(recording->merge, limit);
}

/* Records everything up to `horizon`, which `messages` all precede. True if more is waiting. */
static bool run_round(struct recording *recording, uint64_t horizon, GQueue *messages,
                      unsigned notes, bool names)
{
    struct record_sink *sink = &recording->record_sink;
    bool busy = false;
    merge_refill(recording->merge, horizon, &busy);
    for (struct message *message; (message = g_queue_pop_head(messages));) {
        apply_events(recording, message->time);
        apply_message(recording, message);
    }
    apply_events(recording, horizon);
    if (!busy)
        residency_log_write(&sink->residency, sink->writer, sink->time);
    uint64_t lost = merge_take_losses(recording->merge);
    if (lost)
        record_sink_write(sink, RECORD_LOSS, loss, lost);

    notes_write(sink->notes, notes, sink->writer, sink->time);

    bool flushes = horizon - recording->last_flush >= recording->flush_period;
    if (flushes || names)
        symbolizer_thread_deliver(recording->symbolizer_thread, sink, false);
    if (flushes) {
        session_writer_flush(sink->writer, NULL);
        recording->last_flush = horizon;
    }
    session_writer_publish(sink->writer);
    publish_status(recording, horizon, lost);
    sweeper_take_turn(&recording->sweeper, sink, recording->interpreter, recording->merge);
    return busy;
}

static void *run(void *context)
{
    struct recording *recording = context;
    gint64 pause = ROUND_PERIOD_US;
    for (bool last = false; !last;) {
        g_mutex_lock(&recording->lock);
        if (pause && !recording->woken)
            g_cond_wait_until(&recording->wakeup, &recording->lock, g_get_monotonic_time() + pause);
        recording->woken = false;
        last = recording->finishing;
        bool names = recording->awaits_names;
        /* Counted with the messages, as a note may name an image that one of them starts. */
        unsigned notes = notes_count_unwritten(recording->record_sink.notes);
        GQueue messages = recording->messages;
        g_queue_init(&recording->messages);
        for (void *source; (source = g_queue_pop_head(&recording->new_sources));)
            merge_add(recording->merge, source);
        uint64_t horizon = monotonic_ns();
        g_mutex_unlock(&recording->lock);
        bool busy = run_round(recording, horizon, &messages, notes, names);
        pause = busy ? 0 : CLAMP(pause + pause / 4, FIRST_PAUSE_US, ROUND_PERIOD_US);
    }
    return NULL;
}

struct recording *recording_start(struct session_writer *writer, const struct probe_table *table,
                                  const struct collect_options *options, GError **error)
{
    int alert_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (alert_fd < 0) {
        error_set_errno(error, "cannot open an eventfd");
        return NULL;
    }
    struct recording *recording = g_new0(struct recording, 1);
    g_mutex_init(&recording->lock);
    g_cond_init(&recording->wakeup);
    g_cond_init(&recording->round_done);
    recording->start = monotonic_ns();
    recording->flush_period = FLUSH_PERIOD;
    recording->alert_fd = alert_fd;
    record_sink_init(&recording->record_sink, writer);
    memory_guard_init(&recording->memory_guard, recording->record_sink.notes);
    recording->symbolizer_thread = symbolizer_thread_new();
    recording->interpreter =
        interpreter_new(&recording->record_sink, recording->symbolizer_thread, table, options);
    recording->merge = merge_new();
    recording_info(recording, INFO_START_TIME, "%" PRIu64, g_get_real_time() * NS_PER_US);
    recording->thread = g_thread_try_new("recording", run, recording, NULL);
    if (recording->thread)
        return recording;
    recording->finishing = true;
    run(recording);
    recording_finish(recording, &(struct recording_status){0}, NULL);
    error_set(error, 0, "memtrace cannot start a thread; raise 'ulimit -u' or 'ulimit -v'");
    return NULL;
}

bool recording_finish(struct recording *recording, struct recording_status *status, GError **error)
{
    g_mutex_lock(&recording->lock);
    recording->finishing = true;
    g_mutex_unlock(&recording->lock);
    recording_wake(recording);
    if (recording->thread)
        g_thread_join(recording->thread);
    *status = recording->status;

    struct record_sink *sink = &recording->record_sink;
    interpreter_close(recording->interpreter);
    symbolizer_thread_deliver(recording->symbolizer_thread, sink, true);
    record_sink_write_notes(sink);
    session_writer_append(sink->writer, &(struct record){.kind = RECORD_END, .time = sink->time});
    bool written = session_writer_flush(sink->writer, error);

    interpreter_free(recording->interpreter);
    record_sink_clear(sink);
    merge_free(recording->merge);
    memory_guard_clear(&recording->memory_guard);
    symbolizer_thread_free(recording->symbolizer_thread);
    close(recording->alert_fd);
    g_cond_clear(&recording->wakeup);
    g_cond_clear(&recording->round_done);
    g_mutex_clear(&recording->lock);
    g_free(recording);
    return written;
}

void recording_add_source(struct recording *recording, struct event_source *source)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    g_queue_push_tail(&recording->new_sources, source);
}

void recording_wake(struct recording *recording)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    recording->woken = true;
    g_cond_signal(&recording->wakeup);
}

void recording_catch_up(struct recording *recording)
{
    uint64_t now = monotonic_ns();
    recording_wake(recording);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    while (recording->recorded_until < now)
        g_cond_wait(&recording->round_done, &recording->lock);
}

void recording_await_names(struct recording *recording)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    recording->awaits_names = recording->woken = true;
    g_cond_signal(&recording->wakeup);
    while (recording->awaits_names)
        g_cond_wait(&recording->round_done, &recording->lock);
}

/* Points `*text` at a copy that lasts as long as the message. */
static void keep(struct message *message, const char **text)
{
    if (!message->strings)
        message->strings = g_string_chunk_new(64);
    *text = g_string_chunk_insert(message->strings, *text);
}

static void post(struct recording *recording, struct message *message)
{
    /* Stamped under the lock, so that no message is older than a horizon that has passed. */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    message->time = monotonic_ns();
    g_queue_push_tail(&recording->messages, g_memdup2(message, sizeof *message));
}

void recording_info(struct recording *recording, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    struct message message = {.record = {RECORD_INFO, .info = {key, value}}};
    keep(&message, &message.record.info.key);
    keep(&message, &message.record.info.value);
    post(recording, &message);
}

struct notes *recording_notes(struct recording *recording)
{
    return recording->record_sink.notes;
}

void recording_module(struct recording *recording, const struct module *module)
{
    struct module_record record = {module->id, elf_file_path(module->file),
                                   elf_file_build_id(module->file), elf_file_is_go(module->file)};
    post(recording, &(struct message){.record = {RECORD_MODULE, .module = record}});
}

void recording_drop_module(struct recording *recording, const struct module *module)
{
    post(recording, &(struct message){MESSAGE_DROP_MODULE, .module = module});
}

void recording_start_image(struct recording *recording, const struct image_start *start)
{
    struct message message = {MESSAGE_START_IMAGE, .start = *start};
    keep(&message, &message.start.record.name);
    keep(&message, &message.start.record.path);
    keep(&message, &message.start.record.command_line);
    g_array_ref(start->regions);
    post(recording, &message);
}

void recording_set_filter(struct recording *recording, uint32_t image, const struct filter *filter)
{
    post(recording, &(struct message){MESSAGE_FILTER, .image = image, .filter = *filter});
}

void recording_set_spool(struct recording *recording, struct spool_folder folder)
{
    post(recording, &(struct message){MESSAGE_SPOOL, .spool = folder});
}

void recording_set_code(struct recording *recording, uint32_t image, GArray *code)
{
    post(recording, &(struct message){MESSAGE_CODE, .image = image, .code = g_array_ref(code)});
}

void recording_process_memory(struct recording *recording,
                              const struct process_memory_record *memory)
{
    post(recording,
         &(struct message){.record = {RECORD_PROCESS_MEMORY, .process_memory = *memory}});
}

void recording_page_scan(struct recording *recording, uint32_t image, struct page_scan *scan,
                         bool is_last)
{
    post(recording, &(struct message){MESSAGE_PAGE_SCAN, .image = image, .scan = scan,
                                      .is_last_scan = is_last});
}

void recording_mem_access(struct recording *recording, const struct watched_mem_access *access)
{
    struct message message = {MESSAGE_MEM_ACCESS, .mem_access = *access};
    keep(&message, &message.mem_access.watch);
    message.mem_access.stack = g_memdup2(access->stack, sizeof *access->stack);
    post(recording, &message);
}

void recording_shut_down(struct recording *recording, uint32_t image)
{
    post(recording, &(struct message){MESSAGE_SHUTDOWN, .image = image});
}

void recording_end_image(struct recording *recording, const struct image_end_record *end)
{
    post(recording, &(struct message){MESSAGE_END_IMAGE, .record.image_end = *end});
}

void recording_name_moment(struct recording *recording, uint32_t image, const char *name)
{
    struct message message = {MESSAGE_NAME_MOMENT, .image = image, .name = name};
    keep(&message, &message.name);
    post(recording, &message);
}

void recording_append(struct recording *recording, GArray *records)
{
    post(recording, &(struct message){MESSAGE_RECORDS, .records = g_array_ref(records)});
}

static uint64_t ask(struct recording *recording, struct message message)
{
    struct answer answer = {0};
    message.answer = &answer;
    post(recording, &message);
    recording_wake(recording);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    while (!answer.has_come)
        g_cond_wait(&recording->round_done, &recording->lock);
    return answer.value;
}

void recording_flush(struct recording *recording)
{
    ask(recording, (struct message){.kind = MESSAGE_FLUSH});
}

bool recording_has_blocks(struct recording *recording, uint32_t image)
{
    return ask(recording, (struct message){MESSAGE_HAS_BLOCKS, .image = image});
}

uint64_t recording_list_blocks(struct recording *recording, uint32_t image,
                               struct recorded_blocks *recorded)
{
    return ask(recording,
               (struct message){MESSAGE_LIST_BLOCKS, .image = image, .recorded = recorded});
}

int recording_alert_fd(const struct recording *recording)
{
    return recording->alert_fd;
}

void recording_alert(struct recording *recording)
{
    eventfd_write(recording->alert_fd, 1);
}

void recording_raise_notice(struct recording *recording, enum probe_action action)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    recording->notices |= 1U << action;
    eventfd_write(recording->alert_fd, 1);
}

unsigned recording_take_notices(struct recording *recording)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    eventfd_t count;
    eventfd_read(recording->alert_fd, &count);
    unsigned notices = recording->notices;
    recording->notices = 0;
    return notices;
}

void recording_check_memory(struct recording *recording, struct memory_budget budget)
{
    bool fits = memory_guard_check(&recording->memory_guard, budget);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    recording->status.is_too_large |= !fits;
}

bool recording_is_open(struct recording *recording)
{
    struct recording_status status = recording_status(recording);
    return is_open(&status);
}

struct recording_status recording_status(struct recording *recording)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    return recording->status;
}
