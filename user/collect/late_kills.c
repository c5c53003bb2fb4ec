#include "collect/late_kills.h"

#include <inttypes.h>
#include <signal.h>

#include "process/oom_kill.h"
#include "process/tracee.h"

struct process {
    pid_t pid;
    struct memory_gauge gauge;
};

struct late_kills {
    GPtrArray *processes;
    uint64_t largest; /* of the victims so far */
};

static void free_process(void *pointer)
{
    memory_gauge_clear(&((struct process *)pointer)->gauge);
    g_free(pointer);
}

static bool read_process(struct process *process)
{
    pid_t tid = procfs_live_thread(process->pid);
    return tid && memory_gauge_read(&process->gauge, tid, (struct own_memory){0}, false);
}

struct late_kills *late_kills_new(const GPtrArray *tracees)
{
    struct late_kills *kills = g_new0(struct late_kills, 1);
    kills->processes = g_ptr_array_new_with_free_func(free_process);
    for (guint i = 0; i < tracees->len; i++) {
        struct process *process = g_new(struct process, 1);
        *process = (struct process){((struct tracee *)tracees->pdata[i])->pid,
                                    {.next_page_walk = UINT64_MAX, .rollup_fd = -1}};
        read_process(process);
        g_ptr_array_add(kills->processes, process);
    }
    return kills;
}

void late_kills_free(struct late_kills *kills)
{
    g_ptr_array_unref(kills->processes);
    g_free(kills);
}

static void judge(struct late_kills *kills, const struct process *process,
                  struct session_writer *writer)
{
    const struct process_memory_record *memory = &process->gauge.last;
    uint64_t bytes = memory->anonymous + memory->shmem + memory->swap;
    struct image_end_record end = {.end_reason = IMAGE_GONE};
    oom_kill_judge(&process->gauge.cgroup, &end);
    if (!end.oom_cause || bytes <= kills->largest)
        return;
    kills->largest = bytes;
    g_autofree char *value = g_strdup_printf("%d %u %u %" PRIu64 " %" PRIu64, process->pid,
                                             end.oom_cause, end.is_oom_doubtful, end.limit, bytes);
    /* The writer gives these the time of the last record. */
    session_writer_append(writer, &(struct record){RECORD_INFO, .info = {INFO_LATE_KILL, value}});
    session_writer_append(writer, &(struct record){.kind = RECORD_END});
    session_writer_flush(writer, NULL);
}

void late_kills_tick(struct late_kills *kills, struct session_writer *writer, pid_t reaped,
                     int status)
{
    for (guint i = kills->processes->len; i-- > 0;) {
        struct process *process = kills->processes->pdata[i];
        struct process_stat stat;
        /* memtrace is about to learn the status of its own child. */
        if (read_process(process) || (procfs_stat(process->pid, &stat) && stat.parent == getpid()))
            continue;
        if (process->pid != reaped || status == 128 + SIGKILL)
            judge(kills, process, writer);
        g_ptr_array_remove_index_fast(kills->processes, i);
    }
}
