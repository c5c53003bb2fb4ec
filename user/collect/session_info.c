#include "collect/session_info.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/name_set.h"
#include "machine/constants.h"
#include "process/launcher.h"
#include "session/layers.h"

static void record_text(struct recording *recording, const char *key, char *owned)
{
    if (owned)
        recording_info(recording, key, "%s", owned);
    g_free(owned);
}

static char *program_path(const char *program)
{
    g_autofree char *found = g_find_program_in_path(program);
    return g_canonicalize_filename(found ? found : program, NULL);
}

char *session_info_arguments(pid_t tid)
{
    size_t length = 0;
    g_autofree char *words = procfs_read(tid, "cmdline", &length);
    g_autofree char *line = procfs_command_line(tid);
    return g_strdup(words ? line + MIN(strlen(words) + 1, strlen(line)) : "");
}

static void record_target(struct recording *recording, char **program, pid_t pid)
{
    pid_t tid = procfs_live_thread(pid);
    record_text(recording, INFO_TARGET_PATH,
                program ? program_path(program[0]) : procfs_link(tid, "exe"));
    record_text(recording, INFO_TARGET_ARGUMENTS,
                program ? g_strjoinv(" ", program + 1) : session_info_arguments(tid));
    record_text(recording, INFO_TARGET_DIRECTORY, procfs_link(tid, "cwd"));
    char *job;
    uint32_t place = launcher_place(tid, &job);
    record_text(recording, INFO_JOB, job);
    if (place)
        recording_info(recording, INFO_RANK, "%u", place - 1);
    if (!program)
        recording_info(recording, INFO_ATTACHED_PID, "%d", pid);
}

static char *cpu_name(void)
{
    /* Only its first page: the kernel asks each CPU for its clock rate as the file is read. */
    g_autoptr(FILE) file = fopen("/proc/cpuinfo", "re");
    char line[256];
    while (file && fgets(line, sizeof line, file))
        if (g_str_has_prefix(line, "model name") && strchr(line, ':'))
            return g_strdup(g_strstrip(strchr(line, ':') + 1));
    return NULL;
}

void session_info_record(const struct engine_context *context, const struct engine *engine,
                         pid_t pid)
{
    struct recording *recording = context->recording;
    const struct collect_options *options = context->options;
    record_target(recording, options->program, pid);

    struct utsname system;
    uname(&system);
    recording_info(recording, INFO_HOST, "%s", system.nodename);
    recording_info(recording, INFO_KERNEL, "%s", system.release);
    record_text(recording, INFO_CPU, cpu_name());
    recording_info(recording, INFO_ARCHITECTURE, "%s", ARCH_NAME);
    recording_info(recording, INFO_PAGE_SIZE, "%" PRIu64, PAGE_BYTES);

    recording_info(recording, INFO_VERSION, "%s", MEMTRACE_VERSION);
    recording_info(recording, INFO_COMMAND, "%s", options->command_line);
    record_text(recording, INFO_ENGINE_ASKED, g_ascii_strdown(options->engine, -1));
    recording_info(recording, INFO_ENGINE, "%s", engine->class->name);
    recording_info(recording, INFO_THRESHOLD, "%" PRIu64, options->capture.threshold);
    recording_info(recording, INFO_SAMPLE_INTERVAL, "%" PRIu64, options->capture.sample_interval);
    recording_info(recording, INFO_SAMPLE_BUDGET, "%" PRIu32, options->capture.sample_budget);
    recording_info(recording, INFO_STACK_DEPTH, "%u", options->capture.stack_depth);
    recording_info(recording, INFO_PYTHON_DEPTH, "%u", options->capture.python_depth);
    record_text(recording, INFO_LAYERS, layers_format(options->layers));
    record_text(recording, INFO_EVENTS, name_set_format(options->events, EVENT_NAMES));
    record_text(recording, INFO_LEVELS, name_set_format(options->levels, LEVEL_NAMES));
    if (options->analyses)
        record_text(recording, INFO_ANALYSES,
                    name_set_format(options->analyses, COLLECTED_ANALYSES));
    record_text(recording, INFO_STEPS, g_strdup(options->steps_text));
    record_text(recording, INFO_KEEP, g_strdup(options->keep_text));
    record_text(recording, INFO_WATCH, g_strdup(options->watch));
    if (options->takes_snapshots)
        recording_info(recording, INFO_SNAPSHOTS, SNAPSHOTS_ON);
    if (options->deferred)
        recording_info(recording, INFO_COLLECT_MODE, "deferred");
    if (options->layers & 1U << LAYER_DRIVER)
        recording_info(recording, INFO_IOCTL_ROUTE, "%s%s",
                       engine->kprobes ? "kprobes on " : "libc", engine->kprobes ?: "");
    if (options->devices)
        record_text(recording, INFO_DEVICES, g_strjoinv(",", options->devices));
}
