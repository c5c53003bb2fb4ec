/* The functions that jemalloc, tcmalloc and mimalloc have under names of their own. */
#include <dlfcn.h>

#include "truth.h"

typedef void *(*allocate_function)(size_t, size_t);
typedef void *(*resize_function)(void *, size_t, int);
typedef void (*release_function)(void *, size_t, int);

static void *library = RTLD_DEFAULT;

static void *find(const char *name)
{
    void *function = dlsym(library, name);
    MUST(function);
    return function;
}

/* Arguments past those that a function takes are harmless on x86-64. */
#define ALLOCATE(name, first, second) ((allocate_function)find(name))(first, second)
#define RESIZE(name, block, size) ((resize_function)find(name))(releasing(block), size, 0)
#define RELEASE(name, block, size) ((release_function)find(name))(releasing(block), size, 0)

static SITE void jemalloc(void)
{
    RELEASE("dallocx", ALLOCATED(ALLOCATE("mallocx", 2000, 0), 2000), 0);
    RELEASE("sdallocx", ALLOCATED(ALLOCATE("mallocx", 3000, 0), 3000), 3000);
    void *block = ALLOCATED(ALLOCATE("mallocx", 4000, 0), 4000);
    ALLOCATED(RESIZE("rallocx", block, 90000), 90000);
}

static SITE void tcmalloc(void)
{
    RELEASE("tc_free", ALLOCATED(ALLOCATE("tc_malloc", 2000, 0), 2000), 0);
    RELEASE("tc_free_sized", ALLOCATED(ALLOCATE("tc_calloc", 30, 100), 3000), 3000);
    RELEASE("tc_delete", ALLOCATED(ALLOCATE("tc_new", 3500, 0), 3500), 0);
    void *block = ALLOCATED(ALLOCATE("tc_memalign", 64, 4000), 4000);
    ALLOCATED(RESIZE("tc_realloc", block, 90000), 90000);
}

static SITE void mimalloc(void)
{
    RELEASE("mi_free", ALLOCATED(ALLOCATE("mi_malloc", 2000, 0), 2000), 0);
    RELEASE("mi_free_size", ALLOCATED(ALLOCATE("mi_calloc", 30, 100), 3000), 3000);
    RELEASE("mi_free", ALLOCATED(ALLOCATE("mi_zalloc", 3500, 0), 3500), 0);
    void *block = ALLOCATED(ALLOCATE("mi_malloc_aligned", 4000, 64), 4000);
    ALLOCATED(RESIZE("mi_realloc", block, 90000), 90000);
}

static void load_mimalloc(void)
{
    library = dlopen("libmimalloc.so", RTLD_NOW);
    MUST(library);
}

SCENARIOS(SCENARIO(jemalloc), SCENARIO(tcmalloc), SCENARIO(mimalloc), SCENARIO(load_mimalloc))
