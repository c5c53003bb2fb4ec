// expect: growing
// One block, which doubles whenever it is full, and is freed at the end.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(void)
{
    size_t used = 0, room = 4096;
    char *log = NULL;
    for (int i = 0; i < 250; i++) {
        while (!log || used + 200000 > room)
            log = realloc(log, room *= 2); /* CAUSE */
        memset(log + used, 1, 200000);
        used += 200000;
        usleep(10000);
    }
    char last = log[used - 1];
    free(log);
    return last != 1;
}
