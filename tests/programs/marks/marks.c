/* A user of memtrace.h. */
#include <memtrace.h>
#include <sys/mman.h>

#include "../truth.h"

static char arena[64 * KIB];

/* With no system call between them, many of these share a microsecond with a mark. */
SITE static void hand_out(size_t offset, size_t size)
{
    memtrace_pool_allocate(NULL, arena + offset, size);
}

static void phases(void)
{
    hand_out(0, 1);
    memtrace_mark("warm");
    hand_out(1, 2);
    memtrace_range_push("epoch");
    hand_out(4, 4);
    memtrace_range_push("epoch");
    hand_out(8, 8);
    memtrace_range_pop();
    hand_out(16, 16);
    memtrace_range_pop();
    hand_out(32, 32);
    memtrace_mark("warm");
    hand_out(64, 64);
    memtrace_range_push("endless");
    hand_out(128, 128);
}

static void *nest(void *unused)
{
    memtrace_range_pop();
    for (int i = 0; i < 50; i++) {
        memtrace_range_push("in a thread");
        memtrace_range_pop();
    }
    return unused;
}

static void steps(void)
{
    memtrace_range_push("outer");
    in_threads(4, nest);
    for (int i = 0; i < 3; i++) {
        memtrace_range_push("nap");
        usleep(10000);
        memtrace_range_pop();
        memtrace_step();
    }
    memtrace_range_pop();
    memtrace_mark("done");
    usleep(1000);
}

static void texts(void)
{
    static char long_text[MIB];
    memset(long_text, 'x', sizeof long_text - 1);
    const char *all[] = {"say \"hi\", twice", "two\nlines", "\033[2Jclear", "=cmd()",
                         "bad \xff\xc3",      "größe",      NULL,           long_text};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        memtrace_mark(all[i]);
}

/* As a literal is at its first use. */
static void text_on_untouched_pages(void)
{
    int file = memfd_create("text", 0);
    MUST(pwrite(file, "untouched", 10, PAGE - 4) == 10);
    const char *pages = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE, file, 0);
    memtrace_mark(pages + PAGE - 4);
}

SITE static void pool(void)
{
    memtrace_pool_reserve("fpga:1", 1000);
    memtrace_pool_reserve("fpga:1", sizeof arena);
    for (size_t i = 1; i <= 5; i++)
        memtrace_pool_allocate("fpga:1", ALLOCATED(arena + i * KIB, i * 100), i * 100);
    memtrace_set_owner(arena + KIB + 5, "weights");
    memtrace_pool_release(releasing(arena + 2 * KIB));
    memtrace_pool_release(NULL);
    memtrace_pool_allocate("fpga:1", NULL, MIB);
    note_failure(NULL);
}

static void too_deep(void)
{
    memtrace_range_push("outermost");
    for (int i = 0; i < 65540; i++)
        memtrace_range_push("deep");
    for (int i = 0; i < 65540; i++)
        memtrace_range_pop();
    usleep(100);
    memtrace_mark("back");
    usleep(100);
    memtrace_range_pop();
}

static void pauses(void)
{
    hand_out(0, 1);
    memtrace_start();
    hand_out(2, 2);
    memtrace_stop();
    memtrace_pool_release(arena + 2);
    hand_out(4, 4);
    hand_out(8, 8);
    memtrace_pool_allocate(NULL, NULL, MIB);
    memtrace_start();
    memtrace_set_owner(arena + 4, "unrecorded");
    memtrace_pool_release(arena + 4);
    hand_out(16, 16);
}

static void ready(void)
{
    pause_at("ready");
}

SCENARIOS(SCENARIO(phases), SCENARIO(steps), SCENARIO(texts), SCENARIO(text_on_untouched_pages),
          SCENARIO(pool), SCENARIO(too_deep), SCENARIO(pauses), SCENARIO(ready))
