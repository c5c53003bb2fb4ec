/* Wraps libc's mmap, with a frame as large as a signal's. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "../truth.h"

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    char frame[8 * KIB];
    keep(frame);
    __typeof__(mmap) *next = dlsym(RTLD_NEXT, "mmap");
    return next(addr, len, prot, flags, fd, offset);
}
