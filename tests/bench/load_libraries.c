/* load_libraries FOLDER COUNT [call]: loads FOLDER/0.so and so on; `call` has each allocate. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    for (long i = 0, count = strtol(argv[2], NULL, 10); i < count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%ld.so", argv[1], i);
        void *library = dlopen(path, RTLD_NOW);
        void *(*make_block)(void) = library ? dlsym(library, "make_block") : NULL;
        if (!make_block) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        if (argc > 3)
            free(make_block());
    }
    return 0;
}
