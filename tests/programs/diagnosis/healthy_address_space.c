// expect: healthy
// It keeps reserving address space, and mapping a file. Neither takes memory of its own.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    int file = open("/proc/self/exe", O_RDONLY), sum = 0;
    for (int i = 0; i < 200; i++) {
        const volatile char *bytes = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE, file, 0);
        sum += bytes[0] + bytes[4096];
        if (mmap(NULL, 16 << 20, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
            return sum;
        usleep(10000);
    }
}
