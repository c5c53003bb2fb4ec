// expect: growing, lost
// Three workers leak on one line. Their parent holds more, and leaks nothing.
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char *volatile table, *volatile name;

int main(void)
{
    for (int worker = 0; worker < 3; worker++) {
        if (fork())
            continue;
        for (int i = 0; i < 20000; i++) {
            name = strdup("the name of a client, which nobody frees"); /* CAUSE */
            if (i % 100 == 0)
                usleep(10000);
        }
        _exit(0);
    }
    table = memset(malloc(30 << 20), 1, 30 << 20);
    while (wait(NULL) > 0)
        continue;
    free(table);
}
