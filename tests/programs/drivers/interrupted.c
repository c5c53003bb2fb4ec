/* Threads that leave a decoded ioctl, or close, by other ways than its return. */
#include <drm.h>
#include <setjmp.h>
#include <signal.h>

#include "kernel_double.h"

static int card, cleanups;
static sigjmp_buf way_out;
/* By this name the compiler does not know that it never throws. */
int unwound_ioctl(int descriptor, unsigned long command, void *request) __asm__("ioctl");

static SITE void create(uint32_t handle, void (*meanwhile)(void))
{
    struct drm_mode_create_dumb request = {.handle = handle, .size = MIB};
    double_will((struct answer){.meanwhile = meanwhile});
    MUST(unwound_ioctl(card, DRM_IOCTL_MODE_CREATE_DUMB, &request) == 0);
    MADE(handle, MIB);
}

static void count_cleanup(__attribute__((unused)) void *unused)
{
    cleanups++;
}

/* With -fexceptions, only an unwinder that gets this far runs the cleanup. */
static void *be_cancelled(void *in_close)
{
    pthread_cleanup_push(count_cleanup, NULL);
    pthread_cancel(pthread_self());
    if (in_close)
        close(-1);
    else
        create(1, pthread_testcancel);
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancel(void *in_close)
{
    pthread_t thread;
    void *result = NULL;
    MUST(!pthread_create(&thread, NULL, be_cancelled, in_close) && !pthread_join(thread, &result));
    MUST(result == PTHREAD_CANCELED);
}

static void on_signal(int number)
{
    if (number == SIGUSR1)
        siglongjmp(way_out, 1);
    close(-1);
}

static void raise_to_leave(void)
{
    raise(SIGUSR1);
}

static void raise_to_return(void)
{
    raise(SIGUSR2);
}

int main(void)
{
    card = open_node("/dev/null");
    cancel(NULL);
    cancel(&card);
    MUST(cleanups == 2);
    signal(SIGUSR1, on_signal);
    signal(SIGUSR2, on_signal);
    if (!sigsetjmp(way_out, 1))
        create(2, raise_to_leave);
    create(3, raise_to_return);
    create(4, NULL);
    return 0;
}
