#include <elf.h>
#include <sys/uio.h>

#include "thread/thread.h"

/* The start of what XSAVE stores. */
struct vector_state {
    uint64_t x87[20], low_halves[32], reserved[12], header[8], high_halves[32];
};

void thread_vector_words(pid_t tid, uint64_t *words, size_t count)
{
    struct vector_state state = {0};
    if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &(struct iovec){&state, sizeof state}) != 0)
        ptrace(PTRACE_GETFPREGS, tid, NULL, &state);
    const size_t half = sizeof state.low_halves / sizeof *words;
    for (size_t i = 0; i < count && i < 2 * half; i++)
        words[i] = i < half ? state.low_halves[i] : state.high_halves[i - half];
}
