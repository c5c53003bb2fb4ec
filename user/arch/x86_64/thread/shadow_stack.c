#include "thread/shadow_stack.h"

#include <glib.h>
#include <string.h>

bool shadow_stack_is_asked_for(char **environment)
{
    const char *tunables = g_environ_getenv(environment, "GLIBC_TUNABLES");
    g_autofree char *processors = NULL;
    return tunables &&
           g_regex_match_simple("(^|:)glibc\\.cpu\\.(hwcaps=([^:]*,)?SHSTK|x86_shstk=on)\\b",
                                tunables, 0, 0) &&
           g_file_get_contents("/proc/cpuinfo", &processors, NULL, NULL) &&
           strstr(processors, " user_shstk");
}

bool shadow_stack_is_on(G_GNUC_UNUSED pid_t tid, const char *status)
{
    return status && strstr(status, "\nx86_Thread_features:\tshstk");
}
