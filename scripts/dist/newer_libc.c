/* The functions that memtrace and its libraries call, and that glibc 2.17 lacks. */

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* On 64-bit processors these names differ in nothing else. */
#define ALSO_NAMED(name, other) __asm__(".globl " #other "\n.set " #other ", " #name)

int fstatat(int fd, const char *file, struct stat *buf, int flag)
{
    return syscall(SYS_newfstatat, fd, file, buf, flag);
}
ALSO_NAMED(fstatat, fstatat64);

int stat(const char *file, struct stat *buf)
{
    return fstatat(AT_FDCWD, file, buf, 0);
}
ALSO_NAMED(stat, stat64);

int lstat(const char *file, struct stat *buf)
{
    return fstatat(AT_FDCWD, file, buf, AT_SYMLINK_NOFOLLOW);
}
ALSO_NAMED(lstat, lstat64);

int fstat(int fd, struct stat *buf)
{
    return syscall(SYS_fstat, fd, buf);
}
ALSO_NAMED(fstat, fstat64);

int statx(int dirfd, const char *path, int flags, unsigned mask, struct statx *buf)
{
    return syscall(SYS_statx, dirfd, path, flags, mask, buf);
}

int fcntl64(int fd, int cmd, ...)
{
    va_list arguments;
    va_start(arguments, cmd);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    return fcntl(fd, cmd, argument);
}

int close_range(unsigned fd, unsigned max_fd, int flags)
{
    return syscall(SYS_close_range, fd, max_fd, flags);
}

/* It may follow a fork, so it allocates nothing. */
void closefrom(int lowfd)
{
    if (close_range(lowfd, ~0U, 0) == 0)
        return;
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[1024];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (void *)(entries + at);
            int fd = atoi(entry->d_name);
            if (*entry->d_name != '.' && fd >= lowfd && fd != folder)
                close(fd);
            at += entry->d_reclen;
        }
    }
    close(folder);
}

ssize_t getrandom(void *buffer, size_t length, unsigned flags)
{
    return syscall(SYS_getrandom, buffer, length, flags);
}

/* The kernel never cuts short a request of the 256 bytes that this may ask for. */
int getentropy(void *buffer, size_t length)
{
    return getrandom(buffer, length, 0) == (ssize_t)length ? 0 : -1;
}

void __explicit_bzero_chk(void *dest, size_t len, size_t destlen);
void __explicit_bzero_chk(void *dest, size_t len, size_t destlen)
{
    if (len > destlen)
        abort();
    memset(dest, 0, len);
}

pid_t gettid(void)
{
    return syscall(SYS_gettid);
}

int tgkill(pid_t tgid, pid_t tid, int signal)
{
    return syscall(SYS_tgkill, tgid, tid, signal);
}

int memfd_create(const char *name, unsigned flags)
{
    return syscall(SYS_memfd_create, name, flags);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): they differ by release
int pkey_alloc(unsigned flags, unsigned access_rights)
{
    return syscall(SYS_pkey_alloc, flags, access_rights);
}

int pkey_free(int key)
{
    return syscall(SYS_pkey_free, key);
}

const char *sigabbrev_np(int sig)
{
    extern const char *const sys_sigabbrev[NSIG];
    return sig > 0 && sig < NSIG ? sys_sigabbrev[sig] : NULL;
}
