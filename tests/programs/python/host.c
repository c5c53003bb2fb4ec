/* host LIBPYTHON ARGUMENT...: loads Python late, runs and unloads it, while a thread allocates. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *churn(void *unused)
{
    for (;; usleep(200))
        free(malloc(2000));
    return unused;
}

static __attribute__((noinline)) void after_python(void)
{
    free(malloc(54321));
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_create(&thread, NULL, churn, NULL);
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    int (*run)(int, char **) = dlsym(library, "Py_BytesMain");
    int status = run(argc - 1, argv + 1);
    dlclose(library);
    after_python();
    return status;
}
