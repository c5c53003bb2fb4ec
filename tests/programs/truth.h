/*
 * What the test programs share. Each prints what it really did, a line for each event, and
 * tests/e2e/harness/truth.py reads those lines. Nothing here allocates, so stdio is not used.
 */
#pragma once

#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#ifdef __x86_64__
#define PAGE (4 * KIB)
#else
#define PAGE ((size_t)getpagesize())
#endif
#define LARGEST_PAGE (64 * KIB)
/* The unit of the doubles of devices. */
#define DEVICE_PAGE (4 * KIB)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A function that keeps its name and its frame. */
#ifdef __clang__
#define SITE __attribute__((noinline))
#else
#define SITE __attribute__((noipa))
#endif

#define MUST(condition) must(!!(condition), #condition)
#define ALLOCATED(block, size) note_allocation(__func__, block, size)
#define MALLOC(size) ALLOCATED(malloc(size), size)

__attribute__((format(printf, 1, 2))) static inline void say(const char *format, ...)
{
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    if (write(STDOUT_FILENO, line, length) != length)
        _exit(98);
}

static inline void must(int holds, const char *condition)
{
    if (holds)
        return;
    say("broken %s\n", condition);
    _exit(99);
}

/* Lets a block escape, so that no tool takes it for unused or leaked by mistake. */
static inline void *keep(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

static inline void *note_allocation(const char *function, void *block, size_t size)
{
    MUST(block);
    say("allocated %d %p %zu %s\n", getpid(), keep(block), size, function);
    return block;
}

/* Wraps the argument of a release, so that the line is out before the address can be reused. */
static inline void *releasing(void *block)
{
    say("released %d %p\n", getpid(), block);
    return block;
}

static inline void note_failure(const void *result)
{
    MUST(!result);
    say("failed %d\n", getpid());
}

/* A system call that libc does not see. */
#ifdef __x86_64__
#define RAW_CALL(number, a, b, c)                                         \
    ({                                                                    \
        long raw_result = (number);                                       \
        __asm__ volatile("syscall"                                        \
                         : "+a"(raw_result)                               \
                         : "D"((long)(a)), "S"((long)(b)), "d"((long)(c)) \
                         : "rcx", "r11", "memory");                       \
        raw_result;                                                       \
    })
#else
#define RAW_CALL(number, a, b, c)                                                      \
    ({                                                                                 \
        long raw_words[] = {(long)(a), (long)(b), (long)(c), (number)};                \
        __asm__ volatile("ldp x0, x1, [%0]; ldp x2, x8, [%0, 16]; svc 0; str x0, [%0]" \
                         :                                                             \
                         : "r"(raw_words)                                              \
                         : "x0", "x1", "x2", "x8", "memory");                          \
        raw_words[0];                                                                  \
    })
#endif

/* More than any allocator grants, and hidden from the compiler. */
static inline size_t too_much(void)
{
    volatile size_t size = SIZE_MAX / 2 + 1 + MIB;
    return size;
}

/* The handshake: prints the word, then waits for a line or the end of the input. */
static inline void pause_at(const char *word)
{
    say("%s\n", word);
    char letter = 0;
    while (letter != '\n' && read(STDIN_FILENO, &letter, 1) == 1)
        continue;
}

static inline void await_child(pid_t child)
{
    int status = -1;
    MUST(waitpid(child, &status, 0) == child && status == 0);
}

static inline void in_child(void (*work)(void))
{
    pid_t child = fork();
    if (child == 0) {
        work();
        _exit(0);
    }
    await_child(child);
}

/* Each thread gets a pointer to its index. */
static inline void in_threads(size_t count, void *(*work)(void *))
{
    pthread_t threads[64];
    size_t indexes[COUNT_OF(threads)];
    for (size_t i = 0; i < count; i++) {
        indexes[i] = i;
        MUST(pthread_create(&threads[i], NULL, work, &indexes[i]) == 0);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* clang-format off */
#define SCENARIO(function) {#function, function}
/* clang-format on */

/* Defines a main() that runs the scenarios named on the command line, in order. */
#define SCENARIOS(...)                                                     \
    int main(int argc, char **argv)                                        \
    {                                                                      \
        static const struct scenario scenarios[] = {__VA_ARGS__};          \
        for (int i = 1; i < argc; i++)                                     \
            find_scenario(scenarios, COUNT_OF(scenarios), argv[i])->run(); \
        return 0;                                                          \
    }

static inline const struct scenario *find_scenario(const struct scenario *scenarios, size_t count,
                                                   const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(scenarios[i].name, name) == 0)
            return &scenarios[i];
    say("unknown scenario %s\n", name);
    _exit(97);
}
