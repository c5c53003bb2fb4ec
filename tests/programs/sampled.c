/* Small blocks in the patterns that a budget of samples must cope with. */
#include <pthread.h>
#include <sys/wait.h>

#include "truth.h"

#define MAX_THREADS 64

static long count;
static size_t kept_bytes;

/* Of 0 to 199 bytes. */
static SITE void *keep_some(void *unused)
{
    size_t bytes = 0;
    for (long i = 0; i < count; i++) {
        keep(malloc(i % 200));
        bytes += i % 200;
    }
    __atomic_fetch_add(&kept_bytes, bytes, __ATOMIC_RELAXED);
    return unused;
}

static SITE void churn(long pairs)
{
    for (long i = 0; i < pairs; i++)
        free(keep(malloc(48)));
}

static SITE void drip(void)
{
    keep(malloc(40));
}

static void keep_in_threads(int threads)
{
    pthread_t ids[MAX_THREADS];
    for (int i = 0; i < threads; i++)
        pthread_create(&ids[i], NULL, keep_some, NULL);
    for (int i = 0; i < threads; i++)
        pthread_join(ids[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    count = atol(argv[2]);
    if (!strcmp(argv[1], "threads")) {
        keep_in_threads(MAX_THREADS);
    } else if (!strcmp(argv[1], "paused")) {
        pause_at("ready");
        keep_some(NULL);
    } else if (!strcmp(argv[1], "fork")) {
        churn(200000);
        if (fork()) {
            wait(NULL);
            return 0;
        }
        keep_some(NULL);
    } else { /* a burst, a pause in which the budget refills, and a slow leak */
        churn(300000);
        sleep(4);
        for (long i = 0; i < count; i++) {
            drip();
            usleep(100);
        }
    }
    say("bytes %zu\n", kept_bytes);
    return 0;
}
