/* A double, preloaded into memtrace: a write that begins with a jump succeeds and has no effect. */
#include <sys/syscall.h>
#include <unistd.h>

#define JUMP_OPCODE 0xe9
#define JUMP_SIZE 5

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    if (n >= JUMP_SIZE && *(const unsigned char *)buf == JUMP_OPCODE)
        return (ssize_t)n;
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}
