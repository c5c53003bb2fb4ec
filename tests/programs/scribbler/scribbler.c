/*
 * usage: scribbler SEED SCENARIO...
 * Damages the memory that it shares with the ptrace engine, as a wild program might. It then ends
 * without another hooked call, which would use what it has damaged.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../truth.h"
#include "abi/recorder_memory.h"

#define BATCHES 40
#define EVENTS_IN_A_BATCH 100
#define ROWS 400
/* More than the first shared segment has room for. */
#define MANY_CHILDREN 70

static struct recorder_thread *thread;
static struct recorder_process *process;
static uint64_t *shared_start, *shared_end;

static uint64_t any_word(void)
{
    return (uint64_t)mrand48() << 32 | (uint32_t)mrand48();
}

/* Small numbers and extremes get further than most. */
static uint64_t any_value(void)
{
    uint64_t value = any_word() >> lrand48() % 64;
    return lrand48() % 4 ? value : -value;
}

static void ring_doorbell(struct recorder_process *target)
{
    long result = SYS_futex;
    __atomic_fetch_add(&target->doorbell, 1, __ATOMIC_SEQ_CST);
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(&target->doorbell), "S"(FUTEX_WAKE), "d"(1)
                     : "rcx", "r11", "memory");
}

static void await_collector(void)
{
    ring_doorbell(process);
    while (__atomic_load_n(&thread->tail, __ATOMIC_SEQ_CST) != thread->head)
        sched_yield();
}

static struct event *next_event(void)
{
    return (struct event *)(thread->ring + thread->head % thread->ring_size);
}

static void send(const struct event *event)
{
    size_t words = (size_t)event->header.value_count + event->header.frame_count;
    uint64_t head = ring_advance(thread->head, sizeof event->header + 8 * words, thread->ring_size);
    __atomic_store_n(&thread->head, head, __ATOMIC_SEQ_CST);
}

/* Their counts are in bounds, and all else is random. */
static void forged_events(void)
{
    for (int batch = 0; batch < BATCHES; batch++) {
        for (int i = 0; i < EVENTS_IN_A_BATCH; i++) {
            struct event *event = next_event();
            event->header = (struct event_header){
                .time = __builtin_ia32_rdtsc(),
                .row = lrand48() % (ROWS + 2) - 2, /* with TRAP_ROW and PYTHON_CODE_ROW */
                .frame_count = 1 + lrand48() % (i ? 8 : MAX_FRAMES),
                .kept_frames = any_value(),
                .value_count = lrand48() % (VALUE_COUNT + 1),
                .flags = lrand48(),
            };
            for (int word = 0; word < VALUE_COUNT + event->header.frame_count; word++)
                event->words[word] = any_value();
            send(event);
        }
        await_collector();
    }
}

static void forged_requests(void)
{
    for (int batch = 0; batch < BATCHES; batch++) {
        thread->request = (struct watch_request){lrand48() % 6, any_value(), any_value(),
                                                 any_value(), any_value()};
        union control_request request = {.tid = any_value(), .kind = ASK_RESCAN};
        uint64_t *word = &process->control.requests[0].word;
        __atomic_store_n(word, request.word, __ATOMIC_SEQ_CST);
        ring_doorbell(process);
        while (__atomic_load_n(word, __ATOMIC_SEQ_CST))
            sched_yield();
    }
}

static void late_events(void)
{
    for (uint64_t i = 1; i * sizeof(struct event_header) * 2 < thread->ring_size / 16; i++) {
        struct event *event = next_event();
        event->header =
            (struct event_header){.time = __builtin_ia32_rdtsc() + (i << 40), .value_count = 1};
        send(event);
    }
    await_collector();
}

/* As the program's very last act. */
static void damaged_event(void)
{
    for (int i = 0; i < 2; i++) {
        struct event *event = next_event();
        event->header = (struct event_header){.time = __builtin_ia32_rdtsc(),
                                              .value_count = i ? VALUE_COUNT + 1 : 1};
        send(event);
    }
}

static void noise(void)
{
    for (int round = 0; round < 3; round++) {
        for (uint64_t *word = shared_start; word < shared_end; word++)
            *word = any_word();
        ring_doorbell(process);
    }
}

static void *replace_next_descriptor(void *file)
{
    for (int next = *(int *)file + 1;;)
        if (fcntl(next, F_GETFD) == FD_CLOEXEC)
            dup2(*(int *)file, next);
    return NULL;
}

/* Races to put the file `kept` in the place of the memfd of a child that shares its descriptors. */
static void swapped_memfd(void)
{
    static int file;
    MUST((file = open("kept", O_RDONLY)) >= 0);
    pthread_t made;
    MUST(!pthread_create(&made, NULL, replace_next_descriptor, &file));
    for (int i = 0; i < MANY_CHILDREN; i++) {
        pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
        if (!child)
            _exit(0);
        MUST(waitpid(child, NULL, 0) == child);
    }
}

static void find_shared_memory(void)
{
    __asm__("mov %%gs:0, %0" : "=r"(thread));
    process = thread->process;
    shared_start = (uint64_t *)process;
    shared_end = (uint64_t *)(thread->ring + thread->ring_size + RING_SLACK);
}

int main(int argc, char **argv)
{
    static const struct scenario SCENARIO_LIST[] = {
        SCENARIO(forged_events), SCENARIO(forged_requests), SCENARIO(late_events),
        SCENARIO(damaged_event), SCENARIO(noise),           SCENARIO(swapped_memfd)};
    MUST(argc > 1);
    srand48(strtol(argv[1], NULL, 10));
    MALLOC(5000);
    find_shared_memory();
    for (int i = 2; i < argc; i++)
        find_scenario(SCENARIO_LIST, COUNT_OF(SCENARIO_LIST), argv[i])->run();
    say("done\n");
    _exit(0);
}
