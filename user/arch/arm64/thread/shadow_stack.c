/* arm64's is the Guarded Control Stack. */
#include "thread/shadow_stack.h"

#include <glib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#define HAS_GCS (1UL << 32)
#define NOTE_GCS 0x410
#define GET_OWN_STATUS 74
#define IS_ENABLED 1

bool shadow_stack_is_asked_for(char **environment)
{
    const char *tunables = g_environ_getenv(environment, "GLIBC_TUNABLES");
    return tunables && (getauxval(AT_HWCAP) & HAS_GCS) &&
           g_regex_match_simple("(^|:)glibc\\.cpu\\.aarch64_gcs=[1-9]", tunables, 0, 0);
}

bool shadow_stack_is_on(pid_t tid, G_GNUC_UNUSED const char *status)
{
    unsigned long state[3] = {0};
    if (tid == gettid())
        prctl(GET_OWN_STATUS, state, 0, 0, 0);
    else
        ptrace(PTRACE_GETREGSET, tid, NOTE_GCS, &(struct iovec){state, sizeof state});
    return state[0] & IS_ENABLED;
}
