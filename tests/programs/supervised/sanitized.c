/* Built with a sanitizer. It leaks while it has a second thread, and leaves its output buffered. */
#include "../truth.h"

static void *sleep_for_ever(void *nothing)
{
    pause();
    return nothing;
}

static SITE void leak(void)
{
    for (int i = 0; i < 10; i++)
        keep(malloc(5000));
}

static SITE void churn(void)
{
    free(keep(realloc(keep(calloc(2, 1000)), 3000)));
}

/* So that no stale pointer hides the leak. */
static SITE void wipe_stack(void)
{
    char bytes[64 * KIB];
    keep(memset(bytes, 0, sizeof bytes));
}

int main(int argc, char **argv)
{
    MUST(pthread_create(&(pthread_t){0}, NULL, sleep_for_ever, NULL) == 0);
    churn();
    if (argc > 1)
        leak();
    wipe_stack();
    puts(argv[argc - 1]);
    return 0;
}
