#include "collect/late_kills.h"

#include <inttypes.h>
#include <signal.h>

#include "base/numbers.h"
#include "process/oom_kill.h"
#include "process/tracee.h"
#include "session/late_kill.h"

#define TICKS_AHEAD 3

struct process {
    pid_t pid;
    uint64_t gain; /* at the last reading */
    struct memory_gauge gauge;
};

struct late_kills {
    GPtrArray *processes;
    uint64_t largest; /* of the victims so far */
    bool has_guess;   /* the session says that a kill is at hand */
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
                                    .gauge = {.next_page_walk = UINT64_MAX, .rollup_fd = -1}};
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

static uint64_t footprint(const struct process *process)
{
    const struct process_memory_record *memory = &process->gauge.last;
    return memory->anonymous + memory->shmem + memory->swap;
}

/* With no `victim`, it withdraws what was written before. */
static void write_kill(struct session_writer *writer, const struct process *victim,
                       struct image_end_record end)
{
    g_autofree char *value =
        victim ? g_strdup_printf("%d %u %u %" PRIu64 " %" PRIu64, victim->pid, end.oom_cause,
                                 end.is_oom_doubtful, end.limit, footprint(victim))
               : g_strdup("");
    /* The writer gives these the time of the last record. */
    session_writer_append(writer, &(struct record){RECORD_INFO, .info = {INFO_LATE_KILL, value}});
    session_writer_append(writer, &(struct record){.kind = RECORD_END});
    session_writer_flush(writer, NULL);
}

static void judge(struct late_kills *kills, const struct process *process,
                  struct session_writer *writer)
{
    struct image_end_record end = {.end_reason = IMAGE_GONE};
    oom_kill_judge(&process->gauge.cgroup, &end);
    if (!end.oom_cause || footprint(process) <= kills->largest)
        return;
    kills->largest = footprint(process);
    write_kill(writer, process, end);
}

static bool is_filling_own_cgroup(const struct process *process)
{
    const struct process_memory_record *memory = &process->gauge.last;
    return memory->tracing_used && process->gain &&
           excess(memory->limit, memory->cgroup_used) <=
               TICKS_AHEAD * process->gain + memory->limit / 64;
}

/* memory.oom.group kills memtrace too, so a kill that is at hand is written in advance. */
static void guess(struct late_kills *kills, struct session_writer *writer)
{
    const struct process *victim = NULL;
    for (guint i = 0; i < kills->processes->len; i++) {
        const struct process *process = kills->processes->pdata[i];
        if (is_filling_own_cgroup(process) && (!victim || footprint(process) > footprint(victim)))
            victim = process;
    }
    if (victim || kills->has_guess)
        write_kill(writer, victim,
                   (struct image_end_record){.limit = victim ? victim->gauge.last.limit : 0});
    kills->has_guess = victim;
}

void late_kills_tick(struct late_kills *kills, struct session_writer *writer, pid_t reaped,
                     int status)
{
    for (guint i = kills->processes->len; i-- > 0;) {
        struct process *process = kills->processes->pdata[i];
        struct process_stat stat;
        uint64_t before = footprint(process);
        bool is_alive = read_process(process);
        process->gain = is_alive ? excess(footprint(process), before) : process->gain;
        /* memtrace is about to learn the status of its own child. */
        if (is_alive || (procfs_stat(process->pid, &stat) && stat.parent == getpid()))
            continue;
        if (process->pid != reaped || status == 128 + SIGKILL)
            judge(kills, process, writer);
        g_ptr_array_remove_index_fast(kills->processes, i);
    }
    if (reaped)
        g_ptr_array_set_size(kills->processes, 0);
    if (!kills->largest)
        guess(kills, writer);
}
