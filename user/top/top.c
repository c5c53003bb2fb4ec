#include "top/top.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "base/log.h"
#include "base/units.h"
#include "top/terminal.h"
#include "top/tty_guard.h"

#define WAIT_MS 50
#define PLAIN_WIDTH 160
/* Long enough for the first frames to have their names. */
#define FIRST_READING_DELAY (300 * NS_PER_MS)
/* With very many stacks, readings come less often, and so take at most this part of the time. */
#define READING_SHARE 10

struct top {
    struct top_options options;
    struct live_consumer live_consumer;
    struct live_replay *live;
    struct meter *meter;
    struct view view;
    int plain_fd, plain_width;
    /* NULL for plain frames. */
    struct terminal *terminal;
    struct tty_guard *tty_guard;

    GThread *thread;
    GAsyncQueue *messages;
    atomic_bool has_quit, recording_has_ended;
    uint64_t next_reading;
};

/* NULL until one is due. */
static struct reading *take_due_reading(struct top *top)
{
    uint64_t start = monotonic_ns();
    if (start < top->next_reading)
        return NULL;
    struct reading *reading = meter_read(top->meter);
    top->next_reading =
        start + MAX(top->options.interval, (monotonic_ns() - start) * READING_SHARE);
    return reading;
}

static bool print_plain(struct top *top, const struct reading *reading)
{
    OWNED(lines) *lines = view_plain(&top->view, reading, top->plain_width);
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < lines_count(lines); i++)
        g_string_append_printf(text, "%s\n", lines_at(lines, i)->text);
    return dprintf(top->plain_fd, "%s", text->str) >= 0;
}

/* Not through stdio, whose lock the other threads need. */
static void print_messages(GAsyncQueue *messages)
{
    for (char *message; (message = g_async_queue_try_pop(messages)); g_free(message))
        dprintf(STDERR_FILENO, "%s\n", message);
}

/* Returns whether any has come. The latest is shown, and all are kept for when the view is down. */
static bool hold_messages(struct top *top, GAsyncQueue *held)
{
    bool has_come = false;
    for (char *message; (message = g_async_queue_try_pop(top->messages)); has_come = true) {
        top->view.message = message;
        g_async_queue_push(held, message);
    }
    return has_come;
}

static void draw(struct top *top, const struct reading *reading)
{
    int width, height;
    terminal_size(&width, &height);
    OWNED(lines) *lines = view_screen(&top->view, reading, width, height);
    terminal_draw(lines);
    top->plain_width = width;
}

static void run_view(struct top *top, GAsyncQueue *held)
{
    OWNED(reading) *shown = meter_read(top->meter);
    g_autofree char *output = NULL;
    for (bool is_stale = true; !top->has_quit && !top->recording_has_ended;) {
        /* A pause stops no reading, or the rates after it would span it. */
        struct reading *fresh = take_due_reading(top);
        if (fresh && top->view.is_paused) {
            reading_free(fresh);
        } else if (fresh) {
            reading_free(shown);
            shown = fresh;
            g_free(output);
            top->view.output = output = tty_guard_last_line(top->tty_guard);
            is_stale = true;
        }
        if (hold_messages(top, held) || is_stale)
            draw(top, shown);

        enum view_action action;
        enum terminal_event event = terminal_await(top->terminal, WAIT_MS, &action);
        is_stale = event == TERMINAL_ACTION;
        if (is_stale)
            view_act(&top->view, shown, action);
        top->has_quit = event == TERMINAL_QUIT;
    }
    top->view.message = top->view.output = NULL;
    top->view.is_paused = false;
}

static void use_terminal(struct top *top)
{
    g_autoptr(GAsyncQueue) held = g_async_queue_new();
    tty_guard_note_view(top->tty_guard, true);
    if (terminal_enter(top->terminal)) {
        run_view(top, held);
        terminal_leave(top->terminal);
    }
    tty_guard_note_view(top->tty_guard, false);
    print_messages(held);
    tty_guard_flush(top->tty_guard);
}

