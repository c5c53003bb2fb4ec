/* The code of the seeds: the shapes that probes and stack walks meet, and a double of Python's. */
#include <sys/syscall.h>

unsigned long Py_Version = 0x030d0000, _PyRuntime[8] = {[4] = 64, [5] = 72};
int counter = 1, *pointer = &counter;

int puts(const char *text);

static inline int twice(int x)
{
    return puts("GLIBC_") + x * puts("");
}

int kernel(int x)
{
    switch (x) {
    case 0:
        return twice(counter);
    case 1:
        return puts("one");
    case 2:
        return counter++;
    case 3:
        return twice(x) * 3;
    case 4:
        __builtin_trap();
    default:
        return x;
    }
}

int PyEval_EvalFrameEx(int x)
{
    return kernel(x);
}

int _PyEval_EvalFrameDefault(int x)
{
    _Alignas(64) char aligned[64] = {0};
    char *varying = __builtin_alloca(x);
    varying[0] = 0;
    return puts(aligned) + puts(varying);
}

void *malloc(unsigned long size)
{
    return size ? pointer + twice((int)size) : 0;
}

int call_often(int (*call)(const char *), int count)
{
    char text[256] = {0};
    for (int i = 0; i < count; i++)
        call(text);
    return count;
}

#ifdef PROGRAM
int puts(const char *text)
{
    return *text;
}

/* It lives until its standard input is closed. */
void wait_for_input(void)
{
    long call = SYS_read;
    __asm__ volatile("syscall"
                     : "+a"(call)
                     : "D"(0), "S"(&counter), "d"(1)
                     : "rcx", "r11", "memory");
    __asm__ volatile("syscall" : : "a"(SYS_exit), "D"(0));
}
#endif
