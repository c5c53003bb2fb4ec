/*
 * Before 2.34, glibc ran a program's constructors only through a function that the start-up code
 * passed to it. Newer start-up code passes none, but every glibc calls one that is given.
 */

typedef void constructor(int argc, char **argv, char **environment);
typedef int start_function(void *main, int argc, char **argv, constructor *init, void *fini,
                           void *loader_fini, void *stack_end);

extern constructor *__init_array_start[], *__init_array_end[];
start_function __real___libc_start_main, __wrap___libc_start_main;

static void construct(int argc, char **argv, char **environment)
{
    for (constructor **next = __init_array_start; next != __init_array_end; next++)
        (*next)(argc, argv, environment);
}

int __wrap___libc_start_main(void *main, int argc, char **argv,
                             __attribute__((unused)) constructor *init, void *fini,
                             void *loader_fini, void *stack_end)
{
    return __real___libc_start_main(main, argc, argv, construct, fini, loader_fini, stack_end);
}
