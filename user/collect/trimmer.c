#include "collect/trimmer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/units.h"

/* By then the session has twice the size that was asked for. */
#define MAX_FAILURES SEGMENTS_KEPT
#define MAX_LAG (SEGMENTS_KEPT - 2)

struct trimmer {
    const struct session_writer *writer;
    char *session;
    struct keep keep;
    uint32_t segment; /* at the latest start */
    uint32_t lag;     /* the segments that were filled while the latest child ran */
    pid_t child;
    int answer_fd; /* -1 while no child runs */
    GString *answer;
    unsigned failures; /* in a row */
    bool has_told_of_size;
};

struct trimmer *trimmer_new(const struct session_writer *writer, struct keep keep)
{
    if (!session_writer_segment(writer))
        return NULL;
    double seconds = (double)keep.duration / NS_PER_SECOND;
    bool is_short = seconds < 120;
    if (keep.size)
        log_info("keeping the session within %s", SIZE_TEXT(keep.size));
    else
        log_info("keeping the events of the last %.4g %s", is_short ? seconds : seconds / 60,
                 is_short ? "s" : "minutes");
    struct trimmer trimmer = {writer,
                              g_canonicalize_filename(session_writer_path(writer), NULL),
                              keep,
                              session_writer_segment(writer),
                              .answer_fd = -1,
                              .answer = g_string_new(NULL)};
    return g_memdup2(&trimmer, sizeof trimmer);
}

/* A failure shows as an answer. */
static void start(struct trimmer *trimmer)
{
    trimmer->segment = session_writer_segment(trimmer->writer);
    /* Room is left for what will come while the next child runs. */
    uint64_t shares = SEGMENTS_KEPT - MIN(trimmer->lag, MAX_LAG);
    g_autofree char *size =
        g_strdup_printf("%" PRIu64, trimmer->keep.size / SEGMENTS_KEPT * shares);
    g_autofree char *duration = g_strdup_printf("%" PRIu64, trimmer->keep.duration);
    char *argv[] = {"memtrace", "trim-session", trimmer->session, size, duration, NULL};
    int ends[2];
    int code = pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0 ? 0 : errno;
    if (!code) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
        code = posix_spawn(&trimmer->child, "/proc/self/exe", &actions, NULL, argv, environ);
        posix_spawn_file_actions_destroy(&actions);
        close(ends[1]);
        trimmer->answer_fd = ends[0];
    }
    if (code) {
        close_fd(&trimmer->answer_fd);
        g_string_printf(trimmer->answer, "cannot start a process: %s", g_strerror(code));
    }
}

/* Returns whether the child has ended. */
static bool read_answer(struct trimmer *trimmer)
{
    char bytes[256];
    ssize_t count;
    while ((count = TEMP_FAILURE_RETRY(read(trimmer->answer_fd, bytes, sizeof bytes))) > 0)
        g_string_append_len(trimmer->answer, bytes, count);
    if (count < 0)
        return false;
    close_fd(&trimmer->answer_fd);
    trimmer->lag = session_writer_segment(trimmer->writer) - trimmer->segment;
    /* The supervisor may have collected it. */
    waitpid(trimmer->child, NULL, 0);
    if (!trimmer->answer->len)
        g_string_assign(trimmer->answer, "the process that does it was killed");
    return true;
}

/* The text of a remark on the answer; or NULL. */
static char *judge_answer(struct trimmer *trimmer)
{
    g_autofree char *answer = g_strchomp(g_strdup(trimmer->answer->str));
    g_string_truncate(trimmer->answer, 0);
    if (!g_str_has_prefix(answer, TRIMMED)) {
        trimmer->failures++;
        return g_strdup_printf("Old events could not be dropped, so the session grew: %s", answer);
    }
    trimmer->failures = 0;
    uint64_t needed = g_ascii_strtoull(answer + strlen(TRIMMED), NULL, 10);
    if (!trimmer->keep.size || needed <= trimmer->keep.size || trimmer->has_told_of_size)
        return NULL;
    trimmer->has_told_of_size = true;
    return g_strdup_printf("The live blocks and their stacks need more than the --keep of %s. They "
                           "are all kept, so the session is larger, and has few events.",
                           SIZE_TEXT(trimmer->keep.size));
}

bool trimmer_tick(struct trimmer *trimmer, struct notes *notes)
{
    if (!trimmer || (trimmer->answer_fd >= 0 && !read_answer(trimmer)))
        return true;
    g_autofree char *remark = trimmer->answer->len ? judge_answer(trimmer) : NULL;
    if (remark)
        notes_add(notes, NOTE_REMARK, 0, "%s", remark);
    if (trimmer->failures >= MAX_FAILURES) {
        notes_add(notes, NOTE_GAP, 0, "Recording stopped early, as old events cannot be dropped.");
        return false;
    }
    if (session_writer_segment(trimmer->writer) != trimmer->segment) {
        start(trimmer);
        /* Otherwise the collector stays at the most that each of its threads has ever needed. */
        malloc_trim(0);
    }
    return true;
}

static void await_answer(struct trimmer *trimmer)
{
    if (trimmer->answer_fd >= 0) {
        fcntl(trimmer->answer_fd, F_SETFL, 0);
        read_answer(trimmer);
    }
    g_autofree char *remark = trimmer->answer->len ? judge_answer(trimmer) : NULL;
    if (remark)
        log_warning("%s", remark);
}

void trimmer_finish(struct trimmer *trimmer)
{
    if (!trimmer)
        return;
    await_answer(trimmer);
    if (session_writer_segment(trimmer->writer) != trimmer->segment) {
        trimmer->lag = 0;
        start(trimmer);
        await_answer(trimmer);
    }
    g_string_free(trimmer->answer, TRUE);
    g_free(trimmer->session);
    g_free(trimmer);
}
