/* A double of a Python that memtrace cannot know: just the symbols that tell its version. */
#include <stdlib.h>

const unsigned long Py_Version = 0x036300f0;

void PyEval_EvalFrameEx(void);

__attribute__((noinline)) void PyEval_EvalFrameEx(void)
{
    free(malloc(5000));
}

int main(void)
{
    PyEval_EvalFrameEx();
    return 0;
}