static void *show(void *state)
{
    struct top *top = state;
    if (top->terminal)
        use_terminal(top);
    while (!top->recording_has_ended) {
        print_messages(top->messages);
        OWNED(reading) *reading = top->has_quit ? NULL : take_due_reading(top);
        if (reading && !reading->is_last && !print_plain(top, reading))
            top->has_quit = true;
        g_usleep(WAIT_MS * G_TIME_SPAN_MILLISECOND);
    }
    return NULL;
}

static void begin(void *state)
{
    struct top *top = state;
    log_divert(top->messages);
    top->next_reading =
        monotonic_ns() + (top->terminal ? FIRST_READING_DELAY : top->options.interval);
    top->thread = g_thread_try_new("view", show, top, NULL);
    if (!top->thread) {
        log_error("memtrace cannot start a thread for the view; raise 'ulimit -u'");
        top->has_quit = true;
    }
}

static bool wants_more(void *state)
{
    return !((struct top *)state)->has_quit;
}

static void end(void *state)
{
    struct top *top = state;
    top->recording_has_ended = true;
    if (top->thread)
        g_thread_join(top->thread);
    log_divert(NULL);
    print_messages(top->messages);
    if (top->has_quit)
        return;
    live_replay_settle(top->live);
    OWNED(reading) *last = meter_read(top->meter);
    print_plain(top, last);
}

static bool is_foreground_terminal(int fd)
{
    return tcgetpgrp(fd) == getpgrp();
}

/* Redirects those of the program's streams that are on the view's terminal. */
static bool share_terminal(struct top *top, GError **error)
{
    OWNED_FD output = -1;
    top->tty_guard =
        tty_guard_start(terminal_fd(top->terminal), terminal_leave_sequence(top->terminal),
                        top->options.is_launching, &output, error);
    int *streams = top->live_consumer.program_streams;
    if (is_foreground_terminal(STDIN_FILENO))
        streams[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (is_foreground_terminal(fd))
            streams[fd] = fcntl(output, F_DUPFD_CLOEXEC, 0);
    return top->tty_guard;
}

struct top *top_new(const struct top_options *options, GError **error)
{
    OWNED(top) *top = g_new0(struct top, 1);
    top->options = *options;
    top->live = live_replay_new();
    top->meter = meter_new(top->live, options->frame_rules);
    top->messages = g_async_queue_new();
    top->view.order = options->order;
    top->live_consumer = (struct live_consumer){
        live_replay_tap(top->live), begin, wants_more, end, top, {-1, -1, -1}};

    /* A launched program has standard output, and either stream may be redirected for its sake. */
    int own_stream = options->is_launching ? STDERR_FILENO : STDOUT_FILENO;
    if (!options->is_batch &&
        (is_foreground_terminal(own_stream) || is_foreground_terminal(STDOUT_FILENO))) {
        g_autoptr(GError) cause = NULL;
        top->terminal = terminal_open(&cause);
        if (!top->terminal)
            log_info("%s; printing plain frames", cause->message);
    }
    top->plain_width = PLAIN_WIDTH;
    top->plain_fd =
        fcntl(top->terminal ? terminal_fd(top->terminal) : own_stream, F_DUPFD_CLOEXEC, 0);
    return !top->terminal || share_terminal(top, error) ? g_steal_pointer(&top) : NULL;
}

void top_free(struct top *top)
{
    for (size_t i = 0; i < G_N_ELEMENTS(top->live_consumer.program_streams); i++)
        close_fd(&top->live_consumer.program_streams[i]);
    g_clear_pointer(&top->tty_guard, tty_guard_free);
    g_clear_pointer(&top->terminal, terminal_free);
    close_fd(&top->plain_fd);
    g_async_queue_unref(top->messages);
    meter_free(top->meter);
    live_replay_free(top->live);
    g_free(top);
}

const struct live_consumer *top_live_consumer(const struct top *top)
{
    return &top->live_consumer;
}
