/* Waits once, in the call that its argument names, until SIGUSR1 ends that. */
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <time.h>

#include "truth.h"

static volatile sig_atomic_t signals;

static void on_signal(int number)
{
    signals += number == SIGUSR1;
}

int main(int argc, char **argv)
{
    int ends[2], nothing = epoll_create1(0);
    struct timespec left = {0};
    MUST(argc == 2 && pipe(ends) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    say("ready\n");
    long result = !strcmp(argv[1], "read")    ? read(ends[0], &(char){0}, 1)
                  : !strcmp(argv[1], "epoll") ? epoll_wait(nothing, &(struct epoll_event){0}, 1, -1)
                                              : nanosleep(&(struct timespec){1000, 0}, &left);
    MUST(result == -1 && errno == EINTR && signals == 1);
    printf("left %ld.%09ld\n", left.tv_sec, left.tv_nsec);
    return 0;
}
