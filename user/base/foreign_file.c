#include "base/foreign_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "machine/constants.h"

int foreign_file_locate(int root_fd, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    return root_fd < 0 ? open(path, O_PATH | O_CLOEXEC)
                       : (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
}

int foreign_file_open(int located)
{
    struct stat status;
    struct statfs system;
    if (located < 0 || fstat(located, &status) != 0 || fstatfs(located, &system) != 0)
        return -1;
    bool is_kernels = system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
                      system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC;
    g_autofree char *link = g_strdup_printf("/proc/thread-self/fd/%d", located);
    errno = ENODEV;
    return S_ISREG(status.st_mode) && !is_kernels ? open(link, O_RDONLY | O_CLOEXEC) : -1;
}

bool foreign_file_is_open_to_others(int fd)
{
    struct stat status;
    return fstat(fd, &status) != 0 || (status.st_uid && status.st_uid != geteuid()) ||
           (status.st_mode & (S_IWGRP | S_IWOTH));
}

static void supply_zeros(int number, siginfo_t *fault, G_GNUC_UNUSED void *context)
{
    void *page = (void *)PAGE_FLOOR((uintptr_t)fault->si_addr);
    if (fault->si_code == BUS_ADRERR &&
        mmap(page, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) != MAP_FAILED)
        return;
    signal(number, SIG_DFL);
    raise(number);
}

const uint8_t *foreign_file_map(int fd, size_t size)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = supply_zeros, .sa_flags = SA_SIGINFO},
              NULL);
    void *bytes = mmap(NULL, size + PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    if (mmap(bytes, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) != MAP_FAILED)
        return bytes;
    foreign_file_unmap(bytes, size);
    return NULL;
}

void foreign_file_unmap(const uint8_t *bytes, size_t size)
{
    if (bytes)
        munmap((void *)bytes, size + PAGE_BYTES);
}
