/* As a data loader does: in each of 4 epochs, 2 new workers write to 8 of 32 inherited MiB. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    EPOCHS = 4,
    WORKERS = 2,
    READING_PERIOD_US = 100000
};

int main(void)
{
    char *data = malloc(32 * MIB);
    memset(data, 1, 32 * MIB);
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        for (int worker = 0; worker < WORKERS; worker++) {
            if (fork() == 0) {
                memset(data, 2, 8 * MIB);
                /* One epoch lasts until both have been read. */
                usleep(epoch == 1 ? 10 * READING_PERIOD_US : 0);
                _exit(0);
            }
        }
        while (wait(NULL) > 0)
            continue;
    }
    free(data);
}
