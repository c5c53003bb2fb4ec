#include <elf.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "thread/thread.h"

#define GENERAL_BYTES offsetof(struct thread_registers, thread_pointer)

static long transfer(enum __ptrace_request request, pid_t tid, int set, const void *bytes,
                     size_t size)
{
    return ptrace(request, tid, set, &(struct iovec){(void *)bytes, size});
}

long thread_get_all(pid_t tid, struct thread_registers *registers)
{
    struct thread_registers got = {.tid = tid};
    int call;
    if (transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &got, GENERAL_BYTES) != 0 ||
        transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &got.thread_pointer, sizeof(uint64_t)) != 0 ||
        transfer(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, &call, sizeof call) != 0)
        return -1;
    got.call = call;
    *registers = got;
    return 0;
}

long thread_set_all(pid_t tid, const struct thread_registers *registers)
{
    int call = (int)registers->call;
    return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, registers, GENERAL_BYTES)
               ?: transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &call, sizeof call);
}

long thread_get_word(pid_t tid, size_t offset)
{
    struct thread_registers registers;
    long word = 0;
    if (offset == offsetof(struct thread_registers, slot))
        return word;
    if (thread_get_all(tid, &registers) != 0)
        return -1;
    memcpy(&word, (char *)&registers + offset, sizeof word);
    return word;
}

long thread_set_word(pid_t tid, size_t offset, uint64_t value)
{
    struct thread_registers registers;
    if (offset == offsetof(struct thread_registers, slot))
        return 0;
    if (thread_get_all(tid, &registers) != 0)
        return -1;
    memcpy((char *)&registers + offset, &value, sizeof value);
    return thread_set_all(tid, &registers);
}

void thread_vector_words(pid_t tid, uint64_t *words, size_t count)
{
    struct user_fpsimd_struct state;
    size_t size = count * sizeof *words;
    if (transfer(PTRACE_GETREGSET, tid, NT_PRFPREG, &state, sizeof state) == 0)
        memcpy(words, state.vregs, size < sizeof state.vregs ? size : sizeof state.vregs);
}
