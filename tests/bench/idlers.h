/* Children that do nothing until their parent, or the program that it becomes, has exited. */
#pragma once

#include <err.h>
#include <unistd.h>

/* Returns once each has called `prepare`. */
static void start_idlers(long count, void (*prepare)(void))
{
    int alive[2], ready[2];
    if (pipe(alive) != 0 || pipe(ready) != 0)
        err(1, "pipe");
    char byte;
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        if (child < 0)
            err(1, "fork");
        if (child)
            continue;
        close(alive[1]);
        prepare();
        close(ready[1]);
        _exit(read(alive[0], &byte, 1) != 0);
    }
    close(ready[1]);
    if (read(ready[0], &byte, 1) != 0)
        err(1, "read");
}
